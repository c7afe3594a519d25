"""Telling a command from ordinary chat, on every platform. Pure.

People type `/New`, `／ｎｅｗ`, `/new。`, `/new@our_bot` and `@Our Bot/new`, and keyboards add
invisible characters. `/newer`, `/new/path` and `try /new` are ordinary chat.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_INVISIBLE = "\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_GAP = re.compile(rf"[\s{_INVISIBLE}]*")
_GAP_AFTER_MENTION = re.compile(rf"[\s{_INVISIBLE},，:：]*")
_COMMAND = re.compile(
    # A Chinese keyboard's slash key can give "、".
    rf"(?P<slash>[/／、])[{_INVISIBLE}]*(?P<name>[A-Za-zＡ-Ｚａ-ｚ]{{1,32}})(?=[\s{_INVISIBLE}@＠.。!！:：]|\Z)"
)
_FULL_STOP = re.compile(r"[.。!！]+(?=\s|\Z)|[:：]")
_OTHER_BOT = re.compile(r"[@＠]\w")


@dataclass(frozen=True)
class TypedCommand:
    name: str
    argument: str = ""
    for_another_bot: bool = False


def parse_command(
    text: str, known: Collection[str], *, bot_name: str = "", mentioned: Sequence[str] = ()
) -> TypedCommand | None:
    """`mentioned` names the others whom the message mentions, as when it addresses several bots."""
    names = sorted(filter(None, {bot_name, *mentioned}), key=len, reverse=True)
    found = _COMMAND.match(text, _skip_mentions(text, 0, names))
    if not found or (name := unicodedata.normalize("NFKC", found["name"]).lower()) not in known:
        return None
    position = _mention_end(text, found.end(), [bot_name]) or found.end()
    if _OTHER_BOT.match(text, position):
        return TypedCommand(name, for_another_bot=True)
    if full_stop := _FULL_STOP.match(text, position):
        position = full_stop.end()
    elif position < len(text) and _after(_GAP, text, position) == position:
        return None
    argument = text[_skip_mentions(text, position, names) :].rstrip()
    if argument and found["slash"] == "、":
        return None  # more likely an item in a list
    return TypedCommand(name, argument)


def _skip_mentions(text: str, position: int, names: Sequence[str]) -> int:
    position = _after(_GAP, text, position)
    for _ in names:
        if not (end := _mention_end(text, position, names)):
            break
        position = _after(_GAP_AFTER_MENTION, text, end)
    return position


def _mention_end(text: str, position: int, names: Sequence[str]) -> int | None:
    if text[position : position + 1] not in ("@", "＠"):
        return None
    for name in filter(None, names):
        end = position + 1 + len(name)
        if text[position + 1 : end].casefold() == name.casefold() and not re.match(
            r"\w", text[end : end + 1]
        ):
            return end
    return None


def _after(gap: re.Pattern[str], text: str, position: int) -> int:
    found = gap.match(text, position)
    return found.end() if found else position
