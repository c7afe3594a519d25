"""What a preview shows of an unfinished answer. Pure."""

import re

from channels_app.markup.commonmark import markdown_text
from channels_app.markup.document import Paragraph
from channels_app.markup.richtext import RichText, Span
from channels_app.markup.unfinished import closing_fence, settled
from channels_app.platforms.base import Adapter, Frame

_LONGEST_TEXT = 30_000  # no platform's message holds more
_TITLE_CHARS = 60


def as_words(title: str) -> str:
    """A server chooses its tools' titles, so they keep nothing that could be markup, a link or a ping."""
    return re.sub(r"[\W_]+", " ", title)[:_TITLE_CHARS].strip()


def frame_of(adapter: Adapter, so_far: str, status: str) -> tuple[Frame | None, bool]:
    """Also says whether the text had to be shortened to fit one message."""
    text, is_full = settled(so_far[:_LONGEST_TEXT]), len(so_far) > _LONGEST_TEXT
    literal = (
        markdown_text([Paragraph(RichText.of([Span(status)]))]) if status else ""
    )  # a tenant may word it
    while text or status:
        markdown = f"{text}{closing_fence(text)}\n\n{literal}".strip()
        parts = adapter.render_preview(markdown)
        if len(parts) <= 1:
            return (Frame(text, status, parts[0]) if parts else None), is_full
        text, is_full = settled(text[: min(len(text) * 9 // 10, len(text) * 2 // len(parts))]), True
    return None, is_full
