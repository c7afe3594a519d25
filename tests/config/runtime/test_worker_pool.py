import threading
import uuid
from unittest.mock import Mock

import pytest
from celery.worker.request import Request
from django.db import connection

from config.celery import app
from config.runtime.worker_pool import SENDING_THREADS, LanedPool
from sessions_app.conversations.turn_queue import ANSWER_TASK
from sessions_app.events.webhooks.queue import SEND_TASK, SLOW_SEND_TASK
from sessions_app.tasks import sweep_turns
from tests.fakes.server import wait_for

DELIVER_TASK = "channels_app.tasks.deliver_chat"


@pytest.fixture
def released():
    return threading.Event()


@pytest.fixture
def start(released):
    pool = LanedPool(4, app=app)

    def start(task, work, tenant="loud", row=None):
        arguments = (task, "id", {"args": [tenant, row or uuid.uuid4().hex]})
        return pool.on_apply(lambda *_: work(), arguments, {}, lambda _: None, None).f

    yield start
    released.set()
    pool.on_stop()


def test_a_full_lane_leaves_the_others_free(start, released):
    tasks = [ANSWER_TASK, SLOW_SEND_TASK, SEND_TASK, DELIVER_TASK, "channels_app.tasks.sweep_deliveries"]
    for task in tasks:
        start(task, list).result(5)
        for tenant in range(SENDING_THREADS * 7):
            start(task, released.wait, f"tenant {tenant}")


@pytest.mark.parametrize("task", [DELIVER_TASK, SEND_TASK, SLOW_SEND_TASK])
def test_twenty_tenants_whose_hosts_hang_leave_threads_for_the_others(start, released, task):
    for tenant in range(20):
        for _ in range(SENDING_THREADS * 2):
            start(task, released.wait, f"tenant {tenant}")

    start(task, list, "quiet").result(5)


@pytest.mark.parametrize("task", [ANSWER_TASK, "cron_app.tasks.fire_job"])
def test_a_quiet_tenant_does_not_wait_for_a_flood(start, released, task):
    for _ in range(500):
        start(task, released.wait)

    start(task, list, "quiet").result(5)


def test_a_flood_holds_only_two_connections(transactional_db, start, released):
    holders = []

    def hold():
        connection.ensure_connection()
        holders.append(threading.current_thread())
        released.wait()

    flood = [start(DELIVER_TASK, hold) for _ in range(12)]
    wait_for(lambda: len(holders) >= 2)
    start(DELIVER_TASK, lambda: connection.ensure_connection(), "quiet").result(5)
    assert len(holders) == 2

    released.set()
    assert [one.exception(10) for one in flood] == [None] * 12


def test_a_sweep_repeats_no_calls_for_a_tenant_whose_calls_are_piling_up(
    api, rival, tenant, workers, start, released
):
    for one in (api, rival):
        one.post("/messages", {"chat_id": "c1", "text": "hello"})
    workers.lose_messages()
    for _ in range(60):
        start(ANSWER_TASK, released.wait, tenant.pk)

    workers.sweep()

    assert [one.sessions()[0]["status"] for one in (api, rival)] == ["running", "completed"]


def test_a_dead_workers_turn_does_not_wait_for_its_tenants_backlog(
    telegram, tenant, workers, crash, clock, start, released
):
    def hold_a_connection():
        connection.ensure_connection()
        released.wait()

    telegram.receive("hello")
    crash()
    for _ in range(60):
        start(ANSWER_TASK, hold_a_connection, tenant.pk)
    clock.advance(seconds=31)

    sweep_turns()
    task, run = workers.take_next()
    start(task, run, tenant.pk).result(20)

    assert telegram.texts() == ["re: hello"]


def test_celery_takes_a_dropped_repeat_for_a_success(released):
    """The pool makes up that call's result, in the private form that Celery's request unpacks."""
    pool, results = LanedPool(1, app=app), []
    for row in ("running", "waiting", "waiting"):
        arguments = (ANSWER_TASK, "id", {"args": ["busy", row]})
        last = pool.on_apply(lambda *_: released.wait(), arguments, {}, results.append, None)
    last.f.result(5)
    (made_up,) = results
    released.set()
    pool.on_stop()

    request = Mock(task=Mock(acks_late=True))
    Request.on_success(request, made_up)

    request.on_failure.assert_not_called()
    request.acknowledge.assert_called_once()


def test_a_call_that_repeats_a_waiting_one_is_dropped_but_not_one_that_repeats_a_running_one(start, released):
    ran = []
    start(ANSWER_TASK, lambda: (ran.append("running"), released.wait()), "busy", "trn_1")
    wait_for(lambda: ran)
    for _ in range(3):
        start(ANSWER_TASK, released.wait, "busy")
    waiting = start(ANSWER_TASK, lambda: ran.append("waiting"), "busy", "trn_1")
    start(ANSWER_TASK, lambda: ran.append("repeat"), "busy", "trn_1").result(5)

    released.set()
    waiting.result(5)
    assert ran == ["running", "waiting"]
