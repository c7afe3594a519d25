"""Moving an embedded install's rows into an empty PostgreSQL database."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import IntegrityError, connection, transaction

from config.database.schema import migrate
from config.ops.data.copying import copy_table
from config.ops.data.embedded import EmbeddedDatabase, read_only
from config.ops.data.in_use import not_served
from config.ops.data.tables import FILLED_BY_MIGRATE, fields_of, stored_models
from sessions_app.core.encryption import configured_keys


def move(path: Path, say: Callable[[str], None], *, allow_unreadable: bool) -> int:
    """Returns the number of rows."""
    if connection.vendor != "postgresql":
        raise CommandError("Set DATABASE_URL to the empty PostgreSQL database that the data is to move to.")
    with not_served(path), read_only(path) as source:
        version = source.version()
        source.sql.execute("BEGIN")  # one snapshot for all tables
        _require_current(source)
        if not allow_unreadable:
            _require_readable(source)
        _require_empty_target()  # before migrating, which would change another install's tables
        say("Migrating the target.")
        migrate(upgrade=True)
        with transaction.atomic(), connection.cursor() as cursor:
            _prepare_target(cursor)
            rows = sum(copy_table(source, cursor, model, say) for model in stored_models())
            say("Checking the references between rows.")
            _check_references(cursor)
            source.sql.execute("COMMIT")
            if source.version() != version:
                raise CommandError(f"Another process wrote to {path} meanwhile. Stop it, and try again.")
    return rows


def _require_current(source: EmbeddedDatabase) -> None:
    if missing := source.missing_migrations():
        raise CommandError(
            f"{source.name} is behind on migrations: it lacks {'.'.join(min(missing))}. "
            f"Run `migrate` with DATABASE_URL=sqlite:///{source.name} first."
        )
    for model in stored_models():
        table = model._meta.db_table
        if differing := source.columns(table) ^ {field.column for field in fields_of(model)}:
            raise CommandError(
                f"{source.name} was made by another version: {table}.{min(differing)} is in only one of them."
            )


def _require_readable(source: EmbeddedDatabase) -> None:
    if unreadable := source.unreadable_secrets(configured_keys()):
        raise CommandError(
            f"The secret key cannot read the secrets of {source.name} ({unreadable}). Set SECRET_KEY to that "
            "install's key, or THROUGHLINE_HOME to its home. If the key is lost, pass --allow-unreadable."
        )


def _require_empty_target() -> None:
    with connection.cursor() as cursor:
        for table in sorted(set(connection.introspection.table_names(cursor)) - FILLED_BY_MIGRATE):
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone():
                raise CommandError(
                    f"The database {connection.settings_dict['NAME']} already holds data, in {table}. "
                    "Set DATABASE_URL to an empty one, and start no server on it before the move."
                )


def _prepare_target(cursor: Any) -> None:
    # Reading the source, or a blocked terminal, may leave this transaction idle for a long time.
    cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    cursor.execute("SET LOCAL statement_timeout = 0")
    cursor.execute(f"LOCK TABLE {_all_tables()}")
    _require_empty_target()
    cursor.execute("SET CONSTRAINTS ALL DEFERRED")  # sessions, turns and messages refer to one another
    # These are replaced by the source's rows, since its admin log and user permissions refer to them by id.
    cursor.execute("DELETE FROM auth_permission")
    cursor.execute("DELETE FROM django_content_type")


def _check_references(cursor: Any) -> None:
    # so that these checks, and the server's first queries, are planned well
    cursor.execute(f"ANALYZE {_all_tables()}")
    try:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    except IntegrityError as error:
        raise CommandError(f"Nothing was moved, since a row refers to a missing one: {error}") from None


def _all_tables() -> str:
    return ", ".join(connection.ops.quote_name(model._meta.db_table) for model in stored_models())
