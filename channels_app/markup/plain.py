"""Renders blocks as plain text. Dialects without lists or rules borrow these forms."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from channels_app.markup.document import Block, Code, Paragraph, Quote, Rule, Table, with_tables
from channels_app.markup.richtext import RichText
from channels_app.markup.tables import as_line

RULE = "──────────"


def plain_text(blocks: Sequence[Block]) -> str:
    return stack((block, _block(block)) for block in with_tables(blocks))


def stack(rendered: Iterable[tuple[object, str]]) -> str:
    """Join rendered blocks, with a blank line between all but the items of a tight list."""
    pieces: list[str] = []
    previous = None
    for block, text in rendered:
        tight = isinstance(block, Paragraph) and block.tight and isinstance(previous, Paragraph)
        pieces += ["\n" if tight else "\n\n", text]
        previous = block
    return "".join(pieces[1:])


def with_margin(paragraph: Paragraph, text: str, quote_mark: str) -> str:
    """Put list markers, indents and quote marks before the lines of a paragraph."""
    first = rest = ""
    for depth, container in enumerate(paragraph.containers):
        if isinstance(container, Quote):
            marker = indent = quote_mark
        else:
            marker, indent = f"{container.marker} ", "   "
        first += marker if paragraph.begins(depth) else indent
        rest += indent
    return (first + text.replace("\n", "\n" + rest)).rstrip()


def _block(block: Paragraph | Code | Rule | Table) -> str:
    match block:
        case Paragraph():
            return with_margin(block, _inline(block.content), quote_mark="> ")
        case Code():
            return block.text
        case Rule():
            return RULE
        case Table():
            lines = (_inline(as_line(cells)) for cells in (block.columns.header, *block.rows))
            return "\n".join(filter(None, lines))


def _inline(content: RichText) -> str:
    if not any(style.url for style in content.styles):
        return content.text
    pieces = []
    for url, spans in groupby(content.spans(), key=lambda span: span.style.url):
        label = "".join(span.text for span in spans)
        pieces.append(f"{label} ({url})" if url and url != label else label)
    return "".join(pieces)
