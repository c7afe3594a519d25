from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from config.database.schema import migrate
from sessions_app.core.text import one_line
from sessions_app.models import OperatorKey
from sessions_app.tenants import api_keys


class Command(BaseCommand):
    help = "Make or revoke a key for /api/v1/operator. With no name, list the keys."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument("--revoke", action="store_true")

    def handle(self, *args: Any, name: str, revoke: bool, **options: Any) -> None:
        migrate(upgrade=False)
        name, valid = one_line(name, 100), OperatorKey.objects.filter(revoked_at=None).order_by("name")
        stored = valid.filter(name=name).first()
        if revoke and stored:
            api_keys.revoke(stored)
            self.stdout.write(f"Revoked {name}.")
        elif revoke:
            raise CommandError(f"There is no operator key {name!r}.")
        elif stored:
            raise CommandError(f"The operator key {name!r} exists. Revoke it, or choose another name.")
        elif name:
            api_keys.assign_key(row := OperatorKey(name=name), key := api_keys.generate_key())
            row.save()
            self.stderr.write("The key is shown only now:", self.style.NOTICE)
            self.stdout.write(key)
        else:
            for row in valid:
                self.stdout.write(f"{row.name}  …{row.hint}  made {row.created_at:%Y-%m-%d}")
