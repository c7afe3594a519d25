"""The tasks that write to an open socket. They run on the event loop, and use a thread only for queries."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from django.utils import timezone
from rest_framework.utils.encoders import JSONEncoder

from sessions_app.api.common.frames import Frame, error_frame, frame_of
from sessions_app.api.socket_access import Identity, Principal, principal_of
from sessions_app.core.errors import Problem
from sessions_app.events.cursor import EventCursor
from sessions_app.events.live.deltas import LOOK_ANYWAY_SECONDS, Watch, watching
from sessions_app.events.live.listening import listening, off_loop, wait_for_hint
from sessions_app.events.live.publisher import events_group

STALL_SECONDS = 10.0

CHECK_SECONDS = 10.0  # hints can be lost, and a suspension sends none
MAX_EVENTS_BEHIND = 10_000
_GATHER_SECONDS = 0.05  # so that a burst of events takes one read
# Of a tenant's sockets, so many at once hold a page of events and take up the event loop with it.
_SENDING_FOR_EACH_TENANT = 8
# While more are waiting, they rest between pages, so that reading for all of them takes this much of a core.
_CORES_FOR_A_CROWD, _LONGEST_REST = 0.1, 5
_senders: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()


class TooSlow(Problem):
    def __init__(self) -> None:
        super().__init__(408, "too_slow", "The reader is too far behind. Connect again with `after`.")


class Wire:
    """Writes frames to a socket. Nothing is queued: writers wait for a lock, for at most `STALL_SECONDS`."""

    def __init__(self, send_text: Callable[[str], Awaitable[None]]) -> None:
        self._send_text = send_text
        self._lock = asyncio.Lock()

    async def send(self, kind: str, **fields: Any) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS), self._lock:
                await self._send_text(json.dumps({"type": kind, **fields}, cls=JSONEncoder))
        except TimeoutError:
            raise TooSlow from None
        except RuntimeError:  # the server has closed it, as after an unanswered ping
            raise ConnectionError from None

    async def send_problem(self, problem: Problem, ref: str | None = None) -> None:
        await self.send_frame(error_frame(problem), ref)

    async def send_frame(self, frame: Frame, ref: str | None) -> None:
        kind, fields = frame
        await self.send(kind, ref=ref, **fields)


async def watch_access(identity: Identity, at_first: Principal) -> None:
    """Raises once the caller's key or ticket is no longer valid, or has lost a scope that it opened with."""
    hint, principal = asyncio.Event(), at_first
    with listening(identity.id, lambda _: hint.set()):
        while True:
            left = (
                (principal.expires_at - timezone.now()).total_seconds() if principal.expires_at else math.inf
            )
            await wait_for_hint(hint, min(left, CHECK_SECONDS))
            principal = await off_loop(lambda: principal_of(identity))
            for scope in at_first.scopes:
                principal.require(scope)


async def send_events(wire: Wire, cursor: EventCursor) -> None:
    hint, least_behind = asyncio.Event(), math.inf
    senders = _senders.setdefault(cursor.tenant_id, asyncio.Semaphore(_SENDING_FOR_EACH_TENANT))
    with listening(events_group(cursor.tenant_id), lambda _: hint.set()):
        while True:
            async with senders:
                events, seconds = await off_loop(partial(_timed, cursor.read))
                await _send_page(wire, cursor, events, least_behind)
                events.clear()  # or each waiting socket would keep its last page
                least_behind = min(least_behind, cursor.behind)
                if senders.locked():
                    await asyncio.sleep(
                        min(seconds * _SENDING_FOR_EACH_TENANT / _CORES_FOR_A_CROWD, _LONGEST_REST)
                    )
            if not cursor.behind:
                await asyncio.sleep(_GATHER_SECONDS)
                await wait_for_hint(hint, CHECK_SECONDS)


def _timed(read: Callable[[], list[dict[str, Any]]]) -> tuple[list[dict[str, Any]], float]:
    began_at = time.thread_time()
    return read(), time.thread_time() - began_at


async def _send_page(
    wire: Wire, cursor: EventCursor, events: list[dict[str, Any]], least_behind: float
) -> None:
    # A client that resumes may start far behind, so it is too slow only if it falls further behind.
    if cursor.behind - least_behind > MAX_EVENTS_BEHIND:
        raise TooSlow
    for event in events:
        await wire.send("event", event=event)
        await asyncio.sleep(0)  # a send that need not wait would not let other requests in


async def send_deltas(wire: Wire, ref: str | None, session_id: str) -> None:
    async with watching(session_id) as watch:
        while True:
            await _forward_deltas(wire, ref, session_id, watch, timeout=3600)


async def send_answer(
    wire: Wire, ref: str | None, session_id: str, turn_id: str, look: Callable[[], list[Frame]]
) -> None:
    """`look` gives what is new in the database, which ends with the reply once the turn has ended."""
    async with watching(session_id, turn_id) as watch:
        while True:
            await _forward_deltas(wire, ref, session_id, watch, timeout=LOOK_ANYWAY_SECONDS)
            for frame in await off_loop(look) if watch.may_have_ended() else ():
                await wire.send_frame(frame, ref)
                if frame[0] == "reply":
                    return


async def _forward_deltas(wire: Wire, ref: str | None, session_id: str, watch: Watch, timeout: float) -> None:
    for news in await watch.read(timeout):
        await wire.send_frame(frame_of(news, session_id), ref)
