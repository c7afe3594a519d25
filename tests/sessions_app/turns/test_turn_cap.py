"""The cap on a tenant's running turns."""

import threading

import pytest

from sessions_app.models import Tenant, Turn
from tests.fakes.model import Reply
from tests.fakes.server import wait_for
from tests.support.admin import logged_in, submit, url
from tests.support.factories import UserFactory, make_staff
from tests.support.prompts import said


def asked(model):
    return [said(call)[-1] for call in model.calls]


def post(api, text, chat):
    assert api.post("/messages", {"chat_id": chat, "text": text}).status_code == 202


@pytest.fixture
def cap_of_one(configure):
    configure(tenant={"max_running_turns": 1})


@pytest.fixture
def full(cap_of_one, api, slow_answer):
    """Acme's only slot is taken. Calling this lets that turn finish."""
    post(api, "first", "busy")
    finish = slow_answer()
    yield finish
    finish()


@pytest.fixture
def abandoned(cap_of_one, api, crash):
    """Acme's only slot is held by a dead worker's turn, and another turn waits for it."""
    post(api, "first", "busy")
    crash()
    api.say("waiting", "other")


def test_a_flood_waits_in_order_while_another_tenant_is_answered(full, api, rival, model, workers):
    for chat in "abcd":
        api.say(chat, chat)
    workers.sweep()

    assert rival.conversation(rival.say("hello")["session"]) == ["hello", "Echo (no model): hello"]
    assert asked(model) == ["first"]
    assert Turn.objects.filter(status="queued", due_at=None).count() == 4  # so no sweep wades through them

    full()
    assert asked(model) == ["first", "a", "b", "c", "d"]


def test_a_busy_chat_does_not_keep_the_slot_from_one_that_waited_longer(full, api, model):
    api.say("waited", "other")
    api.say("follow-up", "busy")
    full()
    assert asked(model) == ["first", "waited", "follow-up"]


def test_a_message_joins_its_chats_parked_turn(full, api, model):
    for text, chat in (("one", "a"), ("other", "b"), ("two", "a")):
        api.say(text, chat)
    full()
    assert [said(call) for call in model.calls[1:]] == [["one", "two"], ["other"]]


def test_a_parked_turn_that_is_stopped_leaves_the_line(full, api, model):
    for text, chat in (("never", "a"), ("next", "b"), ("/stop", "a")):
        api.say(text, chat)
    full()
    assert asked(model) == ["first", "next"]


def test_stop_frees_the_slot(abandoned, api, model, workers):
    workers.sweep()
    assert asked(model) == []

    api.say("/stop", "busy")
    workers.sweep()
    assert asked(model) == ["waiting"]


def test_a_dead_workers_turn_is_taken_over_in_its_slot_and_then_frees_it(abandoned, model, clock, workers):
    clock.advance(seconds=31)
    workers.sweep()
    assert asked(model) == ["first", "waiting"]


def test_a_raised_cap_is_used_at_the_next_sweep(abandoned, configure, model, workers):
    configure(tenant={"max_running_turns": 2})
    workers.sweep()
    assert asked(model) == ["waiting"]


def test_a_lost_call_to_the_next_in_line_is_made_up_for(abandoned, api, model, workers):
    api.say("/stop", "busy")
    workers.send_sweeps()
    while not Turn.objects.filter(status="queued", due_at__isnull=False).exists():
        workers.run_one()
    workers.lose_messages()

    workers.sweep()
    assert asked(model) == ["waiting"]


def test_workers_that_race_keep_to_the_installs_default(api, model, workers, settings):
    settings.THROUGHLINE_MAX_RUNNING_TURNS = 2
    hold = threading.Event()
    model.script(*[Reply("done", hold=hold)] * 6)
    for chat in "abcdef":
        post(api, chat, chat)
    for _ in range(4):
        workers.run_in_background()
    wait_for(lambda: len(model.calls) >= 2 and Turn.objects.filter(parked_at__isnull=False).count() == 4)
    assert len(model.calls) == 2

    hold.set()
    workers.join()
    workers.sweep()
    assert sorted(asked(model)) == list("abcdef")


def test_only_the_operator_sets_the_cap(cap_of_one, api, tenant):
    page = url(Tenant, "change", tenant.pk)

    assert api.patch("/tenant", {"max_running_turns": 500}).status_code == 400
    assert submit(logged_in(make_staff(tenant)), page, max_running_turns=500).status_code == 302
    assert api.get("/tenant").json()["max_running_turns"] == 1

    submit(logged_in(UserFactory(is_superuser=True)), page, max_running_turns=500)
    assert api.get("/tenant").json()["max_running_turns"] == 500
