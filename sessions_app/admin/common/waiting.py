"""Waiting a moment for a worker, so that a button's message can say how its work ended."""

import time
from collections.abc import Callable

from django.http import HttpRequest

from sessions_app.core.database import release_connection

_WAIT_SECONDS = 3


def wait_briefly(request: HttpRequest, is_done: Callable[[], bool]) -> None:
    """Not for an action on a list's rows, since there may be many."""
    if "_selected_action" in request.POST:
        return
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while not is_done() and time.monotonic() < give_up_at:
        release_connection()
        time.sleep(0.1)
