"""Which images and PDFs a request goes without. Pure."""

from collections import deque
from collections.abc import Iterable, Sequence

from sessions_app.attachments.limits import MAX_MEDIA_BYTES_PER_REQUEST, MAX_MEDIA_PER_REQUEST
from sessions_app.backends.base import BackendError, Failure, Media


def crowded_out(media_by_turn: Iterable[Sequence[Media]]) -> set[str]:
    """The ids of the oldest, once there is too much. Half goes at a time, and each cut depends only on
    the turns up to it, so the requests in between extend one another."""
    kept: deque[Media] = deque()
    gone: set[str] = set()
    for media in media_by_turn:
        kept.extend(media)
        if media and _exceed(kept, 1):
            while len(kept) > len(media) and _exceed(kept, 0.5):
                gone.add(kept.popleft().id)
    return gone


def may_be_about_media(error: BackendError) -> bool:
    """Servers refuse media in many words, and local ones do so with status 500."""
    return error.failure is Failure.BAD_REQUEST or (
        error.failure is Failure.UNAVAILABLE and error.blames_media
    )


def is_about_bytes(overflow: BackendError) -> bool:
    """A server or its proxy limits the size of a request, and a shorter history would hardly help."""
    return overflow.blames_media


def suspects(new: Sequence[Media], everything: Sequence[Media]) -> list[frozenset[str]]:
    """What to try going without after a refusal, the smallest loss first. A PDF still gives its text."""
    choices = ([one for one in new if one.kind == "pdf"], new, everything)
    return list(dict.fromkeys(frozenset(one.id for one in choice) for choice in choices if choice))


def _exceed(media: Sequence[Media], share: float) -> bool:
    size = sum(one.size for one in media)
    return size > MAX_MEDIA_BYTES_PER_REQUEST * share or len(media) > MAX_MEDIA_PER_REQUEST * share
