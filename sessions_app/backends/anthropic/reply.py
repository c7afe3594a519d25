"""Reading the events of the Messages API."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sessions_app.backends.base import ToolCall, Usage
from sessions_app.backends.loose_json import as_object, as_objects, as_text, join_fragments
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import PartialReply
from sessions_app.backends.tokens import reported_count

_BLOCK_FIELDS = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "partial_json"),
}
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class _Block:
    kind: str
    fragments: dict[str, list[str]]
    opening_input: str = ""  # a server that does not stream the arguments gives them at the start

    def whole(self) -> dict[str, str]:
        return {"type": self.kind} | {name: join_fragments(parts) for name, parts in self.fragments.items()}


class AnthropicReply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}

    def add(self, event: Mapping[str, Any]) -> None:
        index = reported_count(event.get("index"))
        match event.get("type"):
            case "message_start":
                # Its output count is a placeholder; the true one comes at the end.
                self._count(as_object(event.get("message")), *_PROMPT_COUNTS)
            case "content_block_start":
                self._start_block(index, as_object(event.get("content_block")))
            case "content_block_delta" if index in self._blocks:
                self._extend(self._blocks[index], as_object(event.get("delta")))
            case "message_delta":
                self._finish(event, as_object(event.get("delta")))
            case "message_stop":
                self.stop_reason, self.closed = self.stop_reason or "end_turn", True
            case "message":  # from a server that would not stream
                for position, block in enumerate(as_objects(event.get("content"))):
                    self._start_block(position, block)
                self._finish(event, event)

    def content(self) -> tuple[str, bool]:
        blocks = {index: block.fragments for index, block in list(self._blocks.items())}
        texts = {
            index: join_fragments(block["text"][:]) for index, block in blocks.items() if "text" in block
        }
        # A citation splits a sentence into neighbouring blocks. Any other block comes between paragraphs.
        text = "".join(text if index - 1 in texts else f"\n\n{text}" for index, text in texts.items())
        return text.removeprefix("\n\n"), not any(block.get("thinking") for block in blocks.values())

    def text_and_reasoning(self) -> tuple[str, str]:
        thoughts = [block.whole().get("thinking") for block in self._blocks.values()]
        # Compatible servers may run a model that reasons inline.
        content, may_start_inside = self.content()
        text, inline = split_reasoning(content, may_start_inside=may_start_inside)
        return text, "\n\n".join(filter(None, (*thoughts, inline)))

    def reported_usage(self) -> Usage:
        fresh, read, written = (self._counts.get(name, 0) for name in _PROMPT_COUNTS)
        return Usage(fresh, self._counts.get("output_tokens", 0), read, written)

    def written_calls(self) -> list[ToolCall]:
        uses = [(block, block.whole()) for block in self._blocks.values() if block.kind == "tool_use"]
        return [
            ToolCall(use["id"], use["name"], use["partial_json"] or block.opening_input)
            for block, use in uses
        ]

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        blocks = [block.whole() for block in self._blocks.values()]
        if all(block["type"] in ("text", "tool_use") for block in blocks):
            return {}
        # The API sends blank text blocks but will not take them back.
        kept = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        return {"content": [{"type": "tool_use"} if block["type"] == "tool_use" else block for block in kept]}

    def _start_block(self, index: int, start: Mapping[str, Any]) -> None:
        kind = as_text(start.get("type"))
        if kind not in _BLOCK_FIELDS:
            return
        block = self._blocks[index] = _Block(kind, {name: [] for name in _BLOCK_FIELDS[kind]})
        self.count_kept([block.fragments])
        self._extend(block, start)
        if given := start.get("input"):
            block.opening_input = as_text(given) or json.dumps(given, ensure_ascii=False)
            self.characters += len(block.opening_input)

    def _extend(self, block: _Block, delta: Mapping[str, Any]) -> None:
        for name, fragments in block.fragments.items():
            if text := as_text(delta.get(name)):
                fragments.append(text)
                self.characters += len(text)

    def _finish(self, event: Mapping[str, Any], outcome: Mapping[str, Any]) -> None:
        self.stop_reason = as_text(outcome.get("stop_reason")) or self.stop_reason
        self._count(event, *_PROMPT_COUNTS, "output_tokens")

    def _count(self, holder: Mapping[str, Any], *names: str) -> None:
        """Counts are running totals, and a later event may leave some out."""
        usage = as_object(holder.get("usage"))
        self._counts |= {name: count for name in names if (count := reported_count(usage.get(name)))}
