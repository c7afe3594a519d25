"""Copying one table from SQLite to PostgreSQL.

Raw values are copied, so no default or signal changes them. PostgreSQL computes the search column itself.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, cast

import psycopg
from django.core.management import CommandError
from django.db import DataError, IntegrityError, connection
from django.db.models import AutoField, DurationField, Model

from config.ops.data.embedded import EmbeddedDatabase
from config.ops.data.tables import fields_of

_BATCH_ROWS = 2000
_BATCH_CHARS = 8_000_000
_PROGRESS_EVERY_SECONDS = 2


def copy_table(source: EmbeddedDatabase, cursor: Any, model: type[Model], say: Callable[[str], None]) -> int:
    table, fields = model._meta.db_table, fields_of(model)
    total, done, said_at = source.count(table), 0, time.monotonic()
    rows = source.sql.execute(f"SELECT {', '.join(f'`{field.column}`' for field in fields)} FROM `{table}`")
    for batch in in_batches(rows):
        _write(cursor, table, fields, batch)
        done += len(batch)
        if done == total or time.monotonic() - said_at > _PROGRESS_EVERY_SECONDS:
            say(f"  {table}: {done:,} of {total:,}")
            said_at = time.monotonic()
    cursor.execute(f'SELECT count(*) FROM "{table}"')
    if (arrived := cursor.fetchone()[0]) != total:
        raise CommandError(f"Nothing was moved, since {arrived:,} of the {total:,} rows of {table} arrived.")
    if isinstance(fields[0], AutoField):
        _continue_sequence(source, cursor, table, str(fields[0].column))
    return total


def in_batches(rows: Iterable[tuple[Any, ...]]) -> Iterator[list[list[Any]]]:
    batch, chars = [], 0
    for row in rows:
        batch.append(list(row))
        chars += sum(len(value) for value in row if isinstance(value, str))
        if len(batch) == _BATCH_ROWS or chars > _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def _write(cursor: Any, table: str, fields: list[Any], batch: list[list[Any]]) -> None:
    """PostgreSQL parses SQLite's booleans, JSON and UTC times as they are. Only durations need converting."""
    durations = [index for index, field in enumerate(fields) if isinstance(field, DurationField)]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    row = batch[0]
    try:
        with connection.wrap_database_errors, cursor.copy(f'COPY "{table}" ({columns}) FROM STDIN') as copy:
            for row in batch:
                for index in durations:
                    row[index] = None if row[index] is None else timedelta(microseconds=row[index])
                copy.write_row(row)
    except (DataError, IntegrityError) as error:
        refusal = cast(psycopg.Error, error.__cause__)
        # Take only the line number from the server's context: it also quotes the row, which must not be
        # logged.
        place = re.search(r"COPY \w+, line (\d+)(, column \w+)?", refusal.diag.context or "")
        if place:
            where = f"row {batch[int(place[1]) - 1][0]}{place[2] or ''}"
        else:
            where = "a row" if refusal.sqlstate else f"row {row[0]}"
        cause = refusal.diag.message_primary or refusal
        raise CommandError(
            f"Nothing was moved, since PostgreSQL refuses {table}, {where}: {cause}."
        ) from None


def _continue_sequence(source: EmbeddedDatabase, cursor: Any, table: str, column: str) -> None:
    """Continue after the highest id ever used, since a client's cursor may still hold a deleted row's id."""
    (highest,) = source.sql.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = ?", [table]).fetchone()
    following = f'(SELECT greatest(max("{column}"), %s) + 1 FROM "{table}")'
    cursor.execute(
        f"SELECT setval(pg_get_serial_sequence(%s, %s), {following}, false)", [table, column, highest or 0]
    )
