"""A conversation as Markdown. What people and models wrote is fenced, so that it stays text."""

import re
from collections.abc import Iterable, Iterator

from sessions_app.models import Message, Session


def as_markdown(session: Session, messages: Iterable[Message]) -> str:
    blocks = [f"# {_escaped(session.title) or 'Untitled'}", f"Session `{session.pk}`"]
    for message in messages:
        blocks += _blocks(message, is_inherited=message.session_id != session.pk)
    return "\n\n".join(blocks) + "\n"


def _blocks(message: Message, *, is_inherited: bool) -> Iterator[str]:
    who = (
        f"{message.role.title()} ({_escaped(message.sender.name)})"
        if message.sender
        else message.role.title()
    )
    yield f"## {who}, {message.created_at:%Y-%m-%d %H:%M} UTC{', inherited' if is_inherited else ''}"
    if message.content:
        yield _fenced(message.content)
    for call in message.tool_calls:
        yield f"Calls {_escaped(call['name'])}:"
        yield _fenced(call["arguments"])


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#!|~]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"
