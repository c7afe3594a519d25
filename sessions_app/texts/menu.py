"""The commands that a tenant's users are offered. Both functions run inside `speaking_for`."""

from sessions_app.models import Tenant
from sessions_app.texts.catalogue import MENU
from sessions_app.texts.speaking import say


def descriptions(tenant: Tenant) -> dict[str, str]:
    offered = (one.key for one in MENU.texts if tenant.ask_for_person or not one.is_about_people)
    return {key.removeprefix("help_"): say(key) for key in offered}


def command_list(tenant: Tenant) -> str:
    return "\n".join(f"/{name} – {description}" for name, description in descriptions(tenant).items())
