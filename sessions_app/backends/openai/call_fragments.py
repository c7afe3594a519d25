"""Putting streamed tool calls together, although `index` and `id` may be missing or the same for all."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sessions_app.backends.base import ToolCall
from sessions_app.backends.loose_json import as_object, as_text, is_sendable, join_fragments
from sessions_app.backends.replies.tool_calls import MAX_ARGUMENT_CHARACTERS, parse_arguments


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra_content: dict[str, Any] = field(default_factory=dict)  # Gemini's thought signature

    def whole(self) -> ToolCall:
        return ToolCall(self.id, self.name, join_fragments([self.arguments]))


class CallFragments:
    def __init__(self) -> None:
        self._calls: list[PartialCall] = []
        self._by_index: dict[int, PartialCall] = {}
        self._by_id: dict[str, PartialCall] = {}

    @property
    def calls(self) -> list[PartialCall]:
        return [call for call in self._calls if call.name or call.arguments]

    def add(self, fragment: Mapping[str, Any], *, whole: bool) -> int:
        """`whole` says that the reply was not streamed. Returns how many characters arrived."""
        piece = _read(fragment)
        index = fragment["index"] if isinstance(fragment.get("index"), int) else None
        call = None if whole else self._latest(index, piece.id)
        if call is None or _is_another_call(call, piece, indexed=index is not None):
            call = self._begin(PartialCall())
        elif _is_closed(call.arguments) and _opens(piece.arguments, after=call.arguments):
            was_stand_in = call.arguments == "{}" and not piece.name
            if was_stand_in or call.arguments == piece.arguments:  # a repeat must not run twice
                call.arguments = ""
            else:
                call = self._begin(PartialCall(name=call.name))
        _extend(call, piece)
        if index is not None:
            self._by_index[index] = call
        if piece.id:
            self._by_id[piece.id] = call
        return len(piece.name) + len(piece.arguments) + len(str(piece.extra_content or ""))

    def _latest(self, index: int | None, call_id: str) -> PartialCall | None:
        if index is not None:
            return self._by_index.get(index)
        return self._by_id.get(call_id) or (self._calls[-1] if self._calls else None)

    def _begin(self, call: PartialCall) -> PartialCall:
        self._calls.append(call)
        return call


def _read(fragment: Mapping[str, Any]) -> PartialCall:
    function = as_object(fragment.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    extra = as_object(fragment.get("extra_content"))
    name = as_text(function.get("name"))
    return PartialCall(as_text(fragment.get("id")), name, arguments, extra if is_sendable(extra) else {})


def _is_another_call(call: PartialCall, piece: PartialCall, *, indexed: bool) -> bool:
    if not (call.name and piece.name):
        return False
    if call.id and piece.id and call.id != piece.id:
        return True
    name_in_pieces = indexed and not call.arguments
    return piece.name != call.name and not name_in_pieces


def _is_closed(arguments: str) -> bool:
    return len(arguments) <= MAX_ARGUMENT_CHARACTERS and arguments.rstrip().endswith("}")


def _opens(arguments: str, *, after: str) -> bool:
    """Whether a second JSON object begins here, as opposed to "}{" inside a string."""
    return arguments.lstrip().startswith("{") and parse_arguments(after) is not None


def _extend(call: PartialCall, piece: PartialCall) -> None:
    call.id = call.id or piece.id
    if piece.name != call.name:  # some servers repeat it in every fragment
        call.name += piece.name
    call.arguments += piece.arguments
    call.extra_content = call.extra_content or piece.extra_content
