"""Threads and database connections in shares.

Work on a connection is nearly all of our computing, so its gate is also where tenants share the processor.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from django.db import connections

from sessions_app.core.processor import processor
from sessions_app.core.shares import Shares, current_owner, on_behalf_of

_is_urgent: ContextVar[bool] = ContextVar("is_urgent", default=False)


@contextmanager
def ahead_of_other_work() -> Iterator[None]:
    """For a short write that must not wait behind its owner's backlog. It has one connection more for it."""
    token = _is_urgent.set(True)
    try:
        yield
    finally:
        _is_urgent.reset(token)


class _Gate:
    def __init__(self, connections: int) -> None:
        self.usual, self.urgent = threading.Semaphore(connections), threading.Semaphore(1)


class Passage:
    """One thread's way through its owner's gate. The database back end enters it for each connection."""

    def __init__(self, owner: str, gate: _Gate, common: threading.Semaphore | None) -> None:
        self._owner, self._gate, self._taken, self._common = owner, gate, gate.usual, common

    def enter(self) -> None:
        self._taken = self._gate.urgent if _is_urgent.get() else self._gate.usual
        self._taken.acquire()
        if self._taken is self._gate.usual:
            processor.wait_for_turn(self._owner)
        if self._common:
            self._common.acquire()

    def leave(self) -> None:
        processor.charge(self._owner)
        if self._common:
            self._common.release()
        self._taken.release()


class ConnectionGates:
    """Lets each owner's threads have only so many database connections open between them."""

    def __init__(self, for_each: int, for_all: int | None = None) -> None:
        self._for_each, self._common = for_each, threading.Semaphore(for_all) if for_all else None
        self._gates: WeakValueDictionary[str, _Gate] = WeakValueDictionary()
        self._lock = threading.Lock()

    @contextmanager
    def behind(self, owner: str) -> Iterator[None]:
        """The connection is closed at the end of the block."""
        with self._lock:
            if (gate := self._gates.get(owner)) is None:
                gate = self._gates[owner] = _Gate(self._for_each)
        passage = Passage(owner, gate, self._common)
        with on_behalf_of(owner), connections["default"].behind(passage):  # type: ignore[attr-defined]
            yield


class Lane(Executor):
    """Threads in shares. Work belongs to the `current_owner()` of whoever submits it."""

    def __init__(self, name: str, common: int, reserve: int, connections_for_each: int = 2) -> None:
        self._threads, self._shares = ThreadPoolExecutor(common + reserve, name), Shares(common, reserve)
        self._gates = ConnectionGates(connections_for_each)

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        owner = current_owner()
        future: Future[Any] = Future()

        def run() -> None:
            try:
                if future.set_running_or_notify_cancel():
                    with self._gates.behind(owner):
                        result = work(*args, **kwargs)
                    future.set_result(result)
            except BaseException as error:
                future.set_exception(error)
            finally:
                processor.charge(owner)
                self._shares.give_back(owner)

        self._shares.take_later(owner, lambda: self._threads.submit(run))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """What has not started never will."""
        self._shares.close()
        self._threads.shutdown(wait)
