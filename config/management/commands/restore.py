from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from config.ops.data.command import DataCommand
from config.ops.data.embedded import configured_file
from config.ops.data.restoring import restore


class Command(DataCommand):
    help = "Unpack a file made by `backup` into a THROUGHLINE_HOME that holds no data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if (database := configured_file()) is None:
            raise CommandError(
                "This install is on PostgreSQL. Use pg_dump and pg_restore, as docs/backups.md shows. "
                "For an embedded install's backup, restore without DATABASE_URL, then run `move_to_postgres`."
            )
        for warning in restore(file.expanduser(), database):
            self.warn(warning)
        self.say(f"Restored {file} into {settings.THROUGHLINE_HOME}.")
