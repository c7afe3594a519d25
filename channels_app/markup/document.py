"""An answer as a flat run of blocks, any stretch of which can be rendered alone.

Only paragraphs sit inside lists and quotes. Code and tables need the full width of a phone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from channels_app.markup.richtext import RichText, Style

Cells = tuple[RichText, ...]


@dataclass(frozen=True, eq=False)
class Quote:
    pass


@dataclass(frozen=True, eq=False)
class Item:
    marker: str  # "•", or the number as it was written, such as "7." or "01)"
    is_regular: bool = True  # Markdown, which counts by itself, would show the same marker


@dataclass(frozen=True)
class Paragraph:
    content: RichText
    containers: tuple[Quote | Item, ...] = ()  # outermost first
    opens: int = 0  # how many of the innermost containers begin here
    heading_level: int = 0
    tight: bool = False  # no blank line between this and a paragraph before it

    def begins(self, depth: int) -> bool:
        return depth >= len(self.containers) - self.opens


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Rule:
    pass


@dataclass(frozen=True, eq=False)
class Columns:
    """What the rows of one table share, so that it looks the same in every part."""

    header: Cells
    alignments: tuple[str, ...]  # "left", "center", "right" or ""
    widths: tuple[int, ...]  # in monospace cells
    has_links: bool


@dataclass(frozen=True)
class Row:
    columns: Columns
    cells: Cells


@dataclass(frozen=True)
class Table:
    """Neighbouring rows, gathered for rendering."""

    columns: Columns
    rows: tuple[Cells, ...]


Block = Paragraph | Code | Rule | Row


@dataclass(frozen=True)
class Document:
    blocks: Sequence[Block]
    literal: bool = False  # to be sent as plain text only

    def prose(self) -> Iterator[RichText]:
        """Every paragraph and table cell."""
        for block in with_tables(self.blocks):
            if isinstance(block, Paragraph):
                yield block.content
            elif isinstance(block, Table):
                for cells in (block.columns.header, *block.rows):
                    yield from cells

    def rewritten(
        self, prose: Callable[[RichText], str], code: Callable[[str], str] = lambda text: text
    ) -> "Document":
        """Swap characters one for one, so that styles stay in place."""

        def rewrite(content: RichText) -> RichText:
            return replace(content, text=prose(content))

        @cache
        def rewrite_columns(columns: Columns) -> Columns:
            return replace(columns, header=tuple(map(rewrite, columns.header)))

        def rewrite_block(block: Block) -> Block:
            match block:
                case Paragraph():
                    return replace(block, content=rewrite(block.content))
                case Code():
                    return replace(block, text=code(block.text))
                case Row():
                    return Row(rewrite_columns(block.columns), tuple(map(rewrite, block.cells)))
                case Rule():
                    return block

        return replace(self, blocks=[rewrite_block(block) for block in self.blocks])


def with_tables(blocks: Sequence[Block]) -> Iterator[Paragraph | Code | Rule | Table]:
    for columns, run in groupby(blocks, key=lambda block: block.columns if isinstance(block, Row) else None):
        if columns:
            yield Table(columns, tuple(row.cells for row in run if isinstance(row, Row)))
        else:
            yield from (block for block in run if not isinstance(block, Row))


def has_markup(blocks: Sequence[Block]) -> bool:
    return not all(
        isinstance(block, Paragraph)
        and not (block.containers or block.heading_level)
        and block.content.styles == (Style(),)
        for block in blocks
    )
