"""What a process must have only one of, or takes long to make."""

import threading
from collections.abc import Callable, Hashable
from functools import update_wrapper
from typing import Generic, TypeVar

Made = TypeVar("Made")


class MadeOnce(Generic[Made]):
    """A decorator. Under `functools.cache`, each of many threads that ask at once would make its own."""

    def __init__(self, make: Callable[..., Made]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._made: dict[tuple[Hashable, ...], Made] = {}
        update_wrapper(self, make)

    def __call__(self, *arguments: Hashable) -> Made:
        if arguments not in self._made:
            with self._lock:
                if arguments not in self._made:
                    self._made[arguments] = self._make(*arguments)
        return self._made[arguments]

    def forget(self) -> None:
        self._made.clear()
