"""SQLite with one process-wide lock around transactions, and a pool.

SQLite's own busy handler sleeps and retries, so under load some writers wait for seconds while
others pass them. Here the tenant that has lately written the least goes first.
"""

import atexit
import sqlite3
import time
from collections import defaultdict, deque
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base, operations

from config.database.gate import Gated
from config.database.sqlite.schema import DatabaseSchemaEditor
from sessions_app.core.processor import RecentUse
from sessions_app.core.shares import Shares, current_owner

_time_writing = RecentUse()
_write_lock = Shares(common=1, reserve=0, recent_use=_time_writing.of)
# By file. A new connection reads the whole schema, which takes longer than most requests.
_idle: defaultdict[str, deque[sqlite3.Connection]] = defaultdict(deque)
_MOST_IDLE = 16


@atexit.register
def _close_idle() -> None:
    """The last to close folds the write-ahead log into the file."""
    for connections in _idle.values():
        while connections:
            connections.pop().close()


class DatabaseOperations(operations.DatabaseOperations):
    def convert_datetimefield_value(self, value: Any, *args: Any) -> Any:
        """A short cut for the usual case, since a history has one for each message."""
        if type(value) is datetime:
            return datetime.combine(value, value.time(), UTC)
        return super().convert_datetimefield_value(value, *args)

    def last_executed_query(self, cursor: Any, sql: str, params: Any) -> Any:
        """For DEBUG and for tests that count queries."""
        is_ours = type(cursor) is sqlite3.Cursor
        return super().last_executed_query(
            cursor, sql.replace("%", "%%").replace("?", "%s") if is_ours else sql, params
        )


class DatabaseWrapper(Gated, base.DatabaseWrapper):
    ops_class = DatabaseOperations
    SchemaEditorClass = DatabaseSchemaEditor
    _writing_for: str | None = None  # the owner for whom it holds the write lock

    def get_new_connection(self, conn_params: Any) -> Any:
        from sessions_app.conversations.search.sql import add_sqlite_functions

        self._pool = _idle[str(conn_params["database"])]
        with suppress(IndexError):
            return self._pool.pop()
        connection = super().get_new_connection(conn_params | {"cached_statements": 300})
        add_sqlite_functions(connection)
        return connection

    def statement_cursor(self) -> Any:
        """It takes ? placeholders."""
        if self.connection is None:
            self.ensure_connection()
        return self.wrapped(self.connection.cursor())

    def set_autocommit(
        self, autocommit: bool, force_begin_transaction_with_broken_autocommit: bool = False
    ) -> None:
        if autocommit or not force_begin_transaction_with_broken_autocommit:
            super().set_autocommit(autocommit)
            return
        self.ensure_connection()  # which may wait at a gate, and so must not hold the lock
        give_up_at = time.monotonic() + self.settings_dict["OPTIONS"]["timeout"]
        _write_lock.wait_for_one(owner := current_owner(), partial(_require_before, give_up_at))
        self._writing_for, self._writing_since = owner, time.monotonic()
        try:
            super().set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
        except BaseException:
            self._release_write_lock()
            raise

    def commit(self) -> None:
        super().commit()
        self._release_write_lock()  # a failed commit is followed by a rollback

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._release_write_lock()

    def close(self) -> None:
        is_at_rest = self.connection and not (self.in_atomic_block or self.connection.in_transaction)
        if is_at_rest and len(self._pool) < _MOST_IDLE:
            idle, self.connection = self.connection, None
            self._pool.append(idle)
        try:
            super().close()
        finally:
            self._release_write_lock()

    def _release_write_lock(self) -> None:
        if (owner := self._writing_for) is not None:
            self._writing_for = None
            _time_writing.count(owner, time.monotonic() - self._writing_since)
            _write_lock.give_back(owner)


def _require_before(give_up_at: float) -> None:
    if time.monotonic() >= give_up_at:
        raise OperationalError("database is locked")
