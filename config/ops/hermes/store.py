"""Queries on state.db. Older releases lack tables and columns, so rows are dicts and read with `get`."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from config.ops.hermes.values import SourceError

_LOGS = ("-wal", "-journal")
_ATTEMPTS = 3

Row = dict[str, Any]

_NEEDED = {"sessions": {"id", "started_at"}, "messages": {"id", "session_id", "role", "content"}}


@contextmanager
def open_snapshot(file: Path | None) -> Iterator[sqlite3.Connection]:
    """With no file, an empty database. A read-only connection still creates -wal and -shm files, and an
    immutable one ignores the log. So a database that has a log is read from a private copy."""
    with ExitStack() as stack:
        uri = _uri(file.resolve(), stack) if file else "file::memory:"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.row_factory = sqlite3.Row
            yield connection
        except sqlite3.Error as error:  # errors of our own database arrive as Django's, not as these
            raise SourceError(f"{file}: {error}.") from None


def _uri(file: Path, stack: ExitStack) -> str:
    if list(_state(file)) == [file]:
        stack.enter_context(_unchanged(file))
        return f"{file.as_uri()}?immutable=1"
    for _ in range(_ATTEMPTS):
        with ExitStack() as attempt:
            folder, before = Path(attempt.enter_context(tempfile.TemporaryDirectory())), _state(file)
            for part in before:
                shutil.copyfile(part, folder / part.name)
            if _state(file) == before:
                stack.push(attempt.pop_all())
                return (folder / file.name).as_uri()
    raise _in_use(file)


@contextmanager
def _unchanged(file: Path) -> Iterator[None]:
    before = _state(file)[file]
    yield
    if _state(file)[file] != before:
        raise _in_use(file)


def _state(file: Path) -> dict[Path, tuple[int, int]]:
    logs = [file.with_name(file.name + ending) for ending in _LOGS]
    parts = [file, *(log for log in logs if log.exists() and log.stat().st_size)]
    return {part: (part.stat().st_size, part.stat().st_mtime_ns) for part in parts}


def _in_use(file: Path) -> SourceError:
    return SourceError(f"{file} changed while it was read. Stop hermes-agent and import again.")


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        tables = [row["name"] for row in self._rows("SELECT name FROM sqlite_master WHERE type = 'table'")]
        self._tables = set(tables)
        for table, needed in _NEEDED.items():
            if tables and (missing := needed - self._columns(table)):
                raise SourceError(f"state.db is not hermes-agent's: it lacks {table}.{min(missing)}.")
        of_messages = self._columns("messages")
        self._active = "coalesce(active, 1)" if "active" in of_messages else "1"
        compacted = "coalesce(compacted, 0)" if "compacted" in of_messages else "0"
        self._compacted = f"(NOT {self._active} AND {compacted})"
        self._not_undone = f"({self._active} OR {compacted})"
        self._has_parents = "parent_session_id" in self._columns("sessions")

    def session_count(self) -> int:
        return int(self._value("SELECT count(*) FROM sessions")) if self._tables else 0

    def sessions(self) -> Iterator[Row]:
        """Oldest first, which puts parents before their children. Only the ids are sorted, not the rows."""
        if self._tables:
            for row in self._rows("SELECT rowid AS place FROM sessions ORDER BY started_at, rowid"):
                yield from self._rows("SELECT * FROM sessions WHERE rowid = ?", row["place"])

    def session(self, session_id: Any) -> Row | None:
        if not (self._tables and session_id):
            return None
        return next(self._rows("SELECT * FROM sessions WHERE id = ?", session_id), None)

    def children(self, session_id: str) -> list[Row]:
        query = "SELECT * FROM sessions WHERE parent_session_id = ? ORDER BY started_at"
        return list(self._rows(query, session_id)) if self._has_parents else []

    def routes(self) -> Iterator[Row]:
        """A home that was moved has a set for each of its paths. The newest comes last."""
        if "gateway_routing" in self._tables:
            yield from self._rows("SELECT session_key, entry_json FROM gateway_routing ORDER BY updated_at")

    def undelivered(self) -> Iterator[str]:
        if "delivery_obligations" in self._tables:
            query = "SELECT obligation_id FROM delivery_obligations WHERE state != 'delivered'"
            yield from (str(row["obligation_id"]) for row in self._rows(query))

    def newest_row(self, session_id: str) -> int:
        query = f"SELECT max(id) FROM messages WHERE session_id = ? AND {self._not_undone}"
        return int(self._value(query, session_id) or 0)

    def is_not_undone(self, row_id: int) -> bool:
        return bool(self._value(f"SELECT count(*) FROM messages WHERE id = ? AND {self._not_undone}", row_id))

    def is_compacted(self, row_id: int) -> bool:
        return bool(self._value(f"SELECT count(*) FROM messages WHERE id = ? AND {self._compacted}", row_id))

    def undone_count(self, session_id: str, after: int) -> int:
        query = f"SELECT count(*) FROM messages WHERE session_id = ? AND id > ? AND NOT {self._not_undone}"
        return int(self._value(query, session_id, after))

    def messages(self, session_id: str, after: int, *, compacted: bool) -> Iterator[Row]:
        """Those that were summarised, or else those that the model is still shown."""
        which = self._compacted if compacted else self._active
        ids = "SELECT id FROM messages WHERE session_id = ?"
        query = f"SELECT * FROM messages WHERE id IN ({ids}) AND id > ? AND {which} ORDER BY id"
        return self._rows(query, session_id, after)

    def _columns(self, table: str) -> set[str]:
        return {row["name"] for row in self._rows("SELECT name FROM pragma_table_info(?)", table)}

    def _rows(self, query: str, *values: Any) -> Iterator[Row]:
        return map(dict, self._connection.execute(query, values))

    def _value(self, query: str, *values: Any) -> Any:
        return self._connection.execute(query, values).fetchone()[0]
