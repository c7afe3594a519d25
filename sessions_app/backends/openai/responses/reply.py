"""Reading the events of the Responses API."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sessions_app.backends.base import BackendError, Failure, ToolCall, Usage
from sessions_app.backends.failures import error_in_event
from sessions_app.backends.loose_json import as_object, as_objects, as_text, is_sendable, join_fragments
from sessions_app.backends.openai.responses.request import Item, without_id
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import PartialReply
from sessions_app.backends.tokens import reported_count

_KIND_OF_DELTA = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.function_call_arguments.delta": "function_call",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}
_LONGEST_REPLAY = 2_000_000  # characters; encrypted reasoning does not count as output


@dataclass
class _Output:
    """One output item. Holds the announced item and its deltas until the complete item arrives."""

    item: Item
    deltas: list[str] = field(default_factory=list)
    is_whole: bool = False

    @property
    def kind(self) -> str:
        return as_text(self.item.get("type"))

    def text(self) -> str:
        """A message's words, a call's arguments, or what is shown of reasoning."""
        if self.kind == "function_call":
            whole = as_text(self.item.get("arguments"))
        elif self.kind == "reasoning":
            whole = "\n\n".join(_texts(self.item.get("content")) or _texts(self.item.get("summary")))
        else:
            whole = "".join(_texts(self.item.get("content")))
        return join_fragments([whole] if whole else self.deltas[:])


class ResponsesReply(PartialReply):
    def __init__(self) -> None:
        super().__init__()
        self._outputs: dict[int, _Output] = {}
        self._usage = Usage()

    def add(self, event: Mapping[str, Any]) -> None:
        index, kind = reported_count(event.get("output_index")), as_text(event.get("type"))
        if kind in _KIND_OF_DELTA:
            output = self._output_at(index, {"type": _KIND_OF_DELTA[kind]})
            if delta := as_text(event.get("delta")):
                output.deltas.append(delta)
                self.characters += len(delta)
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._take_item(index, as_object(event.get("item")), is_whole=kind.endswith("done"))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._finish(as_object(event.get("response")), kind.removeprefix("response."))
        elif event.get("object") == "response":  # from a server that would not stream
            self._finish(event, as_text(event.get("status")))

    def content(self) -> tuple[str, bool]:
        return self._joined("message"), False

    def text_and_reasoning(self) -> tuple[str, str]:
        text, inline = split_reasoning(self._joined("message"), may_start_inside=False)
        return text, "\n\n".join(filter(None, (self._joined("reasoning"), inline)))

    def reported_usage(self) -> Usage:
        return self._usage

    def written_calls(self) -> list[ToolCall]:
        return [
            ToolCall(as_text(output.item.get("call_id")), as_text(output.item.get("name")), output.text())
            for output in self._of_kind("function_call")
        ]

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        """A reasoning item is sent back only together with the item that follows it."""
        items: list[Item] = []
        thoughts: list[_Output] = []
        for output in self._outputs.values():
            if output.kind == "reasoning":
                thoughts.append(output)
                continue
            if item := _replayed(output):
                sealed = [
                    _replayed_thought(one.item) for one in thoughts if one.item.get("encrypted_content")
                ]
                items += [*sealed, item if sealed or items else without_id(item)]
            thoughts = []
        is_plain = not any(item["type"] == "reasoning" or "phase" in item for item in items)
        fits = is_sendable(items) and len(json.dumps(items)) <= _LONGEST_REPLAY
        return {"output": items} if fits and not is_plain else {}

    def _of_kind(self, kind: str) -> list[_Output]:
        return [output for output in list(self._outputs.values()) if output.kind == kind]

    def _joined(self, kind: str) -> str:
        return "\n\n".join(filter(str.strip, (output.text() for output in self._of_kind(kind))))

    def _output_at(self, index: int, first_item: Item) -> _Output:
        if index not in self._outputs:
            self._outputs[index] = _Output(first_item)
            self.count_kept([[first_item], []])
        return self._outputs[index]

    def _take_item(self, index: int, item: Item, *, is_whole: bool) -> None:
        output = self._output_at(index, {})
        if output.is_whole or (output.item and not is_whole):
            return
        self.count_kept(item)
        streamed = len(output.text())
        # What is announced of the encrypted reasoning may be only its beginning.
        output.item, output.is_whole = item if is_whole else item | {"encrypted_content": None}, is_whole
        self.characters += max(len(output.text()) - streamed, 0)

    def _finish(self, response: Mapping[str, Any], status: str) -> None:
        self._usage = _read_usage(as_object(response.get("usage")))
        if status not in ("completed", "incomplete"):
            unexplained = BackendError(Failure.UNAVAILABLE, "The response did not complete.", body=status)
            raise error_in_event(response) or unexplained
        items = as_objects(response.get("output"))
        if len(items) >= len(self._outputs):  # a gateway may not repeat here what it has streamed
            for index, item in enumerate(items):
                self._take_item(index, item, is_whole=True)
        is_filtered = as_object(response.get("incomplete_details")).get("reason") == "content_filter"
        self.stop_reason, self.closed = "content_filter" if is_filtered else status, True


def _texts(parts: Any) -> list[str]:
    return [as_text(part.get("text") or part.get("refusal")) for part in as_objects(parts)]


def _replayed(output: _Output) -> Item | None:
    """None for a provider-run tool's item: the provider would look for a stored copy, and we store none
    there."""
    item_id = as_text(output.item.get("id"))
    if output.kind == "function_call":
        return {"type": "function_call", **({"id": item_id} if item_id else {})}
    if output.kind != "message" or not (text := output.text()).strip():
        return None
    phase = {"phase": output.item["phase"]} if as_text(output.item.get("phase")) else {}
    message = {"type": "message", "role": "assistant", "content": text, **phase}
    part = {"type": "output_text", "text": text, "annotations": []}
    return message | {"id": item_id, "status": "completed", "content": [part]} if item_id else message


def _replayed_thought(item: Item) -> Item:
    summary = [
        {"type": "summary_text", "text": join_fragments([text])} for text in _texts(item.get("summary"))
    ]
    return {name: item[name] for name in ("type", "id", "encrypted_content") if name in item} | {
        "summary": summary
    }


def _read_usage(usage: Mapping[str, Any]) -> Usage:
    details, prompt = as_object(usage.get("input_tokens_details")), reported_count(usage.get("input_tokens"))
    read = min(reported_count(details.get("cached_tokens")), prompt)
    written = min(reported_count(details.get("cache_write_tokens")), prompt - read)
    return Usage(prompt - read - written, reported_count(usage.get("output_tokens")), read, written)
