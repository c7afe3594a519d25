import itertools
import logging
import threading
from datetime import timedelta
from email.utils import format_datetime

import pytest
from celery import current_task
from django.db import transaction
from django.utils import timezone
from standardwebhooks import Webhook as Verifier

from sessions_app.events.log import emit
from sessions_app.events.webhooks import sending
from sessions_app.events.webhooks.queue import SEND_TASK, SLOW_SEND_TASK
from sessions_app.models import Event, Tenant, WebhookAttempt
from sessions_app.models.base import RemovedBy
from sessions_app.retention.removal import empty_events
from sessions_app.tasks import prune_old_records
from tests.fakes.receiver import FakeReceiver
from tests.fakes.server import HangUp, Response, wait_for
from tests.sessions_app.events.webhooks.conftest import TOKEN
from tests.support.plans import indexes_used, queries_of

PUBLISHED_WAITS = [5, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 10 * 3600]


@pytest.fixture
def hold(receiver, workers):
    """Leaves a worker inside its next send. Returns what lets the receiver answer."""
    released = threading.Event()

    def start(status=204):
        seen = len(receiver.requests)
        receiver.script.append(lambda request: released.wait(20) and Response(status=status))
        workers.run_in_background()
        wait_for(lambda: len(receiver.requests) > seen)
        return lambda: (released.set(), workers.join())

    yield start
    released.set()


def test_the_events_of_the_log_arrive_signed(api, rival, endpoint, receiver):
    api.say("hello")
    rival.say("hello")
    api.say("/new")

    received = [Verifier(endpoint.secret).verify(one.body, dict(one.headers)) for one in receiver.requests]
    assert received == api.events()
    assert len(received) == 4
    assert receiver.ids() == [event["id"] for event in received]
    assert {send["state"] for send in endpoint.sends()} == {"sent"}


def test_types_are_filtered_and_a_test_goes_to_one_endpoint(api, make_endpoint):
    picky, other = make_endpoint(event_types=["turn.finished"]), make_endpoint()
    api.say("hello")
    picky.test()

    assert [send["event_type"] for send in picky.sends()] == ["turn.finished", "webhook.test"]
    assert [send["event_type"] for send in other.sends()] == ["session.created", "turn.finished"]


def test_an_event_costs_one_query_without_endpoints(tenant):
    queries = queries_of(lambda: emit(tenant.pk, Event.Type.JOB_RAN, {}))

    [query] = [sql for sql in queries if "webhook" in sql]
    assert any(index.startswith("sessions_app_webhook_tenant_id") for index in indexes_used(query))


def test_an_event_that_is_rolled_back_is_not_sent(tenant, endpoint, receiver, later):
    with transaction.atomic():
        emit(tenant.pk, Event.Type.JOB_RAN, {})
        transaction.set_rollback(True)
    later(seconds=5)

    assert (receiver.requests, endpoint.sends()) == ([], [])


def test_retries_follow_the_schedule_then_the_endpoint_is_disabled(api, endpoint, receiver, later):
    receiver.status = 500
    send = endpoint.test()
    for made, wait in enumerate(PUBLISHED_WAITS, start=1):
        later(seconds=wait - 3)
        assert (len(receiver.requests), endpoint.get()["enabled"]) == (made, True)
        later(seconds=3)

    assert receiver.ids() == [send["event_id"]] * 8
    assert Verifier(endpoint.secret).verify(receiver.requests[-1].body, dict(receiver.requests[-1].headers))
    assert [(one["outcome"], one["status"]) for one in endpoint.attempts()] == [("failed", 500)] * 8
    assert [one["id"] for one in endpoint.sends(state="failed")] == [send["id"]]
    assert (endpoint.get()["disabled_reason"], endpoint.get()["last_error"]) == ("failing", "HTTP 500.")
    assert endpoint.post(f"sends/{send['id']}/resend").json()["code"] == "webhook_disabled"

    receiver.status = 200
    endpoint.post("enable")
    assert endpoint.post(f"sends/{send['id']}/resend").status_code == 202
    assert (receiver.ids()[8:], endpoint.sends()[0]["state"]) == ([send["event_id"]], "sent")


def test_one_refused_event_neither_blocks_nor_disables(endpoint, receiver, later):
    receiver.script = [Response(status=400), Response(status=200)]
    receiver.status = 400
    endpoint.test()
    endpoint.test()
    for wait in PUBLISHED_WAITS:
        later(seconds=wait)

    assert [send["state"] for send in endpoint.sends()] == ["failed", "sent"]
    assert endpoint.get()["enabled"]


def test_failures_of_many_events_disable_only_after_a_day(endpoint, receiver, later):
    receiver.status = 500
    for _ in range(9):
        endpoint.test()
    assert endpoint.get()["enabled"]

    later(hours=24)
    assert endpoint.get()["disabled_reason"] == "failing"


def test_410_disables_and_what_was_waiting_goes_after_enabling(api, endpoint, receiver, later):
    receiver.script = [Response(status=410)]
    endpoint.queue_test()
    endpoint.test()
    api.say("not queued")
    later(hours=1)
    assert (len(receiver.requests), endpoint.get()["disabled_reason"]) == (1, "gone")

    assert endpoint.post("enable").json()["disabled_reason"] is None
    assert [send["state"] for send in endpoint.sends()] == ["sent", "sent"]


