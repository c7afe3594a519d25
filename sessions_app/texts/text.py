"""One text for chat users: its key, its default and what a tenant may write in its place."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.utils import translation
from django.utils.functional import cached_property

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as StrOrPromise

_IN_DEFAULT = re.compile(r"%\((\w+)\)[sd]|%%")


@dataclass(frozen=True)
class Shape:
    name: str
    most_chars: int
    is_one_line: bool = True


MESSAGE = Shape("message", 2000, is_one_line=False)
NOTE = Shape("message", 300, is_one_line=False)  # it takes a file's place, so it must fit one message
LINE = Shape("line", 300)
LABEL = Shape("label", 100)  # Discord's limit on a command's description
BUTTON = Shape("button", 75)  # Slack's limit, which is the lowest


@dataclass(frozen=True)
class Text:
    key: str  # tenants' wordings are stored under it, so it never changes
    default: "StrOrPromise"  # with gettext's placeholders
    when: "StrOrPromise"
    shape: Shape = MESSAGE
    needs: tuple[str, ...] = ()  # placeholders that the user cannot do without
    offers: tuple[str, ...] = ()  # placeholders that the default does not use
    is_about_people: bool = False  # of a command that is listed only if the tenant has `ask_for_person`

    @cached_property
    def placeholders(self) -> tuple[str, ...]:
        with translation.override(None):
            used = filter(None, _IN_DEFAULT.findall(str(self.default)))
        return tuple(dict.fromkeys([*used, *self.offers]))

    @property
    def default_wording(self) -> str:
        """As a tenant would write it, in the active language."""
        return _IN_DEFAULT.sub(lambda found: f"{{{found[1]}}}" if found[1] else "%", str(self.default))


@dataclass(frozen=True)
class Group:
    title: "StrOrPromise"
    texts: list[Text]
