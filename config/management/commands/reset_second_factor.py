from typing import Any

from django.core.management import CommandError

from config.ops.logins import ACTOR, LoginCommand
from sessions_app.tenants import second_factor


class Command(LoginCommand):
    help = "Remove a login's second factor, as for a lost phone. Their sessions end."

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        if not second_factor.reset(self.login_named(name), ACTOR):
            raise CommandError(f"The login {name!r} has no second factor.")
        self.say(f"{name} is logged out everywhere, and can log in without a code to set up a new app.")
