"""Reading Chat Completions chunks, in the many shapes that compatible servers give them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sessions_app.backends.base import ModelSettings, ToolCall, Usage
from sessions_app.backends.events import DONE
from sessions_app.backends.loose_json import as_object, as_objects, as_text, is_sendable, join_fragments
from sessions_app.backends.openai.call_fragments import CallFragments, PartialCall
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import PartialReply
from sessions_app.backends.replies.tool_calls import PORTABLE_ID
from sessions_app.backends.tokens import reported_count

_STREAMED_FIELDS = ("text", "summary")

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_LONGEST_NATIVE_ID = 20_000  # a gateway may pack a signature into it


class _ReasoningDetails:
    """OpenRouter's `reasoning_details`, which arrive in fragments and must go back as whole blocks."""

    def __init__(self) -> None:
        self._blocks: list[dict[str, Any]] = []

    def add(self, fragment: Mapping[str, Any], count_kept: Callable[[Any], None]) -> int:
        """Returns how many characters arrived."""
        if not (self._blocks and _continues(self._blocks[-1], fragment)):
            self._blocks.append({})
            count_kept({})
        block = self._blocks[-1]
        for name, value in fragment.items():
            if name in _STREAMED_FIELDS:
                block[name] = block.get(name, "") + as_text(value)
            elif name not in block or (value and not block[name]):
                block[name] = value
                count_kept({name: value})
        return sum(len(as_text(fragment.get(name))) for name in (*_STREAMED_FIELDS, "data", "signature"))

    def whole(self) -> list[dict[str, Any]]:
        mended = [
            block | {name: join_fragments([block[name]]) for name in _STREAMED_FIELDS if name in block}
            for block in self._blocks
        ]
        return mended if is_sendable(mended) else []


def _continues(block: Mapping[str, Any], fragment: Mapping[str, Any]) -> bool:
    same_place = all(block.get(name) == fragment.get(name) for name in ("type", "index"))
    # An encrypted block comes whole, and a signature ends its block.
    return same_place and "data" not in fragment and not block.get("signature")


class ChatReply(PartialReply):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        # MiniMax asks for its inline reasoning back. Other models that write it ask for the answer alone.
        self._replays_inline_reasoning = "minimax" in settings.model.lower()
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._details = _ReasoningDetails()
        self._calls = CallFragments()
        self._usage = Usage()

    def add(self, event: Mapping[str, Any]) -> None:
        choice = next(iter(as_objects(event.get("choices"))), {})
        delta = as_object(choice.get("delta") or choice.get("message"))
        self._add_delta(delta)
        self._add_calls(as_objects(delta.get("tool_calls")), whole="delta" not in choice)
        for holder in (as_object(event.get("x_groq")), choice, event):
            if (told := holder.get("usage")) and (usage := _read_usage(as_object(told))).total_tokens:
                self._usage = usage
        self.closed = event is DONE
        finish = as_text(choice.get("finish_reason")) or ("stop" if self.closed else "")
        self.stop_reason = self.stop_reason or finish

    def content(self) -> tuple[str, bool]:
        return join_fragments(self._content[:]), not self._reasoning

    def text_and_reasoning(self) -> tuple[str, str]:
        text, inline = split_reasoning(join_fragments(self._content), may_start_inside=not self._reasoning)
        return text, "\n\n".join(filter(None, (join_fragments(self._reasoning), inline)))

    def reported_usage(self) -> Usage:
        return self._usage

    def written_calls(self) -> list[ToolCall]:
        return [call.whole() for call in self._calls.calls]

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self._reasoning_field:
            fields[self._reasoning_field] = join_fragments(self._reasoning)
        if self._replays_inline_reasoning and self._content:
            fields["content"] = join_fragments(self._content)
        if calls and (details := self._details.whole()):
            fields["reasoning_details"] = details
        if any(extras := [_call_extras(call) for call in self._calls.calls[: len(calls)]]):
            fields["tool_calls"] = extras
        return fields

    def _add_calls(self, fragments: list[dict[str, Any]], *, whole: bool) -> None:
        for fragment in fragments:
            self.characters += (characters := self._calls.add(fragment, whole=whole))
            if not characters or fragment.get("id") or fragment.get("extra_content"):
                self.count_kept(fragment)

    def _add_delta(self, delta: Mapping[str, Any]) -> None:
        # Some servers send the same reasoning under both names.
        if name := next((name for name in _REASONING_FIELDS if as_text(delta.get(name))), None):
            self._reasoning_field = name
            self._append(self._reasoning, delta[name])
        details = as_objects(delta.get("reasoning_details"))
        detailed = sum(self._details.add(fragment, self.count_kept) for fragment in details)
        self.characters += max(0, detailed - (len(delta[name]) if name else 0))  # they repeat the reasoning
        self._append(self._content, delta.get("content"))
        self._append(self._content, delta.get("refusal"))
        for part in as_objects(delta.get("content")):  # Mistral's form
            self._append(self._content, part.get("text") or part.get("refusal"))
            for thought in as_objects(part.get("thinking")):
                self._append(self._reasoning, thought.get("text"))

    def _append(self, fragments: list[str], value: Any) -> None:
        if text := as_text(value):
            fragments.append(text)
            self.characters += len(text)


def _call_extras(written: PartialCall) -> dict[str, Any]:
    extras: dict[str, Any] = {"extra_content": written.extra_content} if written.extra_content else {}
    if not PORTABLE_ID.fullmatch(written.id) and 0 < len(written.id) <= _LONGEST_NATIVE_ID:
        extras["id"] = written.id
    return extras


def _read_usage(usage: Mapping[str, Any]) -> Usage:
    details = as_object(usage.get("prompt_tokens_details"))
    prompt = reported_count(usage.get("prompt_tokens"))
    hits = (details.get("cached_tokens"), usage.get("prompt_cache_hit_tokens"), usage.get("cached_tokens"))
    read = min(max(map(reported_count, hits)), prompt)
    written = min(reported_count(details.get("cache_write_tokens")), prompt - read)
    output = reported_count(usage.get("completion_tokens"))
    if prompt:
        # Some servers count reasoning in the total alone.
        output = max(output, reported_count(usage.get("total_tokens")) - prompt)
    return Usage(prompt - read - written, output, read, written)
