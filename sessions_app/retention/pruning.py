"""Deleting records that are kept for a bounded time."""

from collections.abc import Callable

from django.db.models import QuerySet

from sessions_app.models import Tenant
from sessions_app.models.base import TenantOwned
from sessions_app.scoping import all_tenants

_BATCH = 500  # so that SQLite's one writer is never held for long

EXPIRED_RECORDS: list[Callable[[], QuerySet]] = []  # each app adds its own at start-up


def prune() -> None:
    with all_tenants():
        for expired in EXPIRED_RECORDS:
            while batch := list(_without_imports(expired()).values_list("pk", flat=True)[:_BATCH]):
                expired().filter(pk__in=batch).delete()


def _without_imports(rows: QuerySet) -> QuerySet:
    """The rows that an import has yet to write may refer to those that it has written."""
    importing = list(Tenant.objects.filter(move=Tenant.Move.IMPORTING).values_list("pk", flat=True))
    return rows.exclude(tenant__in=importing) if importing and issubclass(rows.model, TenantOwned) else rows
