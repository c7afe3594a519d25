import threading

import pytest
from django.db import connection, transaction

from config.celery import app
from sessions_app.events.log import emit
from sessions_app.models import CacheGap, Event
from sessions_app.scoping import tenant_scope


def note(tenant, name, session_id=""):
    emit(tenant.pk, Event.Type.KEEP_WARM_STOPPED, {"reason": name}, session_id)


def names(events):
    return [event["data"]["reason"] for event in events]


def test_the_log_is_paged_oldest_first_and_filtered(api, rival, tenant):
    for name in "abcde":
        note(tenant, name, "ses_odd" if name in "ace" else "")

    first = api.get("/events", limit=2).json()
    assert (names(first["data"]), first["has_more"]) == (["a", "b"], True)
    assert names(api.events(after=first["last_id"])) == ["c", "d", "e"]
    assert names(api.events(after=first["last_id"], session_id="ses_odd")) == ["c", "e"]
    assert api.events(type="budget.warning") == rival.events() == []
    assert rival.get("/events", after=first["last_id"]).status_code == 400


def test_a_cursor_skips_no_event_that_commits_after_a_later_one(api, tenant):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer at a time")
    written, may_commit = threading.Event(), threading.Event()

    def slow_writer():
        with tenant_scope(tenant.pk), transaction.atomic():
            note(tenant, "began first")
            written.set()
            may_commit.wait(20)
        connection.close()

    (writer := threading.Thread(target=slow_writer)).start()
    written.wait(20)
    note(tenant, "committed first")
    seen = api.events()
    may_commit.set()
    writer.join()

    assert names(seen + api.events(after=seen[-1]["id"])) == ["committed first", "began first"]


def test_old_records_are_pruned_but_a_quiet_tenants_cursor_lives(api, tenant, clock, workers):
    CacheGap.objects.create(tenant=tenant, seconds=1, cached=0, reused=0, added=0)
    for name in "ab":
        note(tenant, name)
    cursor = api.events()[-1]["id"]
    clock.advance(days=91)
    note(tenant, "c")
    app.send_task("sessions_app.tasks.prune_old_records")
    workers.run()

    assert (names(api.events()), names(api.events(after=cursor))) == (["b", "c"], ["c"])
    assert not CacheGap.objects.exists()
