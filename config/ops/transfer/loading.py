"""Writing a file's rows into this install's tables, in the file's order.

Text ids stay as they are. Integer ids would collide with other tenants', so they are given anew, in the same
order. Two kinds of value are written later: a key to a table that is not complete yet, and a due time, which
would set a worker going on half a tenant. Both, and the new ids, wait in a temporary database on disk.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from django.core.management import CommandError
from django.db import DataError, IntegrityError, connection

from config.ops.transfer.catalogue import (
    INTEGER_IDS,
    STAYING_KEYS,
    Batch,
    Table,
    carried_fields,
    carried_tables,
    has_integer_ids,
)
from config.ops.transfer.guards import BEFORE_WRITING, owners_of
from config.ops.transfer.unfinished import UnfinishedTenant
from config.ops.transfer.values import for_database

_ROWS_AT_ONCE = 500
_LAST = "due_at"  # written by the transaction that completes the import


def checked(table: Table, columns: Any) -> Batch:
    """A record's columns, as this database takes them."""
    fields, name = carried_fields(table), table._meta.db_table
    if not isinstance(columns, dict) or columns.keys() != {field.column for field in fields}:
        raise CommandError(f"The file has other columns for {name} than this version.")
    batch, size = {}, len(columns[fields[0].column])
    for field in fields:
        values = [None] * size if (table, field.column) in STAYING_KEYS else columns[field.column]
        try:
            if not isinstance(values, list) or len(values) != size:
                raise ValueError
            batch[field.column] = for_database(field, values)
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            raise CommandError(f"The file has a value that does not fit {name}.{field.column}.") from None
    return batch


class Loader:
    def __init__(self, tenant: UnfinishedTenant, scratch: sqlite3.Connection) -> None:
        self._tenant, self._scratch = tenant, scratch
        self._begun: list[Table] = []
        self._postponed: dict[tuple[Table, Any], int] = {}  # the number of each column in the scratch table
        keys = (field for table in carried_tables() for field in carried_fields(table))
        self._referred_to = {*INTEGER_IDS.values(), *(key.related_model for key in keys)}
        scratch.execute("CREATE TABLE ids (name, old, new, PRIMARY KEY (name, old)) WITHOUT ROWID")
        scratch.execute("CREATE TABLE postponed (place, id, value, PRIMARY KEY (place, id)) WITHOUT ROWID")

    def load(self, table: Table, batch: Batch) -> None:
        if table not in self._begun:
            self._begun.append(table)
        for start in range(0, len(next(iter(batch.values()))), _ROWS_AT_ONCE):
            part = {column: values[start : start + _ROWS_AT_ONCE] for column, values in batch.items()}
            if guard := BEFORE_WRITING.get(table):
                guard(part, self._tenant.pk)
            self._load(table, part)

    def write_postponed(self) -> None:
        for table, field, rows in self._waiting(is_last=False):
            with self._tenant.writing():
                self._update(table, field, rows)

    def write_due_times(self) -> None:
        """Inside the last transaction."""
        for table, field, rows in self._waiting(is_last=True):
            self._update(table, field, rows)

    def _load(self, table: Table, batch: Batch) -> None:
        fields, later = carried_fields(table), {}
        for field in fields:
            if self._must_wait(table, field):
                later[field] = batch[field.column]
                batch[field.column] = [None if field.null else 0] * len(later[field])
            elif field.is_relation:
                batch[field.column] = self._own_keys(field, batch[field.column])
        key = fields[0].column
        old_ids = batch[key]
        with self._tenant.writing(), _refusals_named(table):
            ids = _insert(table, batch | {"tenant_id": [self._tenant.pk] * len(old_ids)})
        if has_integer_ids(table) and table in self._referred_to:
            pairs = ((table._meta.db_table, *pair) for pair in zip(old_ids, ids, strict=True))
            self._scratch.executemany("INSERT OR REPLACE INTO ids VALUES (?, ?, ?)", pairs)
        for field, values in later.items():
            place = self._postponed.setdefault((table, field), len(self._postponed))
            rows = ((place, pk, one) for pk, one in zip(ids, values, strict=True) if one is not None)
            self._scratch.executemany("INSERT INTO postponed VALUES (?, ?, ?)", rows)

    def _must_wait(self, table: Table, field: Any) -> bool:
        if (table, field.column) in INTEGER_IDS:
            return True
        if field.is_relation:
            return bool(field.null and field.related_model not in self._begun[:-1])
        return bool(field.null and field.column.endswith(_LAST))

    def _own_keys(self, field: Any, keys: list[Any]) -> list[Any]:
        target = field.related_model
        if not (wanted := set(keys) - {None}):
            return keys
        if has_integer_ids(target):
            new = {old: self._new_id(target, old) for old in wanted}
            if all(new.values()):
                return [new.get(old) for old in keys]
        elif owners_of(target, wanted) == [self._tenant.pk] * len(wanted):
            return keys
        place = f"{field.model._meta.db_table}.{field.column}"
        raise CommandError(f"{place} refers to a row that is not in the file.")

    def _new_id(self, table: Table, old: int, test: str = "=") -> int:
        """0, which no row has, if there is none."""
        query = f"SELECT new FROM ids WHERE name = ? AND old {test} ? ORDER BY old DESC LIMIT 1"
        found = self._scratch.execute(query, [table._meta.db_table, old]).fetchone()
        return int(found[0]) if found else 0

    def _waiting(self, *, is_last: bool) -> Iterator[tuple[Table, Any, list[Any]]]:
        for (table, field), place in self._postponed.items():
            if (field.column == _LAST) == is_last:
                rows = self._scratch.execute("SELECT id, value FROM postponed WHERE place = ?", [place])
                while batch := list(islice(rows, _ROWS_AT_ONCE)):
                    yield table, field, batch

    def _update(self, table: Table, field: Any, rows: list[Any]) -> None:
        ids, values = map(list, zip(*rows, strict=True))
        if field.is_relation:
            values = self._own_keys(field, values)
        elif target := INTEGER_IDS.get((table, field.column)):
            values = [self._renumbered(target, one) for one in values]
        key = carried_fields(table)[0].column
        with _refusals_named(table), connection.cursor() as cursor:
            statement = f'UPDATE "{table._meta.db_table}" SET "{field.column}" = %s WHERE "{key}" = %s'
            cursor.executemany(statement, list(zip(values, ids, strict=True)))

    def _renumbered(self, table: Table, value: int | str) -> int | str:
        """A number is a bound, whose own row may be gone. Text is a JSON list of ids."""
        if isinstance(value, int):
            return self._new_id(table, value, "<=")
        ids = json.loads(value)
        return value if ids is None else json.dumps([self._new_id(table, int(one)) for one in ids])


