"""Ranks the places where a part may end."""

import re
from collections.abc import Iterator
from itertools import accumulate

from wcwidth import iter_graphemes

from channels_app.markup.document import Block, Paragraph, Row
from channels_app.markup.tape import Tape

_WITHIN_BLOCKS = (
    re.compile(r"\n[ \t]*\n"),
    re.compile(r"\n"),
    re.compile(r"""[.!?…]["'”’)\]]{0,3}\s|[。！？]+[”’」』）》]*"""),
    re.compile(r"[^\S\xa0\u202f]|[，、；：]"),
)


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
