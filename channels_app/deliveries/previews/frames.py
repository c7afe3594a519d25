"""What a preview shows of an unfinished answer. Pure."""

import re
from functools import lru_cache

from channels_app.markup import read
from channels_app.markup.commonmark import markdown_text
from channels_app.markup.commonmark_inline import backtick_fence
from channels_app.markup.document import Paragraph
from channels_app.markup.plain import plain_text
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
    literal = _as_markdown(status) if status else ""
    while text or status:
        markdown = f"{text}{closing_fence(text)}\n\n{literal}".strip()
        parts = adapter.render_preview(markdown)
        if len(parts) <= 1:
            return (Frame(text, status, parts[0]) if parts else None), is_full
        text, is_full = settled(text[: min(len(text) * 9 // 10, len(text) * 2 // len(parts))]), True
    return None, is_full


@lru_cache(maxsize=256)
def _as_markdown(status: str) -> str:
    """A tenant may word it. Our reader keeps most backslashes, so code is the last resort."""
    for written in (markdown_text([Paragraph(RichText.of([Span(status)]))]), status):
        if plain_text(read(written, markdown=True).blocks) == status:
            return written
    fence = backtick_fence(status, 1)
    return f"{fence} {status} {fence}"
