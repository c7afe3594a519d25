"""A PDF's text, and whether vendors would take the file itself. Runs in the decoder's process."""

import io
import time

from pypdf import PdfReader

from sessions_app.attachments.decoders.contents import Contents
from sessions_app.attachments.limits import MAX_PDF_PAGES_READ, MAX_PDF_PAGES_SENT, READING_SECONDS
from sessions_app.core.text import storable

_TOKENS_PER_PAGE = 2000  # vendors show the model each page's text and a picture of it


def read_pdf(content: bytes, max_chars: int) -> Contents:
    stop_at = time.monotonic() + READING_SECONDS / 2
    reader = PdfReader(io.BytesIO(content))
    page_count = len(reader.pages)
    texts: list[str] = []
    for page in reader.pages[:MAX_PDF_PAGES_READ]:
        if sum(map(len, texts)) > max_chars or time.monotonic() > stop_at:
            break
        texts.append(page.extract_text().strip())
    text = storable("\n\n".join(filter(None, texts)))
    can_be_sent = page_count <= MAX_PDF_PAGES_SENT and not reader.is_encrypted
    return Contents(
        "pdf",
        "application/pdf",
        text[:max_chars],
        is_cut=len(texts) < page_count or len(text) > max_chars,
        has_unread_parts=not all(texts),  # a page with no text is most likely a scan
        media_tokens=page_count * _TOKENS_PER_PAGE if can_be_sent else 0,
    )
