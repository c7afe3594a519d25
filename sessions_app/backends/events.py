"""Parsing the server-sent events of a streamed reply, or a plain JSON body sent in their place."""

from collections.abc import Iterable, Iterator
from typing import Any

from sessions_app.backends.base import BackendError, Failure
from sessions_app.backends.loose_json import parse_object

# OpenAI's `[DONE]` in the shape of every other event.
DONE = {"type": "done"}
_OTHER_FIELDS = (b":", b"id:", b"retry:")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def read_events(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """A body that is plain JSON, from a server that would not stream, is one event."""
    return (parse_event(payload) for _, payload in read_frames(chunks) if payload)


def read_frames(chunks: Iterable[bytes]) -> Iterator[tuple[str | None, bytes]]:
    """Each event's name and data. The name is None for a body that is not a stream."""
    name = ""
    data: list[bytes] = []
    unframed = bytearray()
    for line in _lines(chunks):
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:"))
        elif line.startswith(b"event:"):
            name = line.removeprefix(b"event:").strip().decode(errors="replace")
        elif not line:
            if (payload := b"\n".join(data).strip()) or name:
                yield name, payload
            name, data = "", []
        elif not line.startswith(_OTHER_FIELDS):
            unframed += line
    if unframed:
        yield None, bytes(unframed)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            yield from (bytes(line).removeprefix(_BYTE_ORDER_MARK).rstrip(b"\r") for line in lines)
    yield bytes(pending)
    yield b""  # the last event may lack its blank line


def parse_event(payload: bytes) -> dict[str, Any]:
    event = DONE if payload == b"[DONE]" else parse_object(payload)
    if event is None:
        # Not quoted: it may be half of an answer or of the reasoning.
        what = (
            "a web page. Check base_url" if payload.lstrip().startswith(b"<") else "something other than JSON"
        )
        raise BackendError(Failure.UNAVAILABLE, f"The server sent {what}.")
    return event
