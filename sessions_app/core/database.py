import random
import time
import zlib
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from django.db import OperationalError, connection

Given = ParamSpec("Given")
Result = TypeVar("Result")

_DEADLOCK = "40P01"
_MORE_TRIES = 5
_PAUSE_SECONDS = 0.2  # at most, for each further try, so that the same two do not meet again
_LONGEST_OUTAGE_SECONDS, _ASK_AGAIN_SECONDS = 60, 1


def release_connection() -> None:
    """Before anything slow, since a few connections must serve hundreds of threads."""
    if not connection.in_atomic_block:
        connection.close()


def one_at_a_time(name: str) -> None:
    """Until the transaction ends, others that give this name wait. On SQLite all transactions do."""
    assert connection.in_atomic_block
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(name.encode(errors="replace"))])


def again_after_deadlock(work: Callable[Given, Result]) -> Callable[Given, Result]:
    """For a transaction that learns which other chats it needs only once it holds one. PostgreSQL undoes one
    of two that wait for each other. Inside another transaction it runs once, since that keeps its locks."""

    @wraps(work)
    def run(*args: Given.args, **kwargs: Given.kwargs) -> Result:
        for tries in range(0 if connection.in_atomic_block else _MORE_TRIES):
            try:
                return work(*args, **kwargs)
            except OperationalError as error:
                if getattr(error.__cause__, "sqlstate", None) != _DEADLOCK:
                    raise
            time.sleep(random.random() * tries * _PAUSE_SECONDS)
        return work(*args, **kwargs)

    return run


def outlasting_outage(work: Callable[Given, Result]) -> Callable[Given, Result]:
    """For storing what a call has done in the world. If that is lost with the database, the call is made
    again. `work` must bear being repeated. Inside a transaction it runs once, since that is lost anyway."""

    @wraps(work)
    def run(*args: Given.args, **kwargs: Given.kwargs) -> Result:
        give_up_at = time.monotonic() + (0 if connection.in_atomic_block else _LONGEST_OUTAGE_SECONDS)
        while True:
            try:
                return work(*args, **kwargs)
            except OperationalError:
                if time.monotonic() >= give_up_at:
                    raise
            release_connection()
            time.sleep(_ASK_AGAIN_SECONDS)

    return run
