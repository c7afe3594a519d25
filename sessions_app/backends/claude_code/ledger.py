"""What one turn's model calls spent, and how they failed.

Counted as the replies pass, because the program's own totals include earlier turns and die with it.
"""

import threading
from collections.abc import Mapping
from typing import Any

from sessions_app.backends.anthropic.reply import AnthropicDraft
from sessions_app.backends.base import BackendError, Failure, Prompt, Usage

# The program has a remedy for these: it retries, compacts, or leaves out what the server refused.
_RECOVERABLE = (Failure.UNAVAILABLE, Failure.CONTEXT_OVERFLOW, Failure.BAD_REQUEST)


class Ledger:
    """Shared by the relay's threads, the tools' thread and the turn."""

    def __init__(self, prompt: Prompt) -> None:
        self.fatal: BackendError | None = None  # ends the turn at once
        self.last_call_error: BackendError | None = None  # the cause, if the program gives up
        self._prompt = prompt
        self._replies: list[AnthropicDraft] = []
        self._lock = threading.Lock()

    def begin_reply(self) -> AnthropicDraft:
        reply = AnthropicDraft()
        with self._lock:
            self._replies.append(reply)
            self.last_call_error = None
        return reply

    def record(self, reply: AnthropicDraft, event: Mapping[str, Any]) -> None:
        with self._lock:
            reply.add(event)

    def call_failed(self, error: BackendError) -> None:
        self.last_call_error = error
        if error.failure not in _RECOVERABLE:
            self.end_turn(error)

    def end_turn(self, error: BackendError) -> None:
        with self._lock:
            self.fatal = self.fatal or error

    def last_reply_hit_output_limit(self) -> bool:
        with self._lock:
            return bool(self._replies) and self._replies[-1].stop_reason == "max_tokens"

    def usage(self) -> Usage:
        with self._lock:
            return sum((reply.usage(self._prompt) for reply in self._replies if _has_begun(reply)), Usage())


def _has_begun(reply: AnthropicDraft) -> bool:
    return bool(reply.characters or reply.stop_reason or reply.reported_usage().total_tokens)
