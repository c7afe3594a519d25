"""A database that is out of reach for a while."""

import threading

import pytest
from django.db import OperationalError, connections

from sessions_app.core import database


class Outage:
    refusals_left = 0
    _thread = None

    def begins_after(self, real, refusals=3):
        """Wraps a call. When it first returns, its thread is refused that many connections."""

        def call(*arguments, **options):
            result = real(*arguments, **options)
            if self._thread is None:
                self._thread, self.refusals_left = threading.current_thread(), refusals
                database.release_connection()
            return result

        return call

    @property
    def is_over(self):
        return self._thread is not None and self.refusals_left == 0

    def refuse_if_down(self):
        if self.refusals_left and threading.current_thread() is self._thread:
            self.refusals_left -= 1
            raise OperationalError("the database is down")


@pytest.fixture
def outage(monkeypatch):
    kind, outage = type(connections["default"]), Outage()
    connect = kind.connect
    monkeypatch.setattr(kind, "connect", lambda wrapper: outage.refuse_if_down() or connect(wrapper))
    monkeypatch.setattr(database, "_ASK_AGAIN_SECONDS", 0)
    yield outage
    outage.refusals_left = 0