@contextmanager
def loader_for(tenant: UnfinishedTenant) -> Iterator[Loader]:
    # SQLite unlinks a nameless database as it opens it, so not even a killed process leaves it behind.
    with closing(sqlite3.connect("")) as scratch:
        yield Loader(tenant, scratch)


def _insert(table: Table, batch: Batch) -> list[Any]:
    """Returns the rows' ids."""
    name, key = table._meta.db_table, carried_fields(table)[0].column
    with connection.cursor() as cursor:
        if has_integer_ids(table):
            batch[key] = _next_ids(cursor, name, key, len(batch[key]))
        columns, rows = ", ".join(f'"{one}"' for one in batch), zip(*batch.values(), strict=True)
        if connection.vendor == "sqlite":
            places = ", ".join(["%s"] * len(batch))
            cursor.executemany(f'INSERT INTO "{name}" ({columns}) VALUES ({places})', list(rows))
        else:
            with (
                connection.wrap_database_errors,
                cursor.copy(f'COPY "{name}" ({columns}) FROM STDIN') as copy,
            ):
                for row in rows:
                    copy.write_row(row)
    return batch[key]


def _next_ids(cursor: Any, name: str, key: str, count: int) -> list[int]:
    if connection.vendor == "sqlite":  # we hold the write lock, and the insert moves the sequence on
        cursor.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", [name])
        return list(range(first := cursor.fetchone()[0], first + count))
    cursor.execute(
        "SELECT nextval(sequence::regclass) FROM pg_get_serial_sequence(%s, %s) sequence, "
        "generate_series(1, %s)",
        [name, key, count],
    )
    return sorted(one for (one,) in cursor.fetchall())


@contextmanager
def _refusals_named(table: Table) -> Iterator[None]:
    """Only the first line, since PostgreSQL goes on to quote the row."""
    try:
        yield
    except (DataError, IntegrityError) as error:
        cause = str(error).partition("\n")[0]
        raise CommandError(f"The database refuses a row of {table._meta.db_table}: {cause}.") from None
