"""The services' errors and explanations in the staff's language.

The services word them in English, since the API, the log and the database get them too. So they are
translated when a page shows them, by finding the catalogue's sentence that they were made from.
"""

import re
from functools import cache

from django.utils.translation import get_language, trans_real

CONTEXT = "service"

_LONGEST = 600  # a longer one is a server's, and slow to match
_MOST_SENTENCES = 3  # in one entry of the catalogue
_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_A_SERVERS = re.compile(r"HTTP \d+: ")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?]) ")


def worded(text: object) -> str:
    """Only for our own sentences, never a user's. What is not known, such as a server's error, is kept."""
    english = str(text or "")
    if not 0 < len(english) <= _LONGEST or not (patterns := _patterns(get_language())):
        return english
    left, done = _BETWEEN_SENTENCES.split(english), []
    while left:
        if _A_SERVERS.match(left[0]):
            done.append(left.pop(0))
            continue
        for count in range(1, min(len(left), _MOST_SENTENCES) + 1):
            if translated := _translated(" ".join(left[:count]), patterns):
                break
        else:
            subject, colon, rest = left[0].partition(": ")
            count, translated = 1, subject + colon + worded(rest)
        done.append(translated)
        del left[:count]
    return " ".join(done).replace("。 ", "。")


def _translated(english: str, patterns: list[tuple[str, re.Pattern[str], str]]) -> str:
    for clue, pattern, translation in patterns:
        if clue in english and (found := pattern.fullmatch(english)):
            return _PLACEHOLDER.sub(lambda one: worded(found[one[1]]), translation)
    return ""


@cache
def _patterns(language: str) -> list[tuple[str, re.Pattern[str], str]]:
    """Each with its longest fixed part. The most exact come first."""
    found = []
    for key, translation in trans_real.translation(language)._catalog.items():  # type: ignore[attr-defined]
        if isinstance(key, str) and key.startswith(prefix := f"{CONTEXT}\x04"):
            parts = _PLACEHOLDER.split(key.removeprefix(prefix))
            pattern = "".join(f"(?P<{one}>.*?)" if n % 2 else re.escape(one) for n, one in enumerate(parts))
            found.append((parts[::2], re.compile(pattern), translation))
    found.sort(key=lambda one: -len("".join(one[0])))
    return [(max(fixed, key=len), pattern, translation) for fixed, pattern, translation in found]
