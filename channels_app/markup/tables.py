"""Ways to lay out a table where the platform has none, or where it is too large to stay one."""

from collections.abc import Callable, Sequence

from channels_app.markup.document import Cells, Code, Columns, Table
from channels_app.markup.richtext import RichText

_GAP = "  "
_MAX_LABEL_LENGTH = 40  # a longer column title is not worth repeating in every row


def write_table(
    table: Table, max_grid_width: int, code: Callable[[Code], str], inline: Callable[[RichText], str]
) -> str:
    """Write a table as a grid, as records or as lines, whichever suits it first."""
    header = table.columns.header
    if grid_width(table.columns) <= max_grid_width and not table.columns.has_links:
        return code(Code(as_grid(table)))
    if all(len(label.text) <= _MAX_LABEL_LENGTH for label in header):
        return "\n\n".join(inline(as_record(header, cells)) for cells in table.rows)
    return "\n".join(map(inline, [as_line(header).in_bold(), *map(as_line, table.rows)]))


def _width(text: str) -> int:
    from wcwidth import wcswidth  # its tables take 2 MB

    width = wcswidth(text)
    return width if width >= 0 else len(text)  # negative with control characters


def columns_for(header: Cells, body: Sequence[Cells], alignments: tuple[str, ...]) -> Columns:
    rows = (header, *body)
    widths = tuple(max(_width(cell.text) for cell in column) for column in zip(*rows, strict=True))
    has_links = any(style.url for row in rows for cell in row for style in cell.styles)
    return Columns(header, alignments, widths, has_links)


def grid_width(columns: Columns) -> int:
    return sum(columns.widths) + len(_GAP) * (len(columns.widths) - 1)


def as_grid(table: Table) -> str:
    """Aligned columns for a monospace font. Styles are dropped."""
    columns = table.columns

    def line(cells: Cells) -> str:
        texts = (cell.text for cell in cells)
        return _GAP.join(map(_padded, texts, columns.widths, columns.alignments)).rstrip()

    underline = _GAP.join("-" * width for width in columns.widths)
    return "\n".join([line(columns.header), underline, *map(line, table.rows)])


def _padded(text: str, width: int, alignment: str) -> str:
    spare = width - _width(text)
    left = {"right": spare, "center": spare // 2}.get(alignment, 0)
    return " " * left + text + " " * (spare - left)


def as_record(header: Cells, cells: Cells) -> RichText:
    """A `label: value` line for each cell, the first in bold."""
    fields = [
        RichText.join(": ", (label, cell)).strip() if label.text else cell
        for label, cell in zip(header, cells, strict=True)
        if label.text or cell.text
    ]
    return RichText.join("\n", [field.in_bold() for field in fields[:1]] + fields[1:])


def as_line(cells: Cells) -> RichText:
    return RichText.join(" | ", cells).strip() if any(cell.text for cell in cells) else RichText()
