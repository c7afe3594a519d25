"""Encrypting every stored secret again, under the current SECRET_KEY."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from config.ops.data.tables import secret_columns
from sessions_app.core.encryption import UnreadableSecret, under_current_key
from sessions_app.scoping import all_tenants

_BATCH_ROWS = 100


@dataclass
class Tally:
    column: str
    current: int = 0
    stale: int = 0  # found under a fallback key
    unreadable: list[str] = field(default_factory=list)  # the rows' ids


def rotate() -> list[Tally]:
    """One pass. A server that read a row before the pass may still write the old encrypted value back."""
    with all_tenants():
        return [_rotate_column(model._base_manager.all(), column) for model, column in secret_columns()]


def _rotate_column(rows: QuerySet[Any], column: str) -> Tally:
    tally = Tally(f"{rows.model._meta.db_table}.{column}")
    for batch in _batches(rows, column):
        changes = []
        for pk, token in batch:
            try:
                renewed = under_current_key(token)
            except UnreadableSecret:
                tally.unreadable.append(str(pk))
                continue
            if renewed == token:
                tally.current += 1
            else:
                changes.append((pk, token, renewed))
        if changes:
            _write(rows, column, changes)
            tally.stale += len(changes)
    return tally


def _batches(rows: QuerySet[Any], column: str) -> Iterator[list[tuple[Any, str]]]:
    rest = filled = rows.exclude(**{column: ""}).order_by("pk").values_list("pk", column)
    while batch := list(rest[:_BATCH_ROWS]):
        yield batch
        rest = filled.filter(pk__gt=batch[-1][0])


def _write(rows: QuerySet[Any], column: str, changes: list[tuple[Any, str, str]]) -> None:
    # On PostgreSQL, commit each row by itself, which cannot deadlock with a server. On SQLite, which has one
    # lock and slow commits, commit the whole batch.
    with transaction.atomic() if connection.vendor == "sqlite" else nullcontext():
        for pk, token, renewed in changes:
            rows.filter(pk=pk, **{column: token}).update(**{column: renewed})  # a newer value wins
