"""Slack's encoding of text: three entities, and angle brackets around mentions, links and dates."""

import html
import re
from collections.abc import Callable

from channels_app.platforms.describing import link, utc_time
from channels_app.platforms.mentions import MessageText

_BRACKETED = re.compile(r"<([^<>]+)>")
_EVERYONE = ("!here", "!channel", "!everyone")
_GROUP = "!subteam^"
_LONGEST_LABEL = 100  # of those that are repeated for each mention
_DATE = re.compile(r"!date\^(?P<seconds>-?[0-9]{1,10})\^[^^]*(?:\^(?P<address>.*))?")


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


class Decoder:
    """Reads the texts of one message, and notes the users that they give only by id."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}
        self._unnamed: dict[str, None] = {}

    @property
    def unnamed_ids(self) -> tuple[str, ...]:
        return tuple(self._unnamed)

    def learn_labels(self, encoded: str) -> None:
        """Blocks give a channel or a group by its id alone, where the message's `text` may name it."""
        for found in _BRACKETED.finditer(encoded):
            target, _, label = unescape(found[1]).partition("|")
            if 0 < len(label) <= _LONGEST_LABEL and target.startswith(("#", "@", _GROUP)):
                self._labels[target] = label

    def read(self, encoded: str, is_bot: Callable[[str], bool] = lambda user_id: False) -> MessageText:
        """Brackets are read before entities, so that a typed `<@U1>` mentions nobody."""
        result, position = MessageText(), 0
        for found in _BRACKETED.finditer(encoded):
            result.add(unescape(encoded[position : found.start()]))
            position = found.end()
            target, _, label = unescape(found[1]).partition("|")
            label = label or self._labels.get(target, "")
            if target.startswith("@") and is_bot(target[1:]):
                result.add_bot_mention()
            elif target.startswith(("@", _GROUP)) or target in _EVERYONE:
                result.add_other_mention(label.removeprefix("@") or target.removeprefix(_GROUP).lstrip("@!"))
                if target.startswith("@") and not label:
                    self._unnamed[target[1:]] = None
            else:
                result.add(_as_shown(target, label))
        result.add(unescape(encoded[position:]))
        return result


def shown_link(label: str, address: str) -> str:
    """Slack makes a link of a typed "example.com", with that as its label."""
    return label if label and label == address.partition(":")[2].removeprefix("//") else link(label, address)


def _as_shown(target: str, label: str) -> str:
    if target.startswith("#"):
        return f"#{label or target[1:]}"
    if date := _DATE.fullmatch(target):  # each reader sees it in their own zone, and the label may be vague
        moment = utc_time(int(date["seconds"]))
        return link(f"{label} ({moment})" if label else moment, date["address"] or "")
    return (label or target) if target.startswith("!") else shown_link(label, target)
