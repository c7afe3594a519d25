"""The command line: `manage.py` in a checkout, `throughline` when installed."""

import gc
import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, ManagementUtility, get_commands

from config.version import running_version

_DJANGOS_OWN = {
    "createsuperuser": "Make an account for the admin.",
    "changepassword": "Set an admin account's password.",
}


class _Commands(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        """List only our commands. Django's help would mix them with its own and the libraries'."""
        if commands_only or self.settings_exception:
            return super().main_help_text(commands_only)
        ours = sorted(name for name, app in get_commands().items() if app == "config")
        helps = {name: self.fetch_command(name).help.partition(". ")[0] for name in ours} | _DJANGOS_OWN
        return "\n".join(
            [
                f"Usage: {self.prog_name} COMMAND [--help]\n",
                *(f"  {name.replace('_', '-'):<19} {text.rstrip('.')}" for name, text in helps.items()),
                f"\nStart with `init`, then `serve`. `{self.prog_name} help --commands` lists Django's too.",
            ]
        )

    def fetch_command(self, subcommand: str) -> BaseCommand:
        return super().fetch_command(subcommand.replace("-", "_"))


def main() -> None:
    gc.set_threshold(20_000)  # by default, a tenth of the start goes on searching new modules for garbage
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would print its own version
        print(f"Throughline {running_version()}")
        return
    try:
        _Commands().execute()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
