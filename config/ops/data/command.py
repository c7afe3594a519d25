from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error


class DataCommand(BaseCommand):
    """A command that reports a full disk or an unreachable database in one line, without a traceback."""

    requires_system_checks: list[str] = []  # they import every view

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise CommandError(f"{place}{error.strerror or error}.") from None
        except Error as error:
            raise CommandError(f"Cannot use the database (see DATABASE_URL): {error}") from None

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()

    def warn(self, line: str) -> None:
        self.stderr.write(line, self.style.WARNING)
