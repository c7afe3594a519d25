from typing import Any

from django.core.management import CommandError

from config.ops.logins import ACTOR, LoginCommand, address_of
from sessions_app.tenants.logins import LINK_LIFETIME, audit_login, link_token


class Command(LoginCommand):
    help = "Print a link that logs someone in to the admin once. It needs no password and no provider."

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        user = self.login_named(name)
        if not (user.is_active and user.is_staff):
            raise CommandError(f"The login {name!r} is deactivated.")
        audit_login(ACTOR, "create", user, "a one-time link")
        self.warn(f"It works once, within {LINK_LIFETIME.seconds // 60} minutes:")
        self.say(f"{address_of('one_time_link')}#{link_token(user)}")
