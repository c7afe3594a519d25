"""An answer as a stream of `chat.completion.chunk` events."""

import json
from typing import Any

from channels_app.api.openai.answers import Answer
from channels_app.api.openai.errors import error_body
from sessions_app.api.problems import as_problem
from sessions_app.events.live.deltas import AnswerSoFar, Delta

_DONE = b"data: [DONE]\n\n"
_BETWEEN_TEXTS = "\n\n"


class Chunks:
    """The protocol cannot take text back. If a retried answer starts with what was already sent, the stream
    continues it. Otherwise the new answer follows as a new paragraph."""

    def __init__(self, heading: dict[str, Any], *, include_usage: bool) -> None:
        self._heading = heading | {"object": "chat.completion.chunk"}
        self._include_usage = include_usage
        self._answer = AnswerSoFar()
        self._sent = ""  # since the last break between texts
        self._has_breaks = False

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def more(self, delta: Delta) -> bytes:
        text = self._answer.add(delta)
        return b"" if self._sent.startswith(text) else self._catch_up(text)

    def closing(self, outcome: Answer) -> bytes:
        events = self._catch_up(outcome.text)
        source = outcome.source | ({"reply": outcome.text} if self._has_breaks else {})
        events += self._chunk({}, outcome.finish_reason, throughline=source)
        if self._include_usage:
            events += _event(self._heading | {"choices": [], "usage": outcome.usage})
        return events + _DONE

    def failure(self, error: Exception) -> bytes:
        return _event(error_body(as_problem(error))) + _DONE

    def _catch_up(self, text: str) -> bytes:
        if text.startswith(self._sent):
            content = text[len(self._sent) :]
        else:
            content, self._has_breaks = _BETWEEN_TEXTS + text, True
        self._sent = text
        return self._chunk({"content": content}) if content else b""

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        usage = {"usage": None} if self._include_usage else {}
        return _event(self._heading | {"choices": [choice], **usage, **more})


def _event(data: dict[str, Any]) -> bytes:
    # ASCII, since some readers take U+2028 for the end of a line.
    return b"data: %s\n\n" % json.dumps(data, separators=(",", ":")).encode()
