"""The cursor for compiled statements, on psycopg's public wrapper of libpq.

psycopg's own cursor gives up the interpreter's lock several times for each statement, and a busy worker then
spends more time passing that lock around than working. This one gives it up once.
"""

from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import PyFormat, Transformer

_TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
_MOST_PREPARED = 300
_SUCCESS = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)


class PreparedCursor:
    """One for each connection. Statements take $1 placeholders, whose types the server infers."""

    def __init__(self, connection: psycopg.Connection[Any], *, may_prepare: bool) -> None:
        self._connection, self._room = connection, _MOST_PREPARED if may_prepare else 0
        self._names: dict[str, bytes] = {}
        context = connection.cursor()
        in_c: Any = psycopg.adapters.get_loader(_TIMESTAMPTZ, pq.Format.TEXT)  # Django's own is in Python
        context.adapters.register_loader(_TIMESTAMPTZ, in_c)
        self._converter = Transformer(context)
        self._result: Any = None

    def execute(self, sql: str, params: Sequence[Any]) -> None:
        server = self._connection.pgconn
        values = self._converter.dump_sequence(params, [PyFormat.TEXT] * len(params))
        if not self._connection.autocommit and server.transaction_status == pq.TransactionStatus.IDLE:
            self._begin()
        if sql not in self._names and len(self._names) < self._room:
            name = b"compiled_%d" % len(self._names)
            self._checked(server.prepare(name, sql.encode()))
            self._names[sql] = name
        if sql in self._names:
            self._result = self._checked(server.exec_prepared(self._names[sql], values))  # type: ignore[arg-type]
        else:
            self._result = self._checked(server.exec_params(sql.encode(), values))

    @property
    def rowcount(self) -> int:
        return self._result.command_tuples or 0

    def fetchall(self) -> list[Any]:
        result, self._result = self._result, None
        self._converter.set_pgresult(result)
        return self._converter.load_rows(0, result.ntuples, tuple)

    def _begin(self) -> None:
        if self._connection.isolation_level is None:
            self._checked(self._connection.pgconn.exec_(b"BEGIN"))
        else:
            self._connection.execute("SELECT 1")  # psycopg then begins with that level

    def _checked(self, result: Any) -> Any:
        if result.status in _SUCCESS:
            return result
        if self._connection.pgconn.status == pq.ConnStatus.BAD:
            raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
        raise errors.error_from_result(result)
