"""Publishing a turn's text. The publisher reads it from the draft, so the turn does nothing per token."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

from django.core.cache import cache

from sessions_app.core.text import storable
from sessions_app.events.live.deltas import Delta, delta_group, mark_key
from sessions_app.events.live.publisher import Note, publisher

_ATTEMPTS_PER_CLAIM = 1000  # keeps the numbers of a worker that takes over apart from the first one's


@dataclass
class _Text:
    read: Callable[[], str]
    attempt: int = 0
    sent: str = ""
    mark: str | None = None  # the watchers' mark when it was last sent


class Feed:
    """One claim of one turn."""

    def __init__(self, session_id: str, turn_id: str, earlier_claims: int) -> None:
        self.session_id, self._turn_id = session_id, turn_id
        self._attempts = itertools.count(earlier_claims * _ATTEMPTS_PER_CLAIM + 1)
        self._step = 0
        self._text: _Text | None = None
        self._finished: dict[int, _Text] = {}  # by step; they are part of the answer too

    @contextlib.contextmanager
    def during_call(self, step: int) -> Iterator[None]:
        self._step = step
        _open_feeds.add(self)
        publisher.repeat(_tick)
        try:
            yield
        finally:
            _open_feeds.discard(self)
            self._text = None

    def follow(self, read: Callable[[], str]) -> None:
        """A new attempt has begun."""
        self._text = _Text(read)

    def finish(self, whole: str) -> None:
        text, step = self._text or _Text(str), self._step
        text.read = lambda: whole
        self._finished[step] = text
        publisher.submit(lambda: self.news(cache.get(mark_key(self.session_id))))

    def news(self, mark: str | None) -> Iterator[Note]:
        step, text = self._step, self._text
        for number, one in (self._finished | ({step: text} if text else {})).items() if mark else ():
            yield from self._notes(one, number, mark)

    def _notes(self, text: _Text, step: int, mark: str | None) -> Iterator[Note]:
        now = storable(text.read())
        if now and (not text.attempt or not now.startswith(text.sent)):
            text.attempt, text.sent = next(self._attempts), ""
        offset = len(text.sent) if mark == text.mark else 0
        if now[offset:]:
            text.sent, text.mark = now, mark
            delta = Delta(self._turn_id, step, text.attempt, offset, now[offset:])
            yield delta_group(self.session_id), {"type": "delta", "delta": asdict(delta)}


_open_feeds: set[Feed] = set()


def _tick() -> Iterator[Note]:
    """One look at the cache for all the process's turns, which is all that unwatched ones cost."""
    if not (feeds := _open_feeds.copy()):
        publisher.stop_repeating(_tick)
        if _open_feeds:  # one was opened meanwhile
            publisher.repeat(_tick)
        return
    marks = cache.get_many([mark_key(feed.session_id) for feed in feeds])
    for feed in feeds:
        if mark := marks.get(mark_key(feed.session_id)):
            yield from feed.news(mark)
