"""The text of a Word, Excel or PowerPoint file. Runs in the decoder's process."""

import io
import time
from collections.abc import Iterator
from zipfile import ZipFile

from pptx.opc.package import (
    OpcPackage,  # the container is the same for all three
    Part,
)

from sessions_app.attachments.decoders.contents import Contents
from sessions_app.attachments.decoders.office.word import word_blocks
from sessions_app.attachments.decoders.office.xml_text import (
    ContentFlags,
    XmlText,
    attribute,
    comment_label,
    labelled,
    link_id,
    parsed,
    related,
)
from sessions_app.attachments.limits import READING_MEMORY_BYTES, READING_SECONDS
from sessions_app.core.text import storable

_MOST_UNPACKED_BYTES = READING_MEMORY_BYTES // 2
_OFFICE = "application/vnd.openxmlformats-officedocument"
DOCX = f"{_OFFICE}.wordprocessingml.document"
PPTX = f"{_OFFICE}.presentationml.presentation"
XLSX = f"{_OFFICE}.spreadsheetml.sheet"
XLSM = "application/vnd.ms-excel.sheet.macroEnabled.12"
_MEDIA_TYPE_OF_MAIN_PART = {
    f"{media_type.removesuffix('.12')}.main+xml": media_type for media_type in (DOCX, PPTX, XLSX, XLSM)
}


def slide_blocks(presentation: Part, flags: ContentFlags) -> Iterator[str]:
    authors = {
        attribute(author, "id"): attribute(author, "name")
        for part in related(presentation, "commentAuthors", "authors")
        for author in parsed(part)
    }
    for number, entry in enumerate(parsed(presentation).iterfind("{*}sldIdLst/{*}sldId"), start=1):
        slide = presentation.related_part(link_id(entry))
        root = parsed(slide)
        yield f"[slide {number}{', hidden' if root.get('show') in ('0', 'false') else ''}]"
        yield from map(XmlText(slide, flags).of, root.iterfind("{*}cSld/{*}spTree/*"))
        for notes in related(slide, "notesSlide"):
            yield labelled("speaker notes", _notes(notes, flags))
        for comments in related(slide, "comments"):
            for comment in parsed(comments).iter("{*}cm", "{*}reply"):
                own_words = map(XmlText(comments, flags).of, comment.iterchildren("{*}text", "{*}txBody"))
                yield labelled(
                    comment_label(authors.get(attribute(comment, "authorId"), "")), "".join(own_words)
                )


def _notes(notes: Part, flags: ContentFlags) -> str:
    shapes = parsed(notes).iterfind("{*}cSld/{*}spTree/*")
    written = (one for one in shapes if attribute(one.find(".//{*}ph"), "type") != "sldNum")
    return "".join(map(XmlText(notes, flags).of, written))


def read_document(content: bytes, max_chars: int) -> Contents | None:
    """None if it is some other kind of package."""
    stop_at = time.monotonic() + READING_SECONDS / 2
    with ZipFile(io.BytesIO(content)) as archive:  # zipfile never unpacks more than the declared size
        if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
            raise ValueError("It unpacks to too much.")
    try:
        main = OpcPackage.open(io.BytesIO(content)).main_document_part
        media_type = _MEDIA_TYPE_OF_MAIN_PART[main.content_type]
    except KeyError:
        return None
    flags = ContentFlags()
    if media_type == DOCX:
        blocks = word_blocks(main, flags)
    elif media_type == PPTX:
        blocks = slide_blocks(main, flags)
    else:
        from sessions_app.attachments.decoders.office.sheets import sheet_blocks  # openpyxl is slow to load

        blocks = sheet_blocks(main, flags)
    text, is_cut = _first_chars(blocks, max_chars, stop_at)
    return Contents(
        "text",
        media_type,
        text if flags.has_text or is_cut else "",
        is_cut=is_cut,
        has_unread_parts=flags.has_unread_parts,
    )


def _first_chars(blocks: Iterator[str], max_chars: int, stop_at: float) -> tuple[str, bool]:
    """The text, and whether there is more."""
    kept, length = [], -1
    for block in blocks:
        if block := storable(block.rstrip().lstrip("\n")):
            kept.append(block)
            length += 1 + len(block)
        if length > max_chars or time.monotonic() > stop_at:
            return "\n".join(kept)[:max_chars], True
    return "\n".join(kept), False
