"""Writes blocks as CommonMark with tables, for platforms that parse Markdown themselves."""

import re
from collections.abc import Iterable, Sequence

from channels_app.markup.commonmark_inline import ZERO_WIDTH_SPACE, backtick_fence, markdown_lines
from channels_app.markup.document import Block, Code, Item, Paragraph, Quote, Rule, Table, with_tables
from channels_app.markup.richtext import RichText

# Matches the place where a backslash stops a line from starting a block.
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?:\s|$))|(?=[>|]|#{1,6}(?:\s|$)|[-+](?:\s|$)|[-=:|\s]+$))")
_ALIGNMENTS = {"": "---", "left": ":--", "center": ":-:", "right": "--:"}


def markdown_text(blocks: Sequence[Block]) -> str:
    pieces: list[str] = []
    margins = _Margins()
    for block in with_tables(blocks):
        if isinstance(block, Paragraph):
            pieces += margins.around(block, _lines(block))
        else:
            pieces += ["\n\n", _full_width(block)]
            margins = _Margins()
    return "".join(pieces[1:])


class _Margins:
    """List markers and quote marks for an unbroken run of paragraphs."""

    def __init__(self) -> None:
        self.indents: dict[Quote | Item, str] = {}  # of the containers now open, outermost first
        self.numbers: dict[int, tuple[int, str]] = {}  # the last number and its delimiter, by depth

    def around(self, paragraph: Paragraph, lines: list[str]) -> tuple[str, str]:
        """Return what separates the paragraph from the one before, and the paragraph."""
        previous = self.indents
        self.indents = {each: previous[each] for each in paragraph.containers if each in previous}
        kept, shared_margin = len(self.indents), "".join(self.indents.values())
        # An item whose marker is not in this run is left out: its bare indent would read as code.
        opened = [
            container
            for depth, container in enumerate(paragraph.containers)
            if container not in previous and (paragraph.begins(depth) or isinstance(container, Quote))
        ]
        first_margin = shared_margin
        for container in opened:
            marker = "> " if isinstance(container, Quote) else self._marker(container, len(self.indents))
            # Simpler parsers need an indent of four, which CommonMark allows too.
            self.indents[container] = marker if marker == "> " else " " * max(4, len(marker))
            first_margin += marker if container is opened[-1] else marker.ljust(len(self.indents[container]))
        self.numbers = {depth: last for depth, last in self.numbers.items() if depth < len(self.indents)}

        # Only some items may follow a line of text directly.
        item = opened[0] if opened else None
        tight = (
            paragraph.tight and isinstance(item, Item) and (item.number in (None, 1) or len(previous) > kept)
        )
        separator = "\n" if tight else f"\n{shared_margin.rstrip()}\n"
        return separator, first_margin + ("\n" + "".join(self.indents.values())).join(lines)

    def _marker(self, item: Item, depth: int) -> str:
        if item.number is None:
            self.numbers.pop(depth, None)
            return "- "
        last, delimiter = self.numbers.get(depth, (item.number - 1, "."))
        if item.number != last + 1:
            # The other delimiter starts a new list, so the number is shown as it is.
            delimiter = ")" if delimiter == "." else "."
        self.numbers[depth] = (item.number, delimiter)
        return f"{item.number}{delimiter} "


def _lines(paragraph: Paragraph) -> list[str]:
    lines = [line or ZERO_WIDTH_SPACE for line in markdown_lines(paragraph.content)]
    if paragraph.heading_level:
        return [
            "#" * paragraph.heading_level + " " + re.sub(r"(?<!\S)#+$", r"\\\g<0>", line) for line in lines
        ]
    return [_BLOCK_START.sub(lambda before: before[0] + "\\", line, count=1) for line in lines]


def _full_width(block: Code | Rule | Table) -> str:
    match block:
        case Code():
            fence = backtick_fence(block.text, shortest=3)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case Rule():
            return "---"
        case Table():
            header, *rows = (_row(map(_cell, cells)) for cells in (block.columns.header, *block.rows))
            return "\n".join([header, _row(_ALIGNMENTS[each] for each in block.columns.alignments), *rows])


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _cell(content: RichText) -> str:
    return " ".join(markdown_lines(content)).replace("|", "\\|")
