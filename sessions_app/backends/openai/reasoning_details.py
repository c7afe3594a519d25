"""OpenRouter's `reasoning_details`, which arrive in fragments and must go back as whole blocks."""

from collections.abc import Mapping
from typing import Any

from sessions_app.backends.loose_json import as_text, is_sendable, join_fragments

_STREAMED_FIELDS = ("text", "summary")


class ReasoningDetails:
    def __init__(self) -> None:
        self._blocks: list[dict[str, Any]] = []

    def add(self, fragment: Mapping[str, Any]) -> int:
        """Returns how many characters arrived."""
        if not (self._blocks and _continues(self._blocks[-1], fragment)):
            self._blocks.append({})
        block = self._blocks[-1]
        for name, value in fragment.items():
            if name in _STREAMED_FIELDS:
                block[name] = block.get(name, "") + as_text(value)
            elif not block.get(name):
                block[name] = value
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
