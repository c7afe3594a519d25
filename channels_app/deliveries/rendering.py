"""Holding the rendering of long texts, which can take seconds, to their tenant's share of the processor."""

from contextlib import AbstractContextManager, nullcontext

from django.db import connection

from sessions_app.core.database import release_connection
from sessions_app.outbound.effort import computing_for_long

_LONG_CHARACTERS = 10_000


def turn_to_render(text: str) -> AbstractContextManager[None]:
    """It cannot wait inside a transaction, which holds locks."""
    if len(text) < _LONG_CHARACTERS or connection.in_atomic_block:
        return nullcontext()
    release_connection()
    return computing_for_long()
