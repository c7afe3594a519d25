"""A Word file's text, with the numbers of lists and headings, which the file does not store."""

import re
from collections import defaultdict
from collections.abc import Iterator

from pptx.opc.package import Part

from sessions_app.attachments.decoders.office.xml_text import (
    ContentFlags,
    Element,
    XmlText,
    attribute,
    comment_label,
    find,
    is_on,
    labelled,
    name_of,
    parsed,
    related,
)

_LEVELS = 9
_MOST_INHERITED_STYLES = 20
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10}
_ROMAN |= {"ix": 9, "v": 5, "iv": 4, "i": 1}

_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\\\s][^"]*)"?(?:\s+\\l\s+"([^"]+))?', re.IGNORECASE)
_Notes = dict[tuple[str, str], tuple[Part, Element]]


class Numbering:
    def __init__(self, document: Part) -> None:
        self._styles = _by_id(document, "styles", "style", "styleId")
        self._lists = _by_id(document, "numbering", "num", "numId")
        self._schemes = _by_id(document, "numbering", "abstractNum", "abstractNumId")
        # lists with one scheme share their counters
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def label(self, paragraph: Element) -> str:
        """The heading mark and number before the paragraph's text. Call once for each paragraph, in order."""
        outline = int(self._setting(paragraph, "outlineLvl") or _LEVELS)
        heading = f"{'#' * (outline + 1)} " if outline < _LEVELS else ""
        list_id = self._setting(paragraph, "numPr/numId")
        if list_id not in self._lists:
            return heading
        depth = min(int(self._setting(paragraph, "numPr/ilvl") or 0), _LEVELS - 1)
        return f"{heading or '  ' * depth}{self._next_number(list_id, depth)}"

    def _setting(self, paragraph: Element, path: str) -> str:
        """The paragraph's own, or that of the nearest style that has it."""
        holder: Element | None = paragraph
        for _ in range(_MOST_INHERITED_STYLES):
            if value := attribute(find(holder, f"pPr/{path}")):
                return value
            parent = find(holder, "pPr/pStyle" if holder is paragraph else "basedOn")
            if (holder := self._styles.get(attribute(parent))) is None:
                break
        return ""

    def _next_number(self, list_id: str, depth: int) -> str:
        scheme_id = attribute(find(self._lists[list_id], "abstractNumId"))
        overrides = {attribute(one, "ilvl"): one for one in self._lists[list_id].iterfind("{*}lvlOverride")}
        holders = [*([self._schemes[scheme_id]] if scheme_id in self._schemes else []), *overrides.values()]
        levels = {attribute(level, "ilvl"): level for one in holders for level in one.iterfind("{*}lvl")}

        def setting(at: int, name: str) -> str:
            return attribute(find(levels.get(str(at)), name))

        def first(at: int) -> int:
            return int(setting(at, "start") or 1)

        counts = {at: count for at, count in self._counts[scheme_id].items() if at <= depth}
        counts[depth] = counts[depth] + 1 if depth in counts else first(depth)
        restart = attribute(find(overrides.get(str(depth)), "startOverride"))
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        self._counts[scheme_id] = counts
        self._begun.add((list_id, depth))

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return _written(counts.get(at, first(at)), setting(at, "numFmt"))

        if setting(depth, "numFmt") in ("bullet", ""):
            return "- "
        return f"{re.sub(r'%([1-9])', number, setting(depth, 'lvlText'))} ".lstrip()


def _by_id(document: Part, kind: str, name: str, id_name: str) -> dict[str, Element]:
    found = (one for part in related(document, kind) for one in parsed(part).iterfind(f"{{*}}{name}"))
    return {attribute(one, id_name): one for one in found}


def _written(number: int, style: str) -> str:
    if style == "none":
        return ""
    if not (style.endswith(("Letter", "Roman")) and 0 < number < 4000):
        return str(number)
    text = ""
    if style.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text


def word_blocks(document: Part, flags: ContentFlags) -> Iterator[str]:
    notes: _Notes = {
        (name_of(note), attribute(note, "id")): (part, note)
        for part in related(document, "footnotes", "endnotes", "comments")
        for note in parsed(part)
    }
    reader = _WordText(document, flags, Numbering(document), notes)
    for kind in ("header", "footer"):
        yield from dict.fromkeys(labelled(kind, reader.at(part).whole()) for part in related(document, kind))
    yield from map(reader.of, parsed(document).iterfind("{*}body/*"))
    while notes:  # those that nothing refers to
        yield reader.note(*next(iter(notes)))


class _WordText(XmlText):
    def __init__(self, part: Part, flags: ContentFlags, numbering: Numbering, notes: _Notes) -> None:
        super().__init__(part, flags)
        self.numbering, self.notes = numbering, notes
        self._open_fields: list[str] = []  # their instructions, which may be spread over several runs

    def at(self, part: Part) -> "_WordText":
        return _WordText(part, self.flags, self.numbering, self.notes)

    def note(self, kind: str, note_id: str) -> str:
        if (kind, note_id) not in self.notes:
            return ""
        part, note = self.notes.pop((kind, note_id))
        label = comment_label(attribute(note, "author")) if kind == "comment" else kind
        return labelled(label, self.at(part).inside(note))

    def of(self, element: Element) -> str:
        match name := name_of(element):
            case "p":
                return self.numbering.label(element) + super().of(element)
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self.note(name.removesuffix("Reference"), attribute(element, "id"))
            case "fldSimple":
                return self.inside(element) + _field_address(attribute(element, "instr"))
            case "fldChar":
                return self._field_mark(element)
            case "instrText" if self._open_fields:
                self._open_fields[-1] += element.text or ""
            case "sym":
                return f"[symbol {attribute(element, 'char')} of the font {attribute(element, 'font')}]"
        return super().of(element)

    def _field_mark(self, mark: Element) -> str:
        if (kind := attribute(mark, "fldCharType")) == "begin":
            self._open_fields.append("")
            return _form_answer(mark)
        return _field_address(self._open_fields.pop()) if kind == "end" and self._open_fields else ""


def _field_address(instruction: str) -> str:
    link = _LINK_FIELD.match(instruction)
    return f" <{'#'.join(filter(None, link.groups())).strip()}>" if link else ""


def _form_answer(mark: Element) -> str:
    if (box := find(mark, "ffData/checkBox")) is not None:
        state = find(box, "checked")
        return "☒" if is_on(find(box, "default") if state is None else state) else "☐"
    choices = [attribute(entry) for entry in mark.iter("{*}listEntry")]
    chosen = int(attribute(find(mark, "ffData/ddList/result")) or 0)
    return "".join(choices[chosen : chosen + 1])
