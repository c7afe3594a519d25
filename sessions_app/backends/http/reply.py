"""Reading an agent's reply: one JSON object, or a stream of deltas and a closing event."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sessions_app.backends.base import BackendError, Completion, Failure, Prompt, ToolCall, Usage
from sessions_app.backends.events import parse_event, read_frames
from sessions_app.backends.http.request import state_as_replay
from sessions_app.backends.inline_reasoning import split_reasoning
from sessions_app.backends.loose_json import as_object, as_text, join_fragments
from sessions_app.backends.partial_reply import PartialReply
from sessions_app.backends.tokens import reported_count

_TEXT_FIELDS = ("text", "reply", "content", "delta")
# Events of other types are internal to the agent, and their text is not shown to the user.
_DELTA_TYPES = ("", "message", "delta", "text", "token", "chunk")
_CLOSING_TYPES = ("done", "end", "final", "complete", "completed")
_USAGE_FIELDS = (
    ("input_tokens", "prompt_tokens"),
    ("output_tokens", "completion_tokens"),
    ("cache_read_tokens",),
    ("cache_write_tokens",),
)


def read_typed_events(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Each event with a `type`, from its name or its data. A body that is no stream is a closing event."""
    for name, payload in read_frames(chunks):
        if name is None:
            event = parse_event(payload)
            yield event if event.get("type") == "error" else {**event, "type": "done"}
        elif name in (*_DELTA_TYPES, *_CLOSING_TYPES, "error"):
            event = parse_event(payload) if payload else {}
            yield {**event, "type": as_text(event.get("type")) if name in ("", "message") else name}


class AgentReply(PartialReply):
    def __init__(self, previous_state: Any) -> None:
        super().__init__()
        self._state = previous_state
        self._text: list[str] = []
        self._usage = Usage()
        self._jobs: Any = None

    def add(self, event: Mapping[str, Any]) -> None:
        text = next(filter(None, (as_text(event.get(name)) for name in _TEXT_FIELDS)), "")
        if event["type"] in _CLOSING_TYPES:
            self._close(text, is_whole_answer=not event.get("delta"))
        elif event["type"] in _DELTA_TYPES and event.get("done") is True:
            self._close(text, is_whole_answer=text.startswith("".join(self._text)))
        elif event["type"] in _DELTA_TYPES:
            self._append(text)
        self._state = event.get("state", self._state)
        self._jobs = event.get("jobs", self._jobs)
        if usage := as_object(event.get("usage")):
            counts = [max(reported_count(usage.get(name)) for name in names) for names in _USAGE_FIELDS]
            self._usage = Usage(counts[0], counts[1], counts[2], counts[3])

    def content(self) -> tuple[str, bool]:
        return join_fragments(self._text[:]), False

    def text_and_reasoning(self) -> tuple[str, str]:
        return split_reasoning(join_fragments(self._text), may_start_inside=False)

    def reported_usage(self) -> Usage:
        return self._usage

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        return state_as_replay(self._state)

    def completion(self, prompt: Prompt) -> Completion:
        if self.closed and not self.characters:
            raise BackendError(
                Failure.EMPTY_ANSWER, 'The agent gave no answer. Its reply needs a "text" string.'
            )
        # Unlike a model's replay, the agent's state is kept even if the answer was too long.
        jobs = self._jobs if isinstance(self._jobs, list) else [self._jobs] if self._jobs else []
        return replace(super().completion(prompt), replay=self.replay_fields(()), jobs=jobs)

    def _append(self, text: str) -> None:
        self._text.append(text)
        self.characters += len(text)

    def _close(self, text: str, *, is_whole_answer: bool) -> None:
        if is_whole_answer and text.strip():
            self._text.clear()
        self._append(text)
        self.stop_reason, self.closed = "done", True
