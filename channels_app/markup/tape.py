"""Lays blocks end to end, so that a place to cut is a single number."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from channels_app.markup.document import Block, Code, Paragraph, Row, Rule


class Tape:
    def __init__(self, blocks: Sequence[Block]) -> None:
        texts = [_text_of(block) + "\n" for block in blocks]
        self.blocks = blocks
        self.text = "".join(texts)
        self.starts = [0, *accumulate(map(len, texts))]  # of each block, then the tape's end

    def index_at(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def outside_rows(self, position: int) -> int:
        """Move a position inside a table row back to the row's start."""
        index = self.index_at(position)
        in_row = index < len(self.blocks) and isinstance(self.blocks[index], Row)
        return self.starts[index] if in_row else position

    def between(self, start: int, end: int) -> list[Block]:
        """The blocks in a stretch, cut to it, without white space at the cuts."""
        end = self.outside_rows(end)
        blocks: list[Block] = []
        for index in range(self.index_at(start), bisect_left(self.starts, end)):
            first, last = self.starts[index], self.starts[index + 1] - 1
            block = self.blocks[index]
            if start <= first and last <= end and not isinstance(block, Code):
                blocks.append(block)
            elif piece := _piece(block, max(start, first) - first, min(end, last) - first):
                blocks.append(piece)
        return blocks


def _text_of(block: Block) -> str:
    match block:
        case Paragraph():
            return block.content.text
        case Code():
            return block.text
        case Row():
            # Filler of the row's length, with no place to cut.
            return "x" * sum(len(cell.text) for cell in block.cells)
        case Rule():
            return ""


def _piece(block: Block, start: int, end: int) -> Block | None:
    if isinstance(block, Paragraph):
        content = block.content.slice(start, end).strip()
        return replace(block, content=content, opens=0 if start else block.opens) if content.text else None
    if isinstance(block, Code):
        text = block.text[start:end].rstrip()
        indented_from = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        return replace(block, text=text[indented_from:]) if text else None
    return None
