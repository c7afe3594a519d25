"""An embedded install's SQLite file, read without Django's connection, which would write to it."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from django.core.management import CommandError
from django.db import connection

from config.ops.data.tables import FILLED_BY_MIGRATE, known_migrations, secret_columns, stored_models
from sessions_app.core.encryption import LEFT_BEHIND, UnreadableSecret, decrypt


def configured_file() -> Path | None:
    """None on PostgreSQL."""
    return Path(connection.settings_dict["NAME"]).resolve() if connection.vendor == "sqlite" else None


class EmbeddedDatabase:
    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self.sql, self.name = database, name

    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""
        return {name for (name,) in self.sql.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def count(self, table: str) -> int:
        return int(self.sql.execute(f"SELECT count(*) FROM `{table}`").fetchone()[0])

    def holds_data(self) -> bool:
        tables = {model._meta.db_table for model in stored_models()} - FILLED_BY_MIGRATE
        return any(self.columns(table) and self.count(table) for table in tables)

    def version(self) -> int:
        """Changes when another process writes."""
        return int(self.sql.execute("PRAGMA data_version").fetchone()[0])

    def missing_migrations(self) -> set[tuple[str, str]]:
        """Raises if it is not our database, or is from a newer release."""
        if not (self.columns("django_migrations") and self.columns("sessions_app_tenant")):
            raise CommandError(f"{self.name} is not a Throughline database.")
        applied, known = set(self.sql.execute("SELECT app, name FROM django_migrations")), known_migrations()
        if unknown := applied - known:
            raise CommandError(
                f"{self.name} has the unknown migration {'.'.join(min(unknown))}. Upgrade Throughline first."
            )
        return known - applied

    def unreadable_secrets(self, keys: Sequence[str]) -> str:
        """How many secrets in each table none of `keys` can decrypt, in words. Empty if there are none."""
        found: Counter[str] = Counter()
        for model, column in secret_columns():
            if column not in self.columns(table := model._meta.db_table):
                continue
            for (token,) in self.sql.execute(f"SELECT `{column}` FROM `{table}` WHERE `{column}` != ''"):
                try:
                    decrypt(token, keys)
                except UnreadableSecret:
                    found[table] += token != LEFT_BEHIND
        return ", ".join(f"{count:,} in {table}" for table, count in found.items() if count)


@contextmanager
def read_only(path: Path, name: str = "") -> Iterator[EmbeddedDatabase]:
    name = name or str(path)
    if not path.is_file():
        raise CommandError(f"There is no database at {name}.")
    # Even a read-only connection creates the write-ahead log's files, unless the database is opened as
    # immutable.
    is_frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro&immutable={int(is_frozen)}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=30, isolation_level=None)) as database:
            yield EmbeddedDatabase(database, name)
    except sqlite3.Error as error:
        raise CommandError(f"Cannot read {name}: {error}.") from None
