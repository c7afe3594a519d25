"""What the commands that let someone back into the admin share."""

from argparse import ArgumentParser

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.urls import reverse

from config.database.schema import require_migrated
from config.ops.data.command import DataCommand

ACTOR = "command line"


def address_of(page: str) -> str:
    """A command has no request to tell it the server's address, so it may have to assume the usual one."""
    return (settings.THROUGHLINE_PUBLIC_URL or "http://127.0.0.1:8000") + reverse(f"admin:{page}")


class LoginCommand(DataCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the login's username")

    def login_named(self, name: str) -> User:
        require_migrated()
        if (user := User.objects.filter(username=name.strip()).first()) is None:
            raise CommandError(f"There is no login {name!r}.")
        return user
