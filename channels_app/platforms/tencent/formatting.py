"""Answers as text messages, which are measured in bytes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from channels_app.markup import Dialect, Part, read, split
from channels_app.markup.document import Block
from channels_app.markup.plain import plain_text

# The one tag that text messages render. It can hide an address, open a mini program,
# or send a message in the reader's name.
_LINK_TAG = re.compile(r"<(?=a[\s/]|\s++a\s++(?:href|data-))", re.IGNORECASE)
_REST_OF_A_LINK = re.compile(r"href|data-|</a|<a/", re.IGNORECASE)  # without it, `x <a and y` is text


def render(text: str, *, markdown: bool, max_bytes: int) -> list[Part]:
    return split(read(text, markdown=markdown), _Text(max_bytes))


@dataclass
class _Text(Dialect):
    max_bytes: int

    def formatted(self, blocks: Sequence[Block]) -> str:
        return ""

    def plain(self, blocks: Sequence[Block]) -> str:
        text = plain_text(blocks)
        return _LINK_TAG.sub("＜", text) if _REST_OF_A_LINK.search(text) else text

    def fits(self, part: Part) -> bool:
        return len(part.plain.encode()) <= self.max_bytes
