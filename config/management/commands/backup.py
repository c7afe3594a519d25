from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from config.ops.data.backing_up import back_up
from config.ops.data.command import DataCommand
from config.ops.data.embedded import configured_file


class Command(DataCommand):
    help = (
        "Write an embedded install's database, secret key and attachments to a file. `serve` may be running."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new .tar.gz file")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if (database := configured_file()) is None:
            raise CommandError("This install is on PostgreSQL. Use pg_dump, as docs/backups.md shows.")
        for warning in back_up(database, target := file.expanduser().resolve()):
            self.warn(warning)
        self.say(f"Wrote {target} ({target.stat().st_size / 1e6:,.1f} MB).")
