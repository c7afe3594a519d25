"""The text of paragraphs, tables, shapes, charts and equations, which the three programs write alike.

Any element that is not named here gives the text inside it, so that an unknown wrapper loses nothing. The
libraries' own `text` properties leave out text boxes, tracked changes and addresses.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from lxml import etree
from pptx.opc.package import Part

Element = etree._Element
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_TEMPLATES = {
    "ins": "[inserted: {}]",
    "moveTo": "[inserted: {}]",
    "del": "[deleted: {}]",
    "moveFrom": "[deleted: {}]",
    "txbxContent": "[text box: {}]",
    "rt": "({})",  # a pronunciation
    # Equations
    "num": "({})/",
    "den": "({})",
    "sup": "^({})",
    "sub": "_({})",
    "rad": "√({})",
    "deg": "degree {}: ",
}
_UNREAD = {
    "pic": "picture",
    "blipFill": "picture",
    "imagedata": "picture",
    "object": "embedded file",
    "oleObj": "embedded file",
    "altChunk": "embedded file",
    "contentPart": "handwriting",
}
_WITHOUT_TEXT = ("pPr", "rPr", "lstStyle", "sdtPr")


def parsed(part: Part) -> Element:
    return etree.fromstring(part.blob, _PARSER)


def related(part: Part, *kinds: str) -> list[Part]:
    links = (link for link in part.rels.values() if not link.is_external)
    return [link.target_part for link in links if link.reltype.rpartition("/")[2] in kinds]


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def find(element: Element | None, path: str) -> Element | None:
    return None if element is None else element.find("/".join(f"{{*}}{step}" for step in path.split("/")))


def attribute(element: Element | None, name: str = "val") -> str:
    pairs = () if element is None else element.items()
    return next((str(value) for key, value in pairs if str(key).rpartition("}")[2] == name), "")


def link_id(element: Element | None, name: str = "id") -> str:
    """The id of a relationship, which an element may have beside an `id` of its own."""
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    return "" if element is None else element.get(f"{{{namespace}}}{name}", "")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


@dataclass
class ContentFlags:
    """What kinds of content a file has, collected while it is read."""

    has_text: bool = False  # other than our own labels
    has_unread_parts: bool = False


def table_row(cells: Iterable[str]) -> str:
    return " | ".join(cell.strip().replace("|", "\\|").replace("\n", "<br>") for cell in cells)


def labelled(label: str, text: str) -> str:
    return f"[{label}: {text.strip()}]" if text.strip() else ""


def comment_label(author: str) -> str:
    return f"comment by {author}" if author else "comment"


class XmlText:
    def __init__(self, part: Part, flags: ContentFlags) -> None:
        self.part, self.flags = part, flags

    def whole(self) -> str:
        return self.of(parsed(self.part))

    def of(self, element: Element) -> str:
        match name := name_of(element):
            case "t" | "delText" | "text" | "v":
                self.flags.has_text |= bool(element.text and element.text.strip())
                return (element.text or "") + self.inside(element)
            case "p":
                return self.inside(element) + "\n"
            case "r":
                return self._run(element)
            case "hyperlink":
                return self.inside(element) + self._address(element)
            case "sp":
                address = self._address(find(element, "nvSpPr/cNvPr/hlinkClick"))
                return f"{self.inside(element).rstrip()}{address}\n".lstrip("\n")
            case "textpath":  # a watermark or WordArt
                return attribute(element, "string")
            case "tr":
                return self._row(element)
            case "AlternateContent":  # the same thing for newer and older programs
                return next(filter(str.strip, map(self.inside, element)), "")
            case "chart" if link_id(element):
                return self._linked(element, "id")._chart()
            case "relIds":
                return labelled("diagram", self._linked(element, "dm").whole()) + "\n"
            case "d" | "nary" | "m":
                return self._equation(element)
            case _ if name in _TEMPLATES:
                return _wrapped(_TEMPLATES[name], self.inside(element))
            case _ if name in _UNREAD:
                return self._unread(_UNREAD[name], element)
        return "" if name in _WITHOUT_TEXT else _CHARACTERS.get(name) or self.inside(element)

    def inside(self, element: Element | None) -> str:
        return "" if element is None else "".join(map(self.of, element))

    def _run(self, run: Element) -> str:
        text, looks = self.inside(run), find(run, "rPr")
        if looks is None or not (len(looks) or looks.keys()):
            return text
        position, baseline = attribute(find(looks, "vertAlign")), attribute(looks, "baseline").lstrip("0%")
        if position in ("superscript", "subscript") or baseline:
            is_low = position == "subscript" or baseline.startswith("-")
            if not text.startswith("["):  # a footnote's mark is raised too
                text = _wrapped(_TEMPLATES["sub" if is_low else "sup"], text)
        is_struck = is_on(find(looks, "strike")) or is_on(find(looks, "dstrike"))
        if is_struck or attribute(looks, "strike") in ("sngStrike", "dblStrike"):
            text = _wrapped("~~{}~~", text)
        if is_on(find(looks, "vanish")):
            text = _wrapped("[hidden: {}]", text)
        return text + self._address(find(looks, "hlinkClick"))

    def _address(self, link: Element | None) -> str:
        target = self.part.rels.get(link_id(link))
        if target is None or not target.is_external:
            return ""
        anchor = attribute(link, "anchor") or attribute(link, "location")
        return f" <{target.target_ref}{anchor and '#'}{anchor}>"

    def _row(self, row: Element) -> str:
        """Word leaves out the cells that a wide one covers, which would shift the columns."""
        cells = [""] * _columns(find(row, "trPr/gridBefore"))
        for cell in row.iter("{*}tc"):
            if next(cell.iterancestors("{*}tr")) is row:
                cells += [self.inside(cell), *[""] * (_columns(find(cell, "tcPr/gridSpan")) - 1)]
        return f"| {table_row(cells)} |\n"

    def _linked(self, element: Element, name: str) -> "XmlText":
        return XmlText(self.part.related_part(link_id(element, name)), self.flags)

    def _chart(self) -> str:
        chart = parsed(self.part)
        if "chartex" in self.part.content_type:  # waterfalls, maps and the like keep their data elsewhere
            return self._unread("chart", chart) + "\n"
        lines = [self.inside(title).strip() for title in chart.iter("{*}title")]
        for series in chart.iter("{*}ser"):
            name = self.inside(find(series, "tx"))
            labels, values = self._points(series, "cat", "xVal"), self._points(series, "val", "yVal")
            points = (f"{labels[at]} = {value}" if at in labels else value for at, value in values.items())
            cells = series.findtext("{*}val//{*}f") or ""  # charts with no cached values have only this
            lines.append(f"{name or 'series'}: {'; '.join(points) or cells}")
        return labelled("chart", "\n".join(filter(None, lines))) + "\n"

    def _points(self, series: Element, *names: str) -> dict[str, str]:
        points: dict[str, str] = {}
        for point in (point for name in names for point in series.iterfind(f"{{*}}{name}//{{*}}pt")):
            at = attribute(point, "idx")  # nested categories have several labels there
            points[at] = f"{points.get(at, '')} {self.inside(point)}".strip()
        return points

    def _equation(self, element: Element) -> str:
        def sign(path: str, usual: str) -> str:
            return usual if (given := find(element, path)) is None else attribute(given)

        if name_of(element) == "nary":
            return sign("naryPr/chr", "∫") + self.inside(element)
        if name_of(element) == "d":
            terms = sign("dPr/sepChr", "|").join(map(self.of, element.iterfind("{*}e")))
            return sign("dPr/begChr", "(") + terms + sign("dPr/endChr", ")")
        rows = (", ".join(map(self.of, row)) for row in element.iterfind("{*}mr"))
        return "".join(f"[{row}]" for row in rows) or self.inside(element)

    def _unread(self, noun: str, element: Element) -> str:
        self.flags.has_unread_parts = True
        frame = next(element.iterancestors("{*}inline", "{*}anchor"), None)
        about = (element.find(".//{*}cNvPr"), find(frame, "docPr"))
        description = next(filter(None, (attribute(one, "descr") for one in about)), "")
        address = self._address(element.find(".//{*}hlinkClick"))
        return f"[{noun} that you cannot see{description and ': '}{description}]{address} "


def _wrapped(template: str, text: str) -> str:
    """Spaces at the ends stay outside."""
    core = text.strip()
    return text.replace(core, template.format(core), 1) if core else text


def _columns(count: Element | None) -> int:
    return int(attribute(count) or 0)
