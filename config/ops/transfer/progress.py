import time
from collections.abc import Callable

Say = Callable[[str], None]

_EVERY_SECONDS = 2


class Progress:
    def __init__(self, say: Say, total: int, things: str) -> None:
        self._say, self._total, self._things = say, total, things
        self._done, self._said_at = 0, time.monotonic()

    def add(self, count: int = 1) -> None:
        self._done += count
        if self._done == self._total or time.monotonic() - self._said_at > _EVERY_SECONDS:
            self._say(f"  {self._done:,} of {self._total:,} {self._things}")
            self._said_at = time.monotonic()
