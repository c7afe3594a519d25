"""Reading a text file in whatever encoding its editor chose. Runs in the decoder's process."""

import io
import re
import unicodedata

import chardet

from sessions_app.attachments.decoders.contents import Contents

_MOST_BYTES_JUDGED = 1_000_000
# Control characters of logs and DOS files, which would make the detector take the file for binary.
_CONTROL = re.compile(rb"[\x07\x08\x1a]|\x1b(?=[\[\]])")


def read_text(content: bytes, max_chars: int) -> Contents | None:
    """None if it is not text."""
    # Detect from the non-ASCII lines only, since many ASCII lines would outweigh a few others. Lines with
    # zero bytes are kept too, as a sign of UTF-16.
    telling = (line for line in io.BytesIO(content) if not line.isascii() or line.count(0) > 1)
    encoding = chardet.detect(
        _CONTROL.sub(b" ", b"".join(telling) or content),
        max_bytes=_MOST_BYTES_JUDGED,
        encoding_era=chardet.EncodingEra.MODERN_WEB,  # code pages that nobody uses would win on short files
        prefer_superset=True,
    )["encoding"]
    if encoding is None:
        return None
    text = unicodedata.normalize("NFC", _tidied(content.decode(encoding, "replace")))
    return Contents("text", "text/plain", text[:max_chars], is_cut=len(text) > max_chars)


def _tidied(text: str) -> str:
    text = text.replace("\x00", "").lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").lstrip("\n").rstrip()
