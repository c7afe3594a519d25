"""Turning hermes-agent's rows into a history that every back end accepts. It writes no rows."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from config.ops.hermes.store import Row
from config.ops.hermes.values import embedded, fields, from_epoch, text, word
from sessions_app.backends.base import ToolCall
from sessions_app.conversations.context.context import NO_RESULT
from sessions_app.core.text import storable
from sessions_app.models import Message

Role = Message.Role

_STRUCTURED = "\x00json:"
_RECALLED = re.compile(r"<memory-context>.*?(</memory-context>|\Z)", re.DOTALL)  # hermes-agent hides it too
_ATTACHMENT = "[An attachment was here, and was not imported.]"
_OPENING_LABEL = "You said earlier"


class Transcript:
    def __init__(self, started_at: datetime, skip: Callable[[str, str], None]) -> None:
        """`skip` is told the kind of each thing that is left out, and why."""
        self._at, self._skip = started_at, skip

    def messages(self, rows: Iterable[Row], *, is_opening: bool) -> Iterator[Message]:
        """Each call is followed by its result, in the order of the calls."""
        results: list[Message] = []
        for row in rows:
            self._at = from_epoch(row.get("timestamp")) or self._at
            if word(row["role"]) == Role.TOOL:
                self._fill(results, row)
            elif message := self._message(row, is_opening):
                yield from results
                yield message
                is_opening = False
                results = [self._missing_result(call["id"]) for call in message.tool_calls]
        yield from results

    def _message(self, row: Row, is_opening: bool) -> Message | None:
        role = word(row["role"])
        if role not in (Role.USER, Role.ASSISTANT):
            self._skip("messages", "System text or bookkeeping, which is no part of a conversation.")
            return None
        if row.get("observed"):
            self._skip("messages", "Overheard in a group. Only what addresses the bot is stored here.")
            return None
        content = _RECALLED.sub("", self._content(row["content"])).strip()
        message = Message(role=role, content=content, created_at=self._at)
        if role == Role.ASSISTANT and is_opening:  # providers want the user to speak first
            message.role, message.label = Role.NOTE, _OPENING_LABEL
        elif role == Role.ASSISTANT:
            message.tool_calls = _calls(row)
            message.reasoning = text(row.get("reasoning") or row.get("reasoning_content"))
        if not (content or message.tool_calls):
            self._skip("messages", "It has no text.")
            return None
        return message

    def _missing_result(self, call_id: str) -> Message:
        return Message(
            role=Role.TOOL, tool_call_id=call_id, content=NO_RESULT, is_error=True, created_at=self._at
        )

    def _fill(self, results: list[Message], row: Row) -> None:
        call_id = text(row.get("tool_call_id"))
        awaited = (one for one in results if one.is_error and call_id in ("", one.tool_call_id))
        if result := next(awaited, None):
            result.content, result.is_error, result.created_at = (
                self._content(row["content"]),
                False,
                self._at,
            )
        else:
            self._skip("messages", "A tool result with no call before it.")

    def _content(self, stored: Any) -> str:
        if isinstance(stored, bytes):
            stored = stored.decode(errors="replace")
        if isinstance(stored, str) and stored.startswith(_STRUCTURED):
            written = stored.removeprefix(_STRUCTURED)
            parsed = embedded(written)
            parts = fields(parsed).get("content", parsed)
            stored = "\n".join(map(self._part, parts)) if isinstance(parts, list) else written
        return "" if stored is None else storable(str(stored))

    def _part(self, part: Any) -> str:
        words = fields(part).get("text", part)
        if isinstance(words, str):
            return words
        self._skip("attachments", "Images and files are not brought. A line in the message marks each.")
        return _ATTACHMENT


def _calls(row: Row) -> list[dict[str, str]]:
    """Ids, names and arguments are made acceptable to each provider when they are sent."""
    written = embedded(row.get("tool_calls"))
    calls = []
    for position, call in enumerate(map(fields, written if isinstance(written, list) else [])):
        function = fields(call.get("function")) or call
        arguments = function.get("arguments") or {}
        arguments = storable(arguments) if isinstance(arguments, str) else json.dumps(arguments)
        call_id = text(call.get("id") or call.get("call_id")) or f"call_{row['id']}_{position}"
        calls.append(asdict(ToolCall(call_id, text(function.get("name")), arguments)))
    return calls
