"""Text whose formatting comes beside it, as a list of entities."""

from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate
from typing import Any

from channels_app.platforms.mentions import MessageText
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.telegram.identity import Identity
from channels_app.platforms.telegram.text import Span, moment, write


def read_text(holder: Fields, field: str, identity: Identity | None = None) -> MessageText:
    """Raises `Malformed` only for the text itself. A broken entity just loses its formatting."""
    return write(holder.optional_text(field), _spans(holder, field), identity)


def read_passage(passage: Fields, message: Fields) -> MessageText:
    """Telegram drops links and code from a quoted passage, so they are taken from its message."""
    picked, field = passage.text("text"), "text" if "text" in message else "caption"
    whole = dig(message.data, str, field) or ""
    position = bisect_left(_offsets(whole), dig(passage.data, int, "position") or 0)
    start = position if whole.startswith(picked, position) else whole.find(picked)
    if start < 0:
        return read_text(passage, "text")
    end = start + len(picked)
    spans = [
        replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
        for span in _spans(message, field)
        if span.start < end and span.end > start
    ]
    return write(picked, spans, None)


def _offsets(text: str) -> list[int]:
    """The offset of each index, in the UTF-16 units that Telegram counts."""
    return [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]


def _spans(holder: Fields, field: str) -> list[Span]:
    """The entities that lie outside the text are dropped."""
    entities = dig(holder.data, list, f"{field}_entities")
    if field == "text":
        entities = entities or dig(holder.data, list, "entities")
    if not entities:
        return []
    offsets = _offsets(dig(holder.data, str, field) or "")
    spans = []
    for entity in entities:
        offset, length = dig(entity, int, "offset"), dig(entity, int, "length") or 0
        if offset is not None and 0 <= offset < offset + length <= offsets[-1]:
            spans.append(_span(entity, bisect_left(offsets, offset), bisect_left(offsets, offset + length)))
    return spans


def _span(entity: dict[str, Any], start: int, end: int) -> Span:
    if address := dig(entity, str, "url"):  # whatever its type is called
        return Span("text_link", start, end, address)
    match kind := dig(entity, str, "type") or "":
        case "expandable_blockquote":
            return Span("blockquote", start, end)
        case "pre":
            return Span(kind, start, end, dig(entity, str, "language") or "")
        case "text_mention":
            return Span(kind, start, end, str(dig(entity, int, "user", "id")))
        case "date_time":
            return Span(kind, start, end, moment(dig(entity, int, "unix_time")))
    return Span(kind, start, end)
