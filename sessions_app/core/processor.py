"""Sharing the processor.

All threads share one interpreter, and must win it back after each statement or read. When many want it, even
a little work is very slow. So while a much lighter owner is at work, one that has lately computed much starts
each piece of work only when the interpreter is free. It never gets less than a quiet owner may use. Busy
owners do not give way to each other, or all would wait and a busy process would get little done.
"""

import math
import sys
import threading
import time
from weakref import WeakValueDictionary

_QUIET_CORES, _OVER_SECONDS = 0.05, 2.0
_NEXT_TO_NOTHING_SECONDS, _NAP_SECONDS = 0.0005, 0.002
_MOST_OWNERS = 10_000
_MUCH_LIGHTER = 0.5
_AT_WORK_SECONDS = 0.15  # after an owner has begun or ended a piece of work, since the next is near
# How long a thread waits for one that is computing. The short wait helps a quiet owner beside a busy one, but
# every waiting thread wakes that often, which costs a busy process up to a third of its work.
_USUAL_SWITCH_SECONDS, _QUICK_SWITCH_SECONDS = sys.getswitchinterval(), 0.001


class RecentUse:
    """How much of the time each owner has lately used something, with the last seconds counting most.

    It takes no lock, since in a busy process threads would queue up for it. A race loses one small count."""

    def __init__(self) -> None:
        self._rates: dict[str, tuple[float, float]] = {}  # each with when it held

    def count(self, owner: str, seconds: float) -> None:
        if len(self._rates) > _MOST_OWNERS:
            self._rates = {}
        self._rates[owner] = self.of(owner) + min(seconds / _OVER_SECONDS, 1), time.monotonic()

    def of(self, owner: str) -> float:
        rate, at = self._rates.get(owner, (0, -math.inf))
        return rate * math.exp((at - time.monotonic()) / _OVER_SECONDS)


class Processor(RecentUse):
    def __init__(self) -> None:
        super().__init__()
        self._lines: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._thread = threading.local()
        self._at_work_until: dict[str, float] = {}
        self._switches_quickly_until = -math.inf

    def charge(self, owner: str) -> None:
        """Counts what this thread has computed since it was last charged."""
        before, self._thread.charged = getattr(self._thread, "charged", 0), time.thread_time()
        self.count(owner, self._thread.charged - before)
        self._at_work_until[owner] = time.monotonic() + _AT_WORK_SECONDS

    def wait_for_turn(self, owner: str) -> None:
        """Before a piece of work."""
        self.charge(owner)
        if must_give_way := self._must_give_way(owner):
            self._switches_quickly_until = time.monotonic() + _OVER_SECONDS
        is_quick = time.monotonic() < self._switches_quickly_until
        sys.setswitchinterval(_QUICK_SWITCH_SECONDS if is_quick else _USUAL_SWITCH_SECONDS)
        if not must_give_way:
            return
        # One by one, so that each one's work holds up the next.
        with self._lines.setdefault(owner, threading.Lock()):
            while self._must_give_way(owner) and not _is_free():
                time.sleep(_NAP_SECONDS)

    def _must_give_way(self, owner: str) -> bool:
        if (use := self.of(owner)) < _QUIET_CORES:
            return False
        now = time.monotonic()
        for other, until in self._at_work_until.copy().items():
            if until < now:
                self._at_work_until.pop(other, None)
            elif self.of(other) < use * _MUCH_LIGHTER:
                return True
        return False


def _is_free() -> bool:
    """Gives way to the other threads, and sees whether they compute. The process's load would not do: on a
    full machine it can have half a core, and still many threads waiting."""
    before = time.process_time() - time.thread_time()
    time.sleep(0)
    time.sleep(0)
    return time.process_time() - time.thread_time() - before < _NEXT_TO_NOTHING_SECONDS


processor = Processor()
