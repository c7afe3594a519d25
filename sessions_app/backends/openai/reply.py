"""Reading Chat Completions chunks, in the many shapes that compatible servers give them."""

from collections.abc import Mapping
from typing import Any

from sessions_app.backends.base import ModelSettings, Usage
from sessions_app.backends.draft import Draft
from sessions_app.backends.events import DONE
from sessions_app.backends.inline_reasoning import split_reasoning
from sessions_app.backends.loose_json import as_object, as_objects, as_text, join_fragments
from sessions_app.backends.tokens import reported_count

_REASONING_FIELDS = ("reasoning_content", "reasoning")


class OpenAIDraft(Draft):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        # MiniMax asks for its inline reasoning back. Other models that write it ask for the answer alone.
        self._replays_inline_reasoning = "minimax" in settings.model.lower()
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._refused = False
        self._usage = Usage()

    def add(self, event: Mapping[str, Any]) -> None:
        choice = next(iter(as_objects(event.get("choices"))), {})
        self._add_delta(as_object(choice.get("delta") or choice.get("message")))
        for holder in (as_object(event.get("x_groq")), choice, event):
            if (usage := _read_usage(as_object(holder.get("usage")))).total_tokens:
                self._usage = usage
        self.closed = event is DONE
        self.stop_reason = self.stop_reason or as_text(choice.get("finish_reason"))
        if self.closed or self.stop_reason:
            self.stop_reason = "refusal" if self._refused else self.stop_reason or "stop"

    def text_and_reasoning(self) -> tuple[str, str]:
        text, inline = split_reasoning(join_fragments(self._content), may_start_inside=not self._reasoning)
        return text, "\n\n".join(filter(None, (join_fragments(self._reasoning), inline)))

    def reported_usage(self) -> Usage:
        return self._usage

    def replay_fields(self) -> dict[str, Any]:
        fields = {self._reasoning_field: join_fragments(self._reasoning)} if self._reasoning_field else {}
        if self._replays_inline_reasoning:
            fields["content"] = join_fragments(self._content)
        return fields

    def _add_delta(self, delta: Mapping[str, Any]) -> None:
        self._refused = self._refused or bool(delta.get("refusal"))
        # Some servers send the same reasoning under both names.
        if name := next((name for name in _REASONING_FIELDS if as_text(delta.get(name))), None):
            self._reasoning_field = name
            self._append(self._reasoning, delta[name])
        self._append(self._content, delta.get("content"))
        for part in as_objects(delta.get("content")):  # Mistral's form
            self._append(self._content, part.get("text"))
            for thought in as_objects(part.get("thinking")):
                self._append(self._reasoning, thought.get("text"))

    def _append(self, fragments: list[str], value: Any) -> None:
        if text := as_text(value):
            fragments.append(text)
            self.characters += len(text)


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
