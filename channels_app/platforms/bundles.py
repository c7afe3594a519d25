"""Several people's messages, forwarded as one."""

from collections.abc import Sequence

from channels_app.platforms.base import Quote
from channels_app.platforms.describing import described

MAX_DEPTH = 8  # of bundles inside bundles
_HEADING = "chat history"


def as_one_quote(messages: Sequence[Quote], title: str = "") -> Quote:
    attachments = tuple(one for message in messages for one in message.attachments if not one.transcribed)
    return Quote("\n".join([described(_HEADING, title), *map(_lines, messages)]), attachments=attachments)


def _lines(message: Quote) -> str:
    """Its further lines are indented, so that none of them can pass for another person's."""
    is_a_bundle = message.text.startswith(f"[{_HEADING}")  # whose own lines say who sent each file
    files = [
        described("cannot be read" if one.kind == "other" else one.kind, one.name)
        for one in message.attachments
        if not is_a_bundle
    ]
    said = " ".join(filter(None, [*files, message.text]))
    return "\n  ".join(f"{message.sender_name or 'Someone'}: {said}".splitlines())
