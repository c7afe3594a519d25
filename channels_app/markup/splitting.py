"""Splits a document into parts.

A stretch is measured by rendering it, so escapes, reopened markup and repeated headers all count.
Each part is rendered a number of times that depends on the limit, not on the size of the answer.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from wcwidth import iter_graphemes

from channels_app.markup.dialect import Dialect, Part
from channels_app.markup.document import Block, Document, Paragraph, Row, Rule, Table, with_tables
from channels_app.markup.tables import as_line, as_record
from channels_app.markup.tape import Tape

_WITHIN_BLOCKS = (
    re.compile(r"\n[ \t]*\n"),
    re.compile(r"\n"),
    re.compile(r"""[.!?…]["'”’)\]]{0,3}\s|[。！？]+[”’」』）》]*"""),
    re.compile(r"[^\S\xa0\u202f]|[，、；：]"),
)

_FIRST_GUESS = 4096


def cuts(tape: Tape, start: int, furthest: int) -> Iterator[int]:
    """Yield places in `(start, furthest]`, best first."""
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
