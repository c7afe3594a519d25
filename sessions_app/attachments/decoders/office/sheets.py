"""An Excel workbook, sheet by sheet. Only cells that exist are visited, however far apart they lie."""

import io
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import islice
from typing import Any, cast

from lxml.etree import iterparse
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from pptx.opc.package import Part

from sessions_app.attachments.decoders.office.xml_text import (
    ContentFlags,
    XmlText,
    attribute,
    find,
    labelled,
    link_id,
    name_of,
    parsed,
    related,
    table_row,
)

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[#0?][#0?,]*(?:\.[#0?]*)?|.', re.DOTALL)
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)

_WIDEST_GAP = 20  # empty cells; after a wider gap the row continues on a new line
_EAST_ASIAN_DATES = {*range(27, 37), *range(50, 59)}  # built-in formats that openpyxl takes for numbers
_MARGINS = ("oddHeader", "evenHeader", "firstHeader", "oddFooter", "evenFooter", "firstFooter")


def shown(value: object, number_format: str) -> str:
    """Dates are always ISO 8601, which no reader can mistake."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, number_format)
        case datetime():
            return str(value.date() if value.time() == time() else value)
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, number_format: str) -> str:
    """A format that is not understood, such as a fraction or a scale of thousands, gives the plain value."""
    plain = f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits
    tokens = _TOKEN.findall(number_format)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens  # the part for positive numbers
    places = [token for token in tokens if token[0] in "#0?"]
    is_conditional = any(token.startswith(("[<", "[>", "[=")) for token in tokens)
    if not places or is_conditional or {"/", "E", "e", ","} & set(tokens) or places[-1].endswith(","):
        return plain
    if len(places) > 1:  # a telephone number or a postcode, whose leading zeros matter
        return plain.zfill("".join(places).count("0")) if isinstance(value, int) else plain
    whole, _, fraction = places[0].partition(".")
    size = abs(Decimal(plain)) * 100 ** tokens.count("%")
    rounded = size.quantize(Decimal(10) ** -len(fraction), context=_EXACT)
    digits, _, decimals = format(rounded, ",f" if "," in whole else "f").partition(".")
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    number = digits.zfill(whole.count("0")) + (decimals and f".{decimals}")
    text = "".join(number if token == places[0] else _literal(token) for token in tokens)
    return "-" * (value < 0) + text.strip()


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, and then its locale
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')


def sheet_blocks(main: Part, flags: ContentFlags) -> Iterator[str]:
    workbook = _Workbook(main)
    entries = parsed(main).findall("{*}sheets/{*}sheet")
    titles = [
        f'"{one.get("name")}"{"" if one.get("state", "visible") == "visible" else " (hidden)"}'
        for one in entries
    ]
    if len(titles) > 1:  # named first, in case the text is cut before the last
        yield labelled("sheets", ", ".join(titles))
    for title, entry in zip(titles, entries, strict=True):
        yield f"[sheet {title}]"
        sheet = main.related_part(link_id(entry))
        cells = _Cells(sheet, workbook)
        for line in cells.lines():
            flags.has_text |= bool(line)
            yield line
        yield from cells.links_and_margins()
        for comments in related(sheet, "comments"):  # which hold a copy of each threaded comment too
            for comment in parsed(comments).iter("{*}comment"):
                yield labelled(
                    f"comment on {attribute(comment, 'ref')}", XmlText(comments, flags).of(comment)
                )
        for drawing in related(sheet, "drawing"):
            yield from map(XmlText(drawing, flags).of, parsed(drawing))
        for _ in related(sheet, "oleObject", "package"):
            flags.has_unread_parts = True
            yield "[embedded file that you cannot see]"


class _SharedStrings:
    """Parsed only as far as they are asked for. Loading them all is most of a large workbook's time."""

    def __init__(self, main: Part) -> None:
        sources = (io.BytesIO(part.blob) for part in related(main, "sharedStrings"))
        self._unread = (
            item for one in sources for _, item in iterparse(one, tag="{*}si", resolve_entities=False)
        )
        self._read: list[str] = []

    def __getitem__(self, index: int) -> str:
        for item in islice(self._unread, max(index + 1 - len(self._read), 0)):
            texts = (one.text or "" for one in item.iter("{*}t") if name_of(one.getparent()) != "rPh")
            self._read.append(unescape("".join(texts)))
            item.clear()
        return self._read[index]


