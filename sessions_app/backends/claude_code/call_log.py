"""What one turn's model calls spent, and how they failed.

Counted in the relay, because Claude Code's own totals include earlier turns and are lost if it is killed.
"""

import threading
from collections.abc import Container, Mapping
from datetime import datetime
from typing import Any

from sessions_app.backends.anthropic.reply import AnthropicReply
from sessions_app.backends.base import BackendError, Failure, ModelCall, Prompt, Usage
from sessions_app.backends.loose_json import as_object, as_text

# The program has a remedy for these: it retries, compacts, or leaves out what the server refused.
_RECOVERABLE = (Failure.UNAVAILABLE, Failure.CONTEXT_OVERFLOW, Failure.BAD_REQUEST)


class LoggedReply(AnthropicReply):
    def __init__(self, started_at: datetime) -> None:
        super().__init__()
        self.started_at = started_at  # of its request
        self.message_id = ""

    def add(self, event: Mapping[str, Any]) -> None:
        super().add(event)
        self.message_id = self.message_id or as_text(as_object(event.get("message")).get("id"))


class CallLog:
    """Shared by the relay's threads, the tools' thread and the turn."""

    def __init__(self, prompt: Prompt) -> None:
        self.fatal: BackendError | None = None  # ends the turn at once
        self.last_call_error: BackendError | None = None  # the cause, if the program gives up
        self.refresh: ModelCall | None = None
        self._prompt = prompt
        self._replies: list[LoggedReply] = []
        self._lock = threading.Lock()

    def begin_reply(self, started_at: datetime) -> LoggedReply:
        reply = LoggedReply(started_at)
        with self._lock:
            self._replies.append(reply)
            self.last_call_error = None
        return reply

    def record(self, reply: LoggedReply, event: Mapping[str, Any]) -> None:
        with self._lock:
            reply.add(event)

    def call_failed(self, error: BackendError) -> None:
        self.last_call_error = error
        if error.failure not in _RECOVERABLE:
            self.end_turn(error)

    def end_turn(self, error: BackendError) -> None:
        with self._lock:
            self.fatal = self.fatal or error

    def end_refresh(self, reply: LoggedReply) -> None:
        self.refresh = self._call_of(reply)
        self.end_turn(BackendError(Failure.CANCELLED, "The refresh needs no more of the turn."))

    def last_reply_was_cut_off(self) -> bool:
        with self._lock:
            return bool(self._replies) and self._replies[-1].was_cut_off

    def usage(self) -> Usage:
        with self._lock:
            return sum((reply.usage(self._prompt) for reply in self._replies if _has_begun(reply)), Usage())

    def answered_calls(self, message_ids: Container[str]) -> tuple[ModelCall, ...]:
        with self._lock:
            answered = [reply for reply in self._replies if reply.stop_reason]
            return tuple(self._call_of(reply) for reply in answered if reply.message_id in message_ids)

    def _call_of(self, reply: LoggedReply) -> ModelCall:
        return ModelCall(reply.started_at, reply.usage(self._prompt))


def _has_begun(reply: LoggedReply) -> bool:
    return bool(reply.characters or reply.stop_reason or reply.reported_usage().total_tokens)
