"""Whether the secret key fits the database. It uses a connection of its own, since the settings ask too."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.backends.signals import connection_created

from sessions_app.core.encryption import LEFT_BEHIND, UnreadableSecret, decrypt

# The secrets that people gave. Other tables hold only what follows from these, or what soon expires.
_SETTINGS_TABLES = ("sessions_app_agent", "channels_app_channel", "sessions_app_webhook")
_NEWER_TABLES = ("sessions_app_secondfactor",)  # which a database lacks until it is migrated
_OF_A_SESSION = (
    "SELECT encrypted_mcp_config FROM sessions_app_session WHERE encrypted_mcp_config <> '' LIMIT 1"
)


def stand_in_key(path: Path, database: Mapping[str, Any], fallbacks: Sequence[str]) -> str | None:
    """Before a missing key file is generated. None allows that, and it raises if the database needs the lost
    key. A database that cannot be asked gives a key for this process alone, which can then say what is wrong
    with the database but never use it."""
    count = 0 if path.exists() else count_unreadable(database, fallbacks)
    if count:
        raise ImproperlyConfigured(refusal("SECRET_KEY is not set and the key file is missing", count, path))
    if count is None:
        connection_created.connect(_refuse_connection)
        return secrets.token_urlsafe(50)
    return None


def _refuse_connection(connection: Any, **signal: Any) -> None:
    connection.close()
    raise ImproperlyConfigured(
        "The key file is missing, and at the start the database could not be asked whether it needs that "
        "key. Run this again."
    )


def refusal(problem: str, count: int, key_file: Path) -> str:
    return (
        f"{problem}, so {count:,} of the database's secrets cannot be read. "
        f"Put their key back in {key_file} (a backup has it), or in SECRET_KEY or SECRET_KEY_FALLBACKS. "
        "If it is gone for good, set THROUGHLINE_KEY_WAS_LOST=true until every agent, channel and webhook "
        "has been given its secrets again, and every second factor has been set up again or reset."
    )


def count_unreadable(database: Mapping[str, Any], keys: Sequence[str]) -> int | None:
    """None if PostgreSQL cannot be reached, which other checks report."""
    if (tokens := _stored_secrets(database)) is None:
        return None
    count = 0
    for token in tokens:
        try:
            decrypt(token, keys or ["no key"])
        except UnreadableSecret:
            count += token != LEFT_BEHIND
    return count


def _stored_secrets(database: Mapping[str, Any]) -> list[str] | None:
    if database["ENGINE"].endswith("sqlite"):
        uri = f"{Path(database['NAME']).resolve().as_uri()}?mode=rw"  # which makes no file
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as sqlite:
            return _read(sqlite, "SELECT name FROM sqlite_master")
        return []
    import psycopg

    names = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}
    known = {one.keyword.decode() for one in psycopg.pq.Conninfo.get_defaults()}
    options = {name: value for name, value in database["OPTIONS"].items() if name in known}
    options |= {name: database[setting] for name, setting in names.items() if database.get(setting)}
    try:
        with psycopg.connect(**options, autocommit=True) as postgres:
            return _read(postgres, "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)")
    except psycopg.errors.UndefinedTable:  # it is new
        return []
    except psycopg.Error:
        return None


def _read(connection: Any, listing_tables: str) -> list[str]:
    newer = [name for (name,) in connection.execute(listing_tables) if name in _NEWER_TABLES]
    tables = (*_SETTINGS_TABLES, *newer)
    found = [token for table in tables for token in _tokens(connection, f"SELECT * FROM {table}")]
    return found or list(_tokens(connection, _OF_A_SESSION))


def _tokens(connection: Any, query: str) -> Iterator[str]:
    rows = connection.execute(query)
    columns = [place for place, column in enumerate(rows.description) if column[0].startswith("encrypted_")]
    return (row[place] for row in rows for place in columns if row[place])
