import io
import json
import logging

import pytest

from channels_app.models import Delivery
from config.runtime.logs import JsonFormatter
from cron_app.models import Run
from sessions_app.models import Session, Turn
from sessions_app.tasks import answer_turn
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import Refusal
from tests.fakes.platform import BLOCKED
from tests.support.unscoped import unscoped


@pytest.fixture
def logged(caplog, workers):  # Celery sets logging up afresh when it imports the tasks
    """The one JSON line whose message has the words."""
    caplog.set_level(logging.INFO)
    handler = logging.StreamHandler(stream := io.StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)

    def find(words):
        [line] = [one for one in map(json.loads, stream.getvalue().splitlines()) if words in one["message"]]
        return line

    yield find
    logging.root.removeHandler(handler)


def ids(line):
    return {name.removesuffix("_id"): value for name, value in line.items() if name.endswith("_id")}


def ids_of(turn):
    return {"tenant": turn.tenant_id, "session": turn.session_id, "turn": turn.pk}


def broken(*args, **kwargs):
    raise RuntimeError("two\nlines")


def test_a_failed_turn(logged, api, model):
    model.script(Refusal(400, "No."))
    api.say("hello")

    line = logged("failed (bad_request)")
    assert ids(line) == ids_of(Turn.objects.get())
    assert (line["level"], line["logger"]) == ("WARNING", "sessions_app.turns.answer")
    assert line["time"].startswith("2027-01-11T10:0")


def test_a_task_that_breaks_is_logged_by_celery_with_the_ids(logged, api, tenant, monkeypatch):
    monkeypatch.setattr("sessions_app.turns.answer.record_health", broken)
    turn = api.post("/messages", {"chat_id": "c1", "text": "hello"}).json()["turn"]

    unscoped(answer_turn.apply, (tenant.pk, turn["id"]))

    line = logged("raised unexpected")
    assert ids(line) == ids_of(Turn.objects.get())
    assert "RuntimeError: two\nlines" in line["exception"]


def test_a_failed_delivery(logged, telegram, tenant):
    telegram.fake.script(BLOCKED)
    telegram.say("hello")

    delivery = Delivery.objects.get()
    expected = {"tenant": tenant.pk, "chat": delivery.chat_id, "turn": delivery.turn_id}
    assert ids(logged(f"Delivery {delivery.pk} failed")) == expected | {"delivery": delivery.pk}


def test_a_failed_run(logged, api, model, workers):
    session = api.say("hello")["session"]
    job = api.post("/jobs", {"schedule": "in 2h", "prompt": "report", "session_id": session["id"]}).json()
    model.script(Refusal(400, "No."))
    api.post(f"/jobs/{job['id']}/run")
    workers.run()

    run = Run.objects.get()
    assert ids(logged(f"Run {run.pk} failed")) == ids_of(run.turn) | {"job": job["id"], "run": run.pk}


def test_a_failed_refresh(logged, telegram, tenant, configure, clock, workers):
    with FakeAnthropic(caches=True) as claude:
        agent = {"backend": "anthropic", "base_url": claude.base_url, "api_key": claude.api_key}
        configure(agents=[agent | {"keep_warm": {"default": True, "cache_ttl": "1h"}}])
        claude.script("noted")
        claude.respond = lambda body: Refusal(400, "No.")
        telegram.say("word " * 19_000)
        clock.advance(minutes=55, seconds=30)
        workers.sweep()

    assert ids(logged("No refresh")) == {"tenant": tenant.pk, "session": Session.objects.get().pk}


def test_a_failed_request_and_no_id_is_left_for_the_next(logged, api, tenant, monkeypatch):
    session = api.say("hello")["session"]["id"]
    monkeypatch.setattr("sessions_app.api.sessions.SessionSerializer.to_representation", broken)

    api.get(f"/sessions/{session}")
    api.with_key("wrong").get("/sessions")

    for words in ("Unhandled error", "Internal Server Error"):
        assert ids(logged(words)) == {"tenant": tenant.pk, "session": session}
    assert ids(logged("Unauthorized")) == {}


def test_a_refused_webhook(logged, telegram, tenant):
    telegram.post_hook(telegram.fake.hook(telegram.fake.message("hello"), forged=True))

    for words in ("Refused a webhook", "Unauthorized"):
        assert ids(logged(words)) == {"tenant": tenant.pk, "channel": telegram.channel.pk}
