"""A PowerPoint file, slide by slide, with its notes and comments."""

from collections.abc import Iterator

from pptx.opc.package import Part

from sessions_app.attachments.decoders.office.parts import attribute, link_id, parsed, related
from sessions_app.attachments.decoders.office.xml_text import ContentFlags, XmlText, comment_label, labelled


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
