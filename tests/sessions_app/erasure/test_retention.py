import threading
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sessions_app.events.log import emit
from sessions_app.models import Event, Session, UsageDay
from sessions_app.retention import removal, sessions, sweep
from sessions_app.tasks import expire_content
from tests.fakes.model import Call, Reply
from tests.support.unscoped import unscoped

OLD = "zebra-old"


@pytest.fixture(autouse=True)
def week(tenant, configure):
    configure(session_reset={"mode": "none"})
    tenant.retention_days = 7
    tenant.save(update_fields=["retention_days"])


def test_old_content_goes_while_usage_and_jobs_stay(api, rival, tenant, telegram, workers, hourly, traces):
    rival.start("kept without a period")
    telegram.say(OLD)
    telegram.post(telegram.fake.media_message("file", OLD.encode(), name="a.txt"))
    workers.run()
    digest = {"schedule": "every 7d", "text": "digest", "session_id": api.sessions()[0]["id"]}
    job = api.post("/jobs", digest).json()
    api.post(f"/jobs/{job['id']}/run")
    telegram.say(f"/title {OLD}")
    telegram.say("/new")
    api.start(OLD)
    emit(tenant.pk, Event.Type.TURN_REQUESTED, {"text": OLD})
    usage = list(UsageDay.objects.values())

    hourly(days=6)
    assert len(api.sessions()) == 2
    hourly(days=1, hours=1)

    assert (traces(OLD), api.sessions(), len(rival.sessions())) == (set(), [], 1)
    assert list(UsageDay.objects.values()) == usage
    assert telegram.texts().count("digest") == 2
    assert [bool(run["output"]) for run in api.get(f"/jobs/{job['id']}/runs").json()["data"]] == [True, False]
    assert telegram.say("hello")


def test_what_an_open_session_inherits_stays_until_it_ends(api, telegram, model, hourly, traces):
    for text in (OLD, "second", "third", "/new", "/resume 1", "/undo"):
        telegram.say(text)
    hourly(days=30)
    assert api.conversation(api.sessions()[-1])[0] == OLD

    model.script("newer answer", f"A summary of {OLD}.")
    for text in ("newer", "/compact", "/new"):
        telegram.say(text)
    assert "compaction" in traces(OLD)
    hourly(hours=1)

    [child] = api.sessions()
    assert traces(OLD) == set()
    assert (child["history_removed_by"], child["parent_session_id"]) == ("retention", None)
    assert api.conversation(child) == ["newer", "newer answer"]
    assert [one["depth"] for one in api.get(f"/sessions/{child['id']}/tree").json()["data"]] == [0]
    assert "removed by retention" in api.get(f"/sessions/{child['id']}/export", format="md").text
    grandchild = api.continue_(child, "more")
    assert (grandchild["status"], grandchild["history_removed_by"]) == ("completed", "retention")
    assert telegram.say("/resume newer") == ["Resumed “newer”."]
    telegram.say("and now?")
    assert "newer answer" in str(model.calls[-1])


def test_a_session_with_no_chat_goes_once_nothing_continues_it(api, hourly):
    parent = api.start("first")
    hourly(days=5)
    child = api.continue_(parent, "second")

    hourly(days=5)
    assert api.conversation(child)[0] == "first"
    hourly(days=3)
    assert api.sessions() == []


def test_a_summary_carried_over_a_reset_goes_with_its_source(configure, telegram, model, hourly, traces):
    configure(session_reset={"mode": "idle", "idle_minutes": 60, "carry_over": True})
    telegram.say(OLD)
    hourly(days=5)
    model.script(f"A summary of {OLD}.", "answer")
    telegram.say("later")
    assert "compaction" in traces(OLD)

    hourly(days=3)

    assert traces(OLD) == set()
    assert "message" in traces("later")


def test_a_redelivery_is_known_for_48_hours(api, tenant, model, hourly, traces):
    tenant.retention_days = 1
    tenant.save()
    api.say(OLD, message_id="m1")
    api.say(f"/new {OLD}", chat_id="c2")
    api.say("fresh", chat_id="c2")
    api.say("/title fresh", chat_id="c2")
    api.say("/new")

    hourly(hours=47)
    api.say(OLD, message_id="m1")
    assert (traces(OLD), len(model.calls)) == (set(), 2)

    hourly(hours=2)
    api.say(OLD, message_id="m1")
    assert len(model.calls) == 3


def test_a_session_resumed_between_two_batches_still_works(
    api, agent, tenant, telegram, model, clock, workers, monkeypatch
):
    agent.update(scheduling=True)
    model.script(Reply(tool_calls=[Call("unknown")]), "done")
    for text in ("first", "second", "/new"):
        telegram.say(text)
    clock.advance(days=8)
    monkeypatch.setattr(removal, "BATCH", 2)
    monkeypatch.setattr(sweep, "WORK_SECONDS", 0)
    while Session.objects.get().messages.count() == 6:
        unscoped(expire_content, tenant.pk, "")
    workers.lose_messages()
    assert Session.objects.get().messages.earliest("number").role == "tool"

    telegram.say("/resume 1")

    assert "third" in telegram.say("third")[0]
    assert "second" in str(model.calls[-1])


def test_continuing_a_session_that_is_being_deleted_finds_it_missing(api, tenant, clock, monkeypatch):
    parent, delete, responses = api.start("first"), sessions._delete_a_batch, []

    def ask():
        responses.append(api.post(f"/sessions/{parent['id']}/continue", {"query": "more"}))
        connection.close()

    def delete_while_asked(session):
        if not (session.messages.exists() or session.turns.exists()):  # the last batch is the session itself
            caller.start()
            time.sleep(0.2)  # for it to reach the lock
        delete(session)

    caller = threading.Thread(target=ask)
    monkeypatch.setattr(sessions, "_delete_a_batch", delete_while_asked)
    clock.advance(days=8)
    unscoped(expire_content, tenant.pk, "")
    caller.join()

    assert (responses[0].status_code, api.sessions()) == (404, [])


def test_what_is_kept_is_not_looked_at_again(api, tenant, hourly):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            unscoped(expire_content, tenant.pk, "")
        return len(captured)

    with_nothing = queries()
    for text in ("one", "two", "/undo"):
        api.say(text)
    hourly(days=30)

    assert len(api.sessions()) == 2
    assert queries() == with_nothing
