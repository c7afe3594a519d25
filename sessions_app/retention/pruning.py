"""Deleting records that are kept for a bounded time."""

from collections.abc import Callable

from django.db.models import QuerySet

from sessions_app.scoping import all_tenants

_BATCH = 500  # so that SQLite's one writer is never held for long

EXPIRED_RECORDS: list[Callable[[], QuerySet]] = []  # each app adds its own at start-up


def prune() -> None:
    with all_tenants():
        for expired in EXPIRED_RECORDS:
            while batch := list(expired().values_list("pk", flat=True)[:_BATCH]):
                expired().filter(pk__in=batch).delete()
