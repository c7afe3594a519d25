"""Finding sessions by what was said in them."""

from django.core.exceptions import ValidationError
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from sessions_app.conversations.search.sql import MESSAGES, TITLES, HasWord, sessions_with
from sessions_app.conversations.search.terms import Word, words_in
from sessions_app.core.text import storable
from sessions_app.models import Message, Session

# A word in this many rows counts as common. Scanning sessions in order then fills a page faster than the
# index.
COMMON_FROM = 5000
MOST_WORDS = 10  # each common one is looked for in every session that is read
_FEW_SESSIONS = 500  # checking this few directly is faster than another index look-up
_MOST_LOOKUPS = 8


def sessions_saying(sessions: QuerySet[Session], words: str) -> QuerySet[Session]:
    """The sessions that have every word in their title or their own messages. Queries the index
    immediately."""
    wanted = words_in(storable(words))
    if len(wanted) > MOST_WORDS:
        raise ValidationError({"q": f"A search may have up to {MOST_WORDS} words."})
    # Few sessions have all of several words, so a scan would take longer and the index is preferred.
    limit = COMMON_FROM if len(wanted) == 1 else 4 * COMMON_FROM
    candidates: set[str] | None = None
    unchecked = []
    for index, word in enumerate(wanted):
        is_narrow = candidates is not None and len(candidates) < _FEW_SESSIONS
        found = None if is_narrow or index >= _MOST_LOOKUPS else _sessions_if_rare(word, limit)
        if found is None:
            unchecked.append(word)
        else:
            candidates = found if candidates is None else candidates & found
    if candidates is not None:
        sessions = sessions.filter(pk__in=candidates)
    for word in unchecked:
        said = Message.objects.filter(HasWord(MESSAGES, word), session=OuterRef("pk"))
        # Not EXISTS, which PostgreSQL may answer by first collecting every message that has the word.
        is_said = IsNull(Subquery(said.order_by("number").values("number")[:1]), False)
        sessions = sessions.filter(Q(HasWord(TITLES, word)) | Q(is_said))
    return sessions


def _sessions_if_rare(word: Word, limit: int) -> set[str] | None:
    found: list[str] = []
    for source in (TITLES, MESSAGES):
        found += sessions_with(source, word, limit - len(found))
        if len(found) == limit:
            return None
    return set(found)
