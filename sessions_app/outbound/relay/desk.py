"""Where frames wait for the thread that holds their socket."""

import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from django.conf import settings

from sessions_app.core.once import MadeOnce
from sessions_app.outbound.relay import calls
from sessions_app.outbound.relay.calls import Answer, Call, Fate, LocalCall

_DOUBT_LASTS_SECONDS = 3600

_desks: dict[str, "Desk"] = {}
_lock = threading.Lock()


def is_held(address: str) -> bool:
    """Whether a frame could reach that socket from here."""
    return address in _desks or bool(settings.REDIS_URL and _through_redis().holder_of(address))


def ask(address: str, key: str, frame: str) -> Answer:
    """Send the frame and wait for its receipt. It returns at once if nobody holds the socket."""
    if _hand_over(address, call := LocalCall(key, frame)):
        return call.wait()
    return _through_redis().ask(address, key, frame) if settings.REDIS_URL else Answer(Fate.NO_HOLDER)


def _hand_over(address: str, call: Call) -> bool:
    with _lock:
        if desk := _desks.get(address):
            desk.put(call)
    return desk is not None


def _through_redis() -> ModuleType:
    """Imported when needed, since Redis's client takes 8 MB."""
    from sessions_app.outbound.relay import through_redis

    return through_redis


@MadeOnce
def _inbox() -> Any:
    return _through_redis().Inbox(lambda: list(_desks), _hand_over)


class Desk:
    """Only the holder's thread uses it, apart from `put`. A receipt names its frame only by a key, so frames
    with the same key leave one at a time."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._waiting: deque[Call] = deque()
        self._written: dict[str, tuple[Call, float]] = {}  # by key, with the time its receipt is overdue
        self.bell, self._ringer = socket.socketpair()  # the first can be read when a frame has come
        self.bell.setblocking(False)
        self._ringer.setblocking(False)

    def open(self) -> None:
        with _lock:
            _desks[self._address] = self
        if settings.REDIS_URL:
            _inbox().announce(self._address)

    def put(self, call: Call) -> None:
        self._waiting.append(call)
        with suppress(BlockingIOError):
            self._ringer.send(b".")

    def write_waiting(self, write: Callable[[str], None]) -> None:
        with suppress(BlockingIOError):
            self.bell.recv(4096)
        now = time.monotonic()
        self._written = {
            key: one for key, one in self._written.items() if now < one[1] + _DOUBT_LASTS_SECONDS
        }
        for _ in range(len(self._waiting)):
            call = self._waiting.popleft()
            if earlier := self._written.get(call.key):
                if now < earlier[1]:
                    self._waiting.append(call)
                else:  # the earlier one's receipt might yet come, and pass for this one's
                    call.answer(Answer(Fate.KEY_IN_DOUBT))
            elif (frame := call.take()) is not None:
                self._written[call.key] = call, time.monotonic() + calls.RECEIPT_SECONDS
                write(frame)

    def settle(self, key: str, receipt: str) -> None:
        if written := self._written.pop(key, None):
            written[0].answer(Answer(Fate.ANSWERED, receipt))

    @property
    def expects_receipts(self) -> bool:
        return any(time.monotonic() < overdue_at for _, overdue_at in self._written.values())

    def turn_away(self) -> None:
        """Take no more frames, and give back those that have not left."""
        with _lock:
            if is_ours := _desks.get(self._address) is self:
                del _desks[self._address]
        if is_ours and settings.REDIS_URL:
            _inbox().retract(self._address)
        while self._waiting:
            self._waiting.popleft().answer(Answer(Fate.NO_HOLDER))

    def close(self) -> None:
        self.turn_away()
        for call, _ in self._written.values():
            call.answer(Answer(Fate.UNKNOWN))
        self.bell.close()
        self._ringer.close()
