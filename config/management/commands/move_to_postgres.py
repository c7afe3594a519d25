from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from config.home import DATABASE_FILE
from config.ops.data.backing_up import MEDIA_FOLDER
from config.ops.data.command import DataCommand
from config.ops.data.moving import move


class Command(DataCommand):
    help = "Copy an embedded install's data into the empty PostgreSQL database that DATABASE_URL names."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--from", dest="source", metavar="FILE", help=f"THROUGHLINE_HOME/{DATABASE_FILE} by default"
        )
        parser.add_argument(
            "--allow-unreadable", action="store_true", help="copy secrets whose key is lost, as they are"
        )

    def handle(self, *args: Any, source: str | None, allow_unreadable: bool, **options: Any) -> None:
        given = Path(source or settings.THROUGHLINE_HOME / DATABASE_FILE).expanduser()
        rows = move(given.resolve(), self.say, allow_unreadable=allow_unreadable)
        self.say(f"Moved {rows:,} rows. Keep DATABASE_URL set from now on, and keep the secret key.")
        media = (given.parent / MEDIA_FOLDER).resolve()
        if media.is_dir() and media != Path(settings.MEDIA_ROOT).resolve():
            self.warn(f"Attachments are files. Copy {media} to {settings.MEDIA_ROOT}.")
