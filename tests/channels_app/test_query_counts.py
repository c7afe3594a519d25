"""What each message costs the database. A higher count here is a slower product, so raise one on purpose."""

import re
from contextlib import contextmanager

import pytest
from django.db import connection
from django.db.models import QuerySet
from django.test.utils import CaptureQueriesContext

from config.celery import SWEEP_SECONDS


@contextmanager
def queries(expected):
    with CaptureQueriesContext(connection) as captured:
        yield
    statements = [
        one["sql"] for one in captured if not re.match("BEGIN|COMMIT|SAVEPOINT|RELEASE", one["sql"])
    ]
    assert len(statements) == expected, "\n".join(
        re.sub("SELECT .*? FROM", "FROM", one)[:150] for one in statements
    )


@pytest.mark.parametrize("earlier", [1, 15])
def test_a_message_in_a_known_chat(telegram, workers, earlier):
    for _ in range(earlier):
        telegram.say("before")

    with queries(8):
        telegram.post(telegram.fake.message("hello"))
    with queries(23):
        workers.run_one()  # the one Celery message: the turn and its delivery
    with queries(0):
        workers.run()
    assert telegram.fake.texts()[-1].endswith("hello")


@pytest.mark.parametrize("thread", [None, "58"])
def test_a_message_in_a_known_group_or_thread(telegram, workers, thread):
    place = {"chat": "-300", "group": True, "mention": True, "thread": thread}
    telegram.say("before", **place)

    with queries(8):
        telegram.post(telegram.fake.message("hello", **place))
    with queries(23):
        workers.run_one()


def test_a_turn_of_an_agent_that_runs_elsewhere(api, agent):
    agent.update(backend="external")

    def turn():
        origin = {"platform": "discord", "chat_id": "7"}
        path = f"/sessions/{api.post('/sessions/resolve', {'origin': origin}).json()['session']['id']}"
        assert api.get(f"{path}/conversation").status_code == 200
        for role in ("user", "assistant"):
            assert (
                api.post(f"{path}/messages", {"messages": [{"role": role, "content": "hi"}]}).status_code
                == 201
            )

    turn()
    with queries(19):
        turn()


def test_a_message_builds_no_queryset(telegram, workers, monkeypatch):
    """Even one that is never run takes longer than a compiled statement."""
    for _ in range(2):
        telegram.say("before")
    built = []
    clone = QuerySet._clone
    monkeypatch.setattr(QuerySet, "_clone", lambda rows: built.append(rows.model) or clone(rows))

    telegram.post(telegram.fake.message("hello"))
    workers.run()

    assert telegram.fake.texts()[-1].endswith("hello")
    assert built == []


def test_the_sweeps_with_nothing_due(telegram, workers):
    workers.sweep()

    with queries(len(SWEEP_SECONDS) + 4):  # begun and parked turns, albums and alerts share others' tasks
        workers.sweep()
