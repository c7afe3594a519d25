"""A reply while it arrives, and the rules that turn it into a completion."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sessions_app.backends.base import BackendError, Completion, Failure, Prompt, ToolCall, Usage
from sessions_app.backends.replies.inline_reasoning import has_call_in_text, is_bare_call
from sessions_app.backends.replies.tool_calls import parse_arguments, usable_calls
from sessions_app.backends.tokens import estimate_prompt_tokens, estimate_tokens
from sessions_app.core.jsonio import count_marks

MAX_ANSWER_CHARACTERS = 100_000
MAX_OUTPUT_CHARACTERS = 500_000  # reasoning included; reading stops here
_BYTES_PER_VALUE = 64

_FILTERED_STOPS = ("content_filter", "sensitive", "refusal", "safety", "recitation", "prohibited_content")
_BROKEN_STOPS = (
    "error",
    "abort",
    "network_error",
    "insufficient_system_resource",
    "schema_enforcement_failed",
)
_FAILED_STOPS = {
    **dict.fromkeys(_FILTERED_STOPS, Failure.CONTENT_REFUSED),
    **dict.fromkeys(_BROKEN_STOPS, Failure.UNAVAILABLE),
}
_CUT_OFF_STOPS = (
    *("length", "max_tokens", "model_length", "model_context_window_exceeded"),
    *("incomplete", "pause_turn", "compaction", "too long"),
)


class PartialReply(ABC):
    """A subclass reads one vendor's events."""

    def __init__(self) -> None:
        self.stop_reason = ""  # once set, the answer is whole, although usage may follow
        self.closed = False  # nothing more will follow
        self.characters = 0
        self.kept_bytes = 0  # of memory, roughly, for what it holds beside text

    def count_kept(self, value: Any) -> None:
        written = json.dumps(value).encode()
        self.kept_bytes += len(written) + _BYTES_PER_VALUE * count_marks(written)

    @abstractmethod
    def add(self, event: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def content(self) -> tuple[str, bool]:
        """The text so far, with any inline reasoning, and whether it may begin in the middle of reasoning.
        Any thread may call this."""

    @abstractmethod
    def text_and_reasoning(self) -> tuple[str, str]: ...

    @abstractmethod
    def reported_usage(self) -> Usage: ...

    @abstractmethod
    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        """Extra fields for the assistant message when this reply is sent back to the same model."""

    def written_calls(self) -> list[ToolCall]:
        """As the server sent them, so any part may be blank or ill-formed."""
        return []

    @property
    def was_cut_off(self) -> bool:
        return self.stop_reason.lower() in _CUT_OFF_STOPS

    def usage(self, prompt: Prompt) -> Usage:
        """As reported, with an estimate for whichever side was not."""
        usage = self.reported_usage()
        if not usage.prompt_tokens:
            usage = replace(usage, input_tokens=estimate_prompt_tokens(prompt), estimated=True)
        if not usage.output_tokens and self.characters:
            calls = (call.name + call.arguments for call in self.written_calls())
            output = "".join((*self.text_and_reasoning(), *calls))
            usage = replace(usage, output_tokens=estimate_tokens(output), estimated=True)
        return usage

    def completion(self, prompt: Prompt) -> Completion:
        text, reasoning = self.text_and_reasoning()
        text = text.strip()
        if not self.stop_reason:
            raise BackendError(Failure.UNAVAILABLE, "The stream ended before the answer did.")
        if failure := _FAILED_STOPS.get(self.stop_reason.lower()):
            raise BackendError(failure, f"The provider stopped the answer ({self.stop_reason}).")
        written = self.written_calls()
        calls = usable_calls(written, prompt, cut_off=self.was_cut_off)
        overflowed = self.stop_reason == "model_context_window_exceeded"
        lost_call = not (calls or overflowed) and _has_lost_call(text, *self.content(), prompt)
        if not text and (overflowed or not calls):
            failure = Failure.CONTEXT_OVERFLOW if overflowed else Failure.EMPTY_ANSWER
            raise BackendError(
                failure, "The model gave no answer.", body=self.stop_reason, cut_off=self.was_cut_off
            )
        is_too_long = len(text) > MAX_ANSWER_CHARACTERS
        # The model must not remember more than the user was told.
        replay = {} if is_too_long else self.replay_fields(calls)
        return Completion(
            text[:MAX_ANSWER_CHARACTERS],
            self.usage(prompt),
            reasoning.strip(),
            replay,
            calls,
            cut_off=self.was_cut_off or is_too_long,
            lost_call=lost_call,
            lacks_calls=len(written) > len(calls)
            or (bool(calls) and _has_other_call(*self.content(), calls)),
        )


def _has_lost_call(answer: str, content: str, may_start_inside: bool, prompt: Prompt) -> bool:
    """Whether a reply with no parsed tool call has one in its text. Such a call never ran, so the user must
    be told. Raises `BackendError` if the reply has nothing else."""
    is_bare = is_bare_call(answer, [tool.name for tool in prompt.tools])
    if not is_bare and not has_call_in_text(content, may_start_inside=may_start_inside):
        return False
    if is_bare or not answer:
        # Servers often miss a call only now and then, so this is a failure that is retried.
        raise BackendError(
            Failure.UNAVAILABLE, "The model wrote a tool call as text, which its server did not recognise."
        )
    return True


def _has_other_call(content: str, may_start_inside: bool, calls: Sequence[ToolCall]) -> bool:
    """Whether a call in the text is more than a copy of one that the server did recognise."""

    def is_copied(call: ToolCall) -> bool:
        values = (parse_arguments(call.arguments) or {}).values()
        return call.name in content and all(one in content for one in values if isinstance(one, str))

    return has_call_in_text(content, may_start_inside=may_start_inside) and not any(map(is_copied, calls))
