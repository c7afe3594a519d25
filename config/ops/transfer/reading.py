"""A tenant's rows, straight from a database's driver: building models would take ten times as long."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction

from config.ops.data.copying import in_batches
from config.ops.transfer.catalogue import STAYING_KEYS, Batch, Table, carried_fields, has_integer_ids
from config.ops.transfer.values import AS_TEXT, kind_of
from sessions_app.models import NamedModel, Tenant


class Source:
    def __init__(self, database: Any, tenant_id: str) -> None:
        self._database, self._tenant_id = database, tenant_id
        self._is_sqlite = isinstance(database, sqlite3.Connection)

    def count(self, table: Table) -> int:
        return int(
            self._database.execute(f"SELECT count(*) {self._from(table)}", [self._tenant_id]).fetchone()[0]
        )

    def batches(self, table: Table) -> Iterator[Batch]:
        """Secrets are still encrypted."""
        fields = carried_fields(table)
        columns = ", ".join(_selected(table, field) for field in fields)
        order = " ORDER BY 1" if has_integer_ids(table) else ""  # their new ids must keep it
        # A named cursor leaves the rows on PostgreSQL's server until they are read.
        with closing(self._database.cursor() if self._is_sqlite else self._database.cursor("export")) as rows:
            rows.execute(f"SELECT {columns} {self._from(table)}{order}", [self._tenant_id])
            for batch in in_batches(rows):
                by_column = zip(fields, zip(*batch, strict=True), strict=True)
                yield {field.column: _plain(field, values) for field, values in by_column}

    def _from(self, table: Table) -> str:
        owner = "id" if table is Tenant else "tenant_id"
        own = " AND lent_from_id IS NULL" if table is NamedModel else ""  # a loan has the operator's key
        return f'FROM "{table._meta.db_table}" WHERE {owner} = {"?" if self._is_sqlite else "%s"}{own}'


def _selected(table: Table, field: Any) -> str:
    if (table, field.column) in STAYING_KEYS:
        return "NULL"
    return f'CAST("{field.column}" AS text)' if kind_of(field) in AS_TEXT else f'"{field.column}"'


def _plain(field: Any, values: tuple[Any, ...]) -> list[Any]:
    if kind_of(field) != "DurationField":
        return list(values)
    return [one // timedelta(microseconds=1) if isinstance(one, timedelta) else one for one in values]


@contextmanager
def snapshot(tenant_id: str) -> Iterator[Source]:
    """Inside, every query sees the database as it was at one moment. No writer waits for it."""
    connection.ensure_connection()
    database = connection.connection
    with connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            database.execute("BEGIN")  # Django's transactions take the one write lock
            try:
                yield Source(database, tenant_id)
            finally:
                database.rollback()
            return
        with transaction.atomic():
            database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            database.execute("SET LOCAL idle_in_transaction_session_timeout = 0")  # the disk may be slow
            database.execute("SET LOCAL statement_timeout = 0")
            yield Source(database, tenant_id)
