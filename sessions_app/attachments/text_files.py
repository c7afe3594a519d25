"""Reading a text file in whatever encoding its editor chose. Pure."""

import re
import unicodedata

from charset_normalizer import from_bytes

from sessions_app.attachments.contents import Contents

# What editors save today. With every code page as a candidate, rare ones win on short files.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("gb18030", "cp950", "cp949", "cp932", "euc_jp"),  # the first four hold GBK, Big5, EUC-KR and Shift JIS
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8_r"),
]
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")  # not the bell, backspace or escape of a log


def read_text(content: bytes, max_chars: int) -> Contents | None:
    """None if it is not text."""
    match = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=32,
        chunk_size=4096,  # smaller samples miss the few accents of a long file
        preemptive_behaviour=False,  # a page that is saved again keeps its old `charset=`
    ).best()
    if match is None:
        return None
    whole = str(match)
    start = whole[: 3 * max_chars + 3]  # a line ending shrinks to a third at most
    if len(_CONTROL.findall(start)) > max(len(start) // 100, 1):
        return None
    text = unicodedata.normalize("NFC", _tidied(start))
    return Contents("text", "text/plain", text[:max_chars], len(start) < len(whole) or len(text) > max_chars)


def _tidied(text: str) -> str:
    text = text.replace("\x00", "").lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").lstrip("\n").rstrip()
