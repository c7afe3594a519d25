"""Splits a document into parts.

A stretch is measured by rendering it, so escapes, reopened markup and repeated headers all count.
Each part is rendered a number of times that depends on the limit, not on the size of the answer.
"""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from channels_app.markup.document import Block, Code, Document, Paragraph, Row, Rule, Table, with_tables
from channels_app.markup.plain import plain_text
from channels_app.markup.tables import as_line, as_record

_WITHIN_BLOCKS = (
    re.compile(r"\n[ \t]*\n"),
    re.compile(r"\n"),
    re.compile(r"""[.!?…]["'”’)\]]{0,3}\s|[。！？]+[”’」』）》]*"""),
    re.compile(r"[^\S\xa0\u202f]|[，、；：]"),
)

_FIRST_GUESS = 4096


@dataclass(frozen=True)
class Part:
    """One message's worth of text. Both forms fit the limit and say the same."""

    formatted: str  # in the platform's dialect; empty when the part is only ever sent plain
    plain: str  # what is sent if the platform refuses the formatted form


class Dialect(ABC):
    """How one platform writes a message, and how much a message holds."""

    max_tables: int | None = None

    @abstractmethod
    def formatted(self, blocks: Sequence[Block]) -> str:
        """Return markup that is well formed alone, or "" if the platform has only plain text."""

    def plain(self, blocks: Sequence[Block]) -> str:
        return plain_text(blocks)

    @abstractmethod
    def fits(self, part: Part) -> bool:
        """Whether both forms are within the platform's limits."""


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


def cuts(tape: Tape, start: int, furthest: int) -> Iterator[int]:
    """Yield places in `(start, furthest]`, best first."""
    from wcwidth import iter_graphemes  # its tables take 2 MB

    # A good boundary is not worth a part that is less than half full.
    earliest = start + (furthest - start + 1) // 2
    # One character more shows whether a grapheme goes on past the end.
    lengths = map(len, iter_graphemes(tape.text[start : furthest + 1]))
    graphemes = [start + end for end in accumulate(lengths) if start + end <= furthest]
    whole = set(graphemes)

    indexes = range(tape.index_at(furthest), tape.index_at(earliest - 1), -1)
    after_headings = {tape.starts[index] for index in indexes if _is_heading(tape.blocks[index - 1])}
    whole -= after_headings
    for index in sorted(indexes, key=lambda index: _continues(tape.blocks[index - 1], tape.blocks[index])):
        if tape.starts[index] in whole:
            yield tape.starts[index]
    for pattern in _WITHIN_BLOCKS:
        ends = [match.end() for match in pattern.finditer(tape.text, earliest - 1, furthest)]
        yield from (end for end in reversed(ends) if end in whole)
    yield from (end for end in reversed(graphemes) if end == tape.outside_rows(end))


def _is_heading(block: Block) -> bool:
    return isinstance(block, Paragraph) and block.heading_level > 0


def _continues(previous: Block, block: Block) -> bool:
    """Whether a cut between the two would fall inside a table or a list."""
    if isinstance(block, Row):
        return isinstance(previous, Row) and previous.columns is block.columns
    return isinstance(block, Paragraph) and block.tight


def split(document: Document, dialect: Dialect) -> list[Part]:
    return list(_Splitter(document, dialect).parts())


class _Splitter:
    def __init__(self, document: Document, dialect: Dialect) -> None:
        self.dialect = dialect
        self.literal = document.literal
        self.tape = Tape(list(self._with_rows_that_fit(document.blocks)))

    def parts(self) -> Iterator[Part]:
        start, guess = 0, _FIRST_GUESS
        while start < len(self.tape.text):
            furthest = self._furthest(start, guess)
            end = furthest if furthest == len(self.tape.text) else self._best_cut(start, furthest)
            blocks = self.tape.between(start, end)
            if not all(isinstance(block, Rule) for block in blocks):
                yield self._render(blocks)
            start, guess = end, furthest - start

    def _render(self, blocks: Sequence[Block]) -> Part:
        return Part("" if self.literal else self.dialect.formatted(blocks), self.dialect.plain(blocks))

    def _fits(self, blocks: Sequence[Block]) -> bool:
        tables = {block.columns for block in blocks if isinstance(block, Row)}
        if self.dialect.max_tables is not None and len(tables) > self.dialect.max_tables:
            return False
        return self.dialect.fits(self._render(blocks))

    def _furthest(self, start: int, guess: int) -> int:
        """Step out from the guess until the stretch is too long, then bisect."""
        size = len(self.tape.text)
        fitting, probe, step = start, min(start + guess, size), guess // 16 + 1
        while self._fits(self.tape.between(start, probe)):
            if probe == size:
                return size
            fitting, probe, step = probe, min(probe + step, size), step * 2
        too_far = probe
        while too_far - fitting > 1:
            probe = max(too_far - step, (fitting + too_far) // 2)
            step *= 2
            if self._fits(self.tape.between(start, probe)):
                fitting = probe
            else:
                too_far = probe
        furthest = self.tape.outside_rows(fitting)
        if furthest == start:
            raise ValueError("the dialect's limit is too small for a single character and its markup")
        return furthest

    def _best_cut(self, start: int, furthest: int) -> int:
        # Less text can need more markup, so each cut is measured too.
        fitting = (
            end for end in cuts(self.tape, start, furthest) if self._fits(self.tape.between(start, end))
        )
        return next(fitting, furthest)

    def _with_rows_that_fit(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Rows are never cut, so one that is too large becomes a paragraph."""
        for block in with_tables(blocks):
            if not isinstance(block, Table):
                yield block
                continue
            header = block.columns.header
            # Tested with the header as a row too: a header that fills more than half a part is too large to
            # repeat.
            if self._fits([Row(block.columns, header)]):
                for cells in block.rows:
                    row = Row(block.columns, cells)
                    yield row if self._fits([row]) else Paragraph(as_record(header, cells))
            else:
                yield Paragraph(as_line(header))
                yield from (Paragraph(as_line(cells), tight=True) for cells in block.rows)