@pytest.mark.parametrize(("asked", "seconds"), [("120", 120), ("date", 120), ("9" * 20, 36_000)])
def test_retry_after_pauses_the_whole_endpoint(endpoint, receiver, later, asked, seconds):
    date = format_datetime(timezone.now() + timedelta(seconds=120), usegmt=True)
    receiver.script = [Response(status=429, headers={"Retry-After": date if asked == "date" else asked})]
    endpoint.test()
    endpoint.test()

    later(seconds=seconds - 5)
    assert len(receiver.requests) == 1
    later(seconds=5)
    assert [send["state"] for send in endpoint.sends()] == ["sent", "sent"]


def test_no_redirect_is_followed_and_no_failure_quotes_the_url(make_endpoint, receiver, caplog):
    def hang_up(request):
        raise HangUp

    caplog.set_level(logging.DEBUG)
    endpoint = make_endpoint()
    with FakeReceiver() as elsewhere:
        receiver.script = [
            Response(status=307, headers={"Location": f"{elsewhere.url}/{TOKEN}"}),
            Response(status=302, headers={"Location": f"http://[{TOKEN}"}),
            Response(f"Cannot POST /in/{TOKEN}".encode(), 404),
            hang_up,
            Response(status=410),
        ]
        for _ in range(5):
            endpoint.test()

    errors = [attempt["error"] for attempt in endpoint.attempts(outcome="failed")]
    assert (elsewhere.requests, len(errors)) == ([], 5)
    assert errors[0] == "HTTP 307. Redirects are not followed."
    assert "is disabled" in caplog.text
    assert TOKEN not in str(errors) + caplog.text


def test_a_silent_receiver_times_out_and_an_endless_body_is_left(endpoint, receiver, monkeypatch):
    given_up = threading.Event()
    receiver.script = [Response(itertools.repeat(b"x" * 4096)), lambda _: given_up.wait(30) and Response()]
    endpoint.test()
    monkeypatch.setattr(sending, "TIME_LIMIT_SECONDS", 0.2)
    endpoint.test()
    given_up.set()

    assert [one["error"] for one in endpoint.attempts()] == [None, "No response within 0.2 s."]


def test_a_stuck_receiver_gets_one_send_and_holds_up_nobody(endpoint, make_endpoint, receiver, hold, later):
    for _ in range(3):
        endpoint.queue_test()
    release = hold()
    with FakeReceiver() as healthy:
        make_endpoint(healthy.url).test()
    later(seconds=11)
    assert (len(receiver.requests), len(healthy.requests)) == (1, 1)

    release()
    assert receiver.ids() == [send["event_id"] for send in endpoint.sends()]


def test_a_slow_receiver_changes_lanes_until_it_is_quick(endpoint, workers, later, monkeypatch):
    lanes, post = [], sending.post

    def spy(*args):
        lanes.append(current_task.name)
        return post(*args)

    monkeypatch.setattr(sending, "post", spy)
    monkeypatch.setattr(sending, "SLOW_SECONDS", 0)
    endpoint.test()
    monkeypatch.setattr(sending, "SLOW_SECONDS", 60)
    endpoint.queue_test()
    workers.lose_messages()
    later(seconds=2)
    endpoint.test()

    assert lanes == [SEND_TASK, SLOW_SEND_TASK, SEND_TASK]


def test_a_send_outlives_its_worker(endpoint, receiver, workers, later, monkeypatch):
    def die(*args):
        raise SystemExit

    send = endpoint.queue_test()
    with monkeypatch.context() as patch:
        patch.setattr(sending, "post", die)
        with pytest.raises(SystemExit):
            workers.run()
    later(seconds=50)
    assert receiver.requests == []
    later(seconds=11)

    assert receiver.ids() == [send["event_id"]]
    assert [attempt["outcome"] for attempt in endpoint.attempts()] == ["unknown", "succeeded"]


@pytest.mark.parametrize("meanwhile", ["lease lost", "moved"])
def test_a_late_410_disables_nothing(api, endpoint, receiver, hold, later, meanwhile):
    endpoint.queue_test()
    release = hold(410)
    if meanwhile == "moved":
        api.patch(endpoint.path, {"url": receiver.url})
    else:
        later(seconds=61)
    release()

    assert [attempt["status"] for attempt in endpoint.attempts()] == [410, 204]
    assert (endpoint.get()["enabled"], endpoint.sends()[0]["state"]) == (True, "sent")


def test_an_erased_event_is_not_sent(endpoint, receiver):
    erased = endpoint.queue_test()
    empty_events(Event.objects.all(), RemovedBy.ERASURE)
    kept = endpoint.test()

    assert receiver.ids() == [kept["event_id"]]
    assert [send["state"] for send in endpoint.sends()] == ["event_deleted", "sent"]
    assert endpoint.post(f"sends/{erased['id']}/resend").json()["code"] == "event_deleted"


def test_sends_wait_while_the_tenant_is_suspended(endpoint, receiver, later):
    endpoint.queue_test()
    Tenant.objects.update(suspended_at=timezone.now())
    later(minutes=1)
    assert receiver.requests == []

    Tenant.objects.update(suspended_at=None)
    later(seconds=2)
    assert len(receiver.requests) == 1


def test_the_log_is_kept_for_thirty_days(endpoint, clock):
    endpoint.test()
    clock.advance(days=2)
    recent = endpoint.test()
    clock.advance(days=29)
    prune_old_records()

    assert [send["id"] for send in endpoint.sends()] == [recent["id"]]
    assert WebhookAttempt.objects.get().send_id == recent["id"]


def test_an_outcome_outlasts_an_outage_of_the_database(endpoint, receiver, later, outage, monkeypatch):
    monkeypatch.setattr(sending, "post", outage.begins_after(sending.post))
    endpoint.test()
    later(minutes=5)

    assert (outage.is_over, len(receiver.requests)) == (True, 1)
