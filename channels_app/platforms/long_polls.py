"""Waiting for a long poll, for `Adapter.listen`."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TypeVar

Result = TypeVar("Result")
_CHECK_STOP_SECONDS = 0.1


def unless_stopped(fetch: Callable[[], Result], stopped: threading.Event) -> Result | None:
    """Call `fetch`, or return None once `stopped` is set. The request cannot be interrupted, so it is
    abandoned, and the platform sends its messages again later."""
    answer: Future[Result] = Future()

    def run() -> None:
        try:
            answer.set_result(fetch())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="long poll", daemon=True).start()
    while not (answer.done() or stopped.is_set()):
        wait([answer], _CHECK_STOP_SECONDS)
    return None if stopped.is_set() else answer.result()