class _Workbook:
    """What the cells of all sheets share."""

    def __init__(self, main: Part) -> None:
        styles = _number_styles(main)
        format_ids = dict(enumerate(style.numFmtId for style in styles.cell_styles))
        codes = BUILTIN_FORMATS | dict(enumerate(styles.number_formats, start=BUILTIN_FORMATS_MAX_SIZE))
        self.formats = {style: codes.get(one, "General") for style, one in format_ids.items()}
        dates = {style for style, one in format_ids.items() if one in _EAST_ASIAN_DATES}
        is_1904 = attribute(find(parsed(main), "workbookPr"), "date1904") in ("1", "true")
        self.parser_options: dict[str, Any] = {
            "shared_strings": _SharedStrings(main),
            "epoch": MAC_EPOCH if is_1904 else WINDOWS_EPOCH,
            "date_formats": styles.date_formats | dates,
            "timedelta_formats": styles.timedelta_formats,
        }


class _Cells(WorkSheetParser):
    """Uses openpyxl's parser directly: its worksheets give values or formulas but not both, and create every
    empty cell."""

    def __init__(self, sheet: Part, workbook: _Workbook) -> None:
        super().__init__(io.BytesIO(sheet.blob), data_only=True, **workbook.parser_options)
        self.sheet, self.formats = sheet, workbook.formats

    def parse_cell(self, element: Any) -> Any:
        cell: dict[str, Any] = super().parse_cell(element)
        text = shown(cell["value"], self.formats.get(cell["style_id"], "General"))
        if element.find(FORMULA_TAG) is not None:
            found: Any = self.parse_formula(element)  # type: ignore[no-untyped-call]
            formula = found if isinstance(found, str) else getattr(found, "text", "")
            text = f"{text} ({formula})" if text and formula else text or formula
        return cell["column"], text

    def lines(self) -> Iterator[str]:
        rows: Any = self.parse()
        for row, cells in rows:
            first, texts = 1, list[str]()
            for column, text in sorted(cell for cell in cells if cell[1]):
                if (gap := column - first - len(texts)) > _WIDEST_GAP:
                    yield _line(row, first, texts)
                    first, texts, gap = column, [], 0
                texts += [*[""] * gap, text]
            yield _line(row, first, texts)

    def links_and_margins(self) -> Iterator[str]:
        """Call after `lines`, since these follow the cells in the file."""
        for link in self.hyperlinks.hyperlink:
            if target := self.sheet.rels.get(link.id or ""):
                yield labelled(
                    f"link in {link.ref}", "#".join(filter(None, [target.target_ref, link.location]))
                )
        for name in _MARGINS:
            if margin := getattr(getattr(self, "HeaderFooter", None), name, None):
                texts = (side.text for side in (margin.left, margin.center, margin.right))
                yield labelled(
                    name[-6:].lower(), " ".join(one for one in texts if one and not _is_automatic(one))
                )


def _number_styles(main: Part) -> Any:
    """Without fonts and fills, of which openpyxl refuses some that other programs write."""
    for root in map(parsed, related(main, "styles")):
        for child in [one for one in root if name_of(one) not in ("numFmts", "cellXfs")]:
            root.remove(child)
        return Stylesheet.from_tree(cast(Any, root))
    return Stylesheet()


def _line(row: int, first_column: int, texts: list[str]) -> str:
    return f"{get_column_letter(first_column)}{row}: {table_row(texts)}" if texts else ""


def _is_automatic(margin: str) -> bool:
    """The sheet's name and the page's number, which LibreOffice puts on every sheet."""
    return margin in ("&A", "Page &P")
