"""Every text for chat users, in the order in which tenants are shown them."""

from django.utils.translation import gettext_lazy as _

from sessions_app.texts.catalogue import (
    answers,
    commands,
    files,
    jobs,
    main,
    people,
    reports,
    support,
    times,
    web,
)
from sessions_app.texts.text import Group, Text

MENU = Group(_("Commands in /help and the menus"), [])  # each command adds its own

GROUPS = [
    *(*main.GROUPS, *web.GROUPS, *answers.GROUPS, *support.GROUPS, *files.GROUPS, MENU),
    *(*commands.GROUPS, *people.GROUPS, *reports.GROUPS, *jobs.GROUPS, *times.GROUPS),
]
TEXTS = {text.key: text for group in GROUPS for text in group.texts}


def add_to_menu(text: Text) -> None:
    MENU.texts.append(text)
    MENU.texts.sort(key=lambda one: one.key)
    TEXTS[text.key] = text
