"""The process's one thread that sends on the channel layer, so that no caller waits for Redis.

What it sends are hints and previews. They may be lost; the database is the truth.
"""

import asyncio
import atexit
import contextlib
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

import uvloop
from channels.layers import get_channel_layer
from django.db import transaction
from django.dispatch import receiver

from sessions_app.core.signals import event_emitted, key_revoked
from sessions_app.models import ApiKey, Event, OperatorKey

logger = logging.getLogger(__name__)

Note = tuple[str, dict[str, Any]]  # a group and its message
Job = Callable[[], Iterable[Note]]

TICK_SECONDS = 0.05
_SEND_SECONDS = 2
_REST_SECONDS = 1  # after a failure, all is dropped for this long
_MAX_WAITING = 10_000


class Publisher:
    def __init__(self) -> None:
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)
        atexit.register(self.flush, 1)

    def _start_afresh(self) -> None:
        self._jobs: queue.Queue[Job | threading.Event] = queue.Queue(_MAX_WAITING)
        self._repeated: set[Job] = set()
        self._hinted: set[str] = set()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._failed_at = -math.inf

    def submit(self, job: Job | threading.Event) -> None:
        """Never blocks. Jobs run in order, and what they give is sent."""
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="publisher", daemon=True)
                self._thread.start()
        with contextlib.suppress(queue.Full):
            self._jobs.put_nowait(job)

    def hint(self, group: str) -> None:
        """Tell the group's listeners to look at the database."""
        self.submit(lambda: [(group, {"type": "hint"})])

    def hint_at_next_tick(self, group: str) -> None:
        """For a busy group: the hints of one tick are sent as one."""
        if group not in self._hinted:
            self._hinted.add(group)
            self.submit(tuple)  # wakes the thread

    def repeat(self, job: Job) -> None:
        """Run it at every tick until `stop_repeating`."""
        if job not in self._repeated:
            self._repeated.add(job)
            self.submit(tuple)

    def stop_repeating(self, job: Job) -> None:
        self._repeated.discard(job)

    def flush(self, timeout: float) -> None:
        if self._thread:
            self._submit_hints()
            self.submit(reached := threading.Event())
            reached.wait(timeout)

    def _work(self) -> None:
        loop = uvloop.new_event_loop()  # the layer keeps one connection for each loop
        next_tick = 0.0
        while True:
            with contextlib.suppress(queue.Empty):
                is_ticking = self._repeated or self._hinted
                job = self._jobs.get(timeout=max(next_tick - time.monotonic(), 0) if is_ticking else None)
                if isinstance(job, threading.Event):
                    job.set()
                else:
                    self._run(job, loop)
            if time.monotonic() >= next_tick:
                for job in self._repeated.copy():
                    self._run(job, loop)
                self._submit_hints()
                next_tick = time.monotonic() + TICK_SECONDS

    def _submit_hints(self) -> None:
        for group in self._hinted.copy():
            self._hinted.discard(group)
            self.hint(group)

    def _run(self, job: Job, loop: asyncio.AbstractEventLoop) -> None:
        if time.monotonic() - self._failed_at < _REST_SECONDS:
            return
        try:
            for group, message in job():
                loop.run_until_complete(_send(group, message))
        except Exception as error:
            logger.warning("Could not publish on the channel layer (%s).", type(error).__name__)
            self._failed_at = time.monotonic()


async def _send(group: str, message: dict[str, Any]) -> None:
    message = {**message, "group": group}
    async with asyncio.timeout(_SEND_SECONDS):
        try:
            await get_channel_layer().group_send(group, message)
        except Exception:  # a connection that Redis has closed fails once, and is then replaced
            await get_channel_layer().group_send(group, message)


publisher = Publisher()


def hint_after_commit(group: str) -> None:
    transaction.on_commit(lambda: publisher.hint(group))


def events_group(tenant_id: str) -> str:
    return f"events.{tenant_id}"


@receiver(event_emitted)
def _event_emitted(event: Event, **signal: Any) -> None:
    transaction.on_commit(lambda: publisher.hint_at_next_tick(events_group(event.tenant_id)))


@receiver(key_revoked)
def _key_revoked(key: ApiKey | OperatorKey, **signal: Any) -> None:
    hint_after_commit(key.pk)
