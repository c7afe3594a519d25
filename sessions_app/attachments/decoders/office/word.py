"""A Word document, in reading order. Notes and comments stand where they are referred to."""

import re
from collections.abc import Iterator

from pptx.opc.package import Part

from sessions_app.attachments.decoders.office.numbering import Numbering
from sessions_app.attachments.decoders.office.parts import (
    Element,
    attribute,
    find,
    is_on,
    name_of,
    parsed,
    related,
)
from sessions_app.attachments.decoders.office.xml_text import ContentFlags, XmlText, comment_label, labelled

_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\\\s][^"]*)"?(?:\s+\\l\s+"([^"]+))?', re.IGNORECASE)
_Notes = dict[tuple[str, str], tuple[Part, Element]]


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
