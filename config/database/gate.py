from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from sessions_app.core.lanes import Passage


class Gated(BaseDatabaseWrapper):
    """Lets a group of threads have only so many connections open between them."""

    _gate: Passage | None = None
    _passed: Passage | None = None

    @contextmanager
    def behind(self, gate: Passage) -> Iterator[None]:
        self._gate = gate
        try:
            yield
        finally:
            self._gate = None
            self.close()

    def wrapped(self, cursor: Any) -> Any:
        """A driver's cursor, in Django's wrapper only while something watches the queries."""
        if self.queries_logged:
            return self.make_debug_cursor(cursor)
        return self.make_cursor(cursor) if self.execute_wrappers else cursor

    def connect(self) -> None:
        if self._gate and not self._passed:
            self._gate.enter()
            self._passed = self._gate
        super().connect()

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._passed:
                self._passed.leave()
                self._passed = None
