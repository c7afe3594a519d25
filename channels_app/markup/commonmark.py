"""Writes blocks as CommonMark with tables, for platforms that parse Markdown themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from channels_app.markup.commonmark_inline import ZERO_WIDTH_SPACE, backtick_fence, markdown_lines
from channels_app.markup.document import (
    Block,
    Code,
    Item,
    Paragraph,
    Quote,
    Rule,
    Table,
    has_markup,
    with_tables,
)
from channels_app.markup.plain import plain_text
from channels_app.markup.richtext import RichText, Span

# Matches the place where a backslash stops a line from starting a block.
BLOCK_START = re.compile(
    r"^(?:\d{1,9}(?=[.)](?:\s|$))|(?=[>|]|#{1,6}(?:\s|$)|[-+](?:\s|$)|[-=:|][-=:|\s]*$))"
)
_ALIGNMENTS = {"": "---", "left": ":--", "center": ":-:", "right": "--:"}


def markdown_text(blocks: Sequence[Block]) -> str:
    pieces: list[str] = []
    margins = _Margins()
    for block in with_tables(with_numbers_as_text(blocks)):
        if isinstance(block, Paragraph):
            pieces += margins.around(block, _lines(block))
        else:
            pieces += ["\n\n", _full_width(block)]
            margins = _Margins()
    return "".join(pieces[1:])


def markdown_if_needed(blocks: Sequence[Block]) -> str:
    """Empty for text that has no markup but would need escapes, since plain text is safe in any client."""
    markdown = markdown_text(blocks)
    return markdown if has_markup(with_numbers_as_text(blocks)) or markdown == plain_text(blocks) else ""


def with_numbers_as_text(blocks: Sequence[Block]) -> list[Block]:
    """Turn the lists that Markdown would renumber into paragraphs, with their numbers as text."""
    return [each for block in blocks for each in _numbers_as_text(block)]


def _numbers_as_text(block: Block) -> Iterator[Block]:
    if not isinstance(block, Paragraph) or all(map(_is_regular, block.containers)):
        yield block
        return
    kept: list[Quote | Item] = []
    opens, number = 0, RichText()
    for depth, container in enumerate(block.containers):
        if number.text:  # it has no text of its own
            yield Paragraph(number, tuple(kept), opens, tight=block.tight)
            opens, number = 0, RichText()
        if _is_regular(container):
            kept.append(container)
            opens += block.begins(depth)
        elif isinstance(container, Item) and block.begins(depth):
            number = RichText.of([Span(container.marker)])
    content = RichText.join(" ", (number, block.content)).strip() if number.text else block.content
    yield replace(block, content=content, containers=tuple(kept), opens=opens)


def _is_regular(container: Quote | Item) -> bool:
    return isinstance(container, Quote) or container.is_regular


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
        ends_a_container = len(previous) > kept
        if isinstance(item, Item):
            may_follow = item.marker in ("•", "1.") or ends_a_container
        else:
            may_follow = not opened and not ends_a_container
        separator = "\n" if paragraph.tight and may_follow else f"\n{shared_margin.rstrip()}\n"
        return separator, first_margin + ("\n" + "".join(self.indents.values())).join(lines)

    def _marker(self, item: Item, depth: int) -> str:
        if item.marker == "•":
            self.numbers.pop(depth, None)
            return "- "
        number = int(item.marker[:-1])
        last, delimiter = self.numbers.get(depth, (number - 1, "."))
        if number != last + 1:
            # The other delimiter starts a new list, so the number is shown as it is.
            delimiter = ")" if delimiter == "." else "."
        self.numbers[depth] = (number, delimiter)
        return f"{number}{delimiter} "


def _lines(paragraph: Paragraph) -> list[str]:
    lines = [line or ZERO_WIDTH_SPACE for line in markdown_lines(paragraph.content)]
    if paragraph.heading_level:
        return [
            "#" * paragraph.heading_level + " " + re.sub(r"(?<!\S)#+$", r"\\\g<0>", line) for line in lines
        ]
    return [BLOCK_START.sub(lambda before: before[0] + "\\", line, count=1) for line in lines]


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
