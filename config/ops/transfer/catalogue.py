"""Which tables and columns travel with a tenant. Every `TenantOwned` table does, unless it is named here."""

from functools import cache
from graphlib import TopologicalSorter
from typing import Any

from django.db.models import AutoField, Model

from channels_app.models import HeldPayload
from config.ops.data.tables import fields_of, known_migrations, stored_models
from sessions_app.models import Agent, Erasure, Event, MemoryVersion, NamedModel, Session, Tenant
from sessions_app.models.base import TenantOwned

Table = type[Model]
Batch = dict[str, list[Any]]  # some rows of one table, by column

OUR_APPS = ("sessions_app", "channels_app", "cron_app")
STAYING_TABLES = {
    "sessions_app.Membership": "The same username may be another person's in the other install.",
    "sessions_app.Invitation": "Its link leads to this install.",
    HeldPayload._meta.label: "It follows in the move's second file.",
}
# Keys to rows that are not the tenant's. They arrive empty.
STAYING_KEYS = {(Agent, "created_by_id"), (NamedModel, "lent_from_id")}
# Integer ids outside foreign keys, and the table whose rows they name. Those rows get new ids.
INTEGER_IDS: dict[tuple[Table, str], Table] = {
    (Session, "memory_ids"): MemoryVersion,
    (Erasure, "last_event"): Event,
}


def is_secret(column: str) -> bool:
    return column.startswith("encrypted_")


def has_integer_ids(table: Table) -> bool:
    return isinstance(table._meta.pk, AutoField)


def carried_fields(table: Table) -> list[Any]:
    """The primary key comes first. The file does not say whose a row is: all are its tenant's."""
    return [field for field in fields_of(table) if field.name != "tenant"]


@cache
def carried_tables() -> list[Table]:
    """The tenant's own first, and each after those it refers to, except by an optional key in a cycle."""
    owned = [one for one in stored_models() if issubclass(one, TenantOwned)]
    needs: dict[Table, set[Table]] = {one: set() for one in owned if one._meta.label not in STAYING_TABLES}
    keys = [(one, field) for one in needs for field in fields_of(one) if field.related_model in needs]
    for table, key in sorted(keys, key=lambda pair: pair[1].null):
        if not (key.null and _leads_to(needs, key.related_model, table)):
            needs[table].add(key.related_model)
    in_order = {one: sorted(others, key=lambda other: other._meta.label) for one, others in needs.items()}
    return [Tenant, *TopologicalSorter(in_order).static_order()]


def _leads_to(needs: dict[Table, set[Table]], start: Table, end: Table) -> bool:
    return start is end or any(_leads_to(needs, one, end) for one in needs[start])


@cache
def our_migrations() -> set[tuple[str, str]]:
    return {(app, name) for app, name in known_migrations() if app in OUR_APPS}
