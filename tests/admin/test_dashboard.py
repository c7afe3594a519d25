import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from channels_app.models import Channel, ChannelUser
from sessions_app.models import Chat, Session, Turn
from tests.admin.adding_up import figures_that_add_up
from tests.admin.world import MODELS
from tests.support.admin import logged_in, url, words
from tests.support.factories import AgentFactory, TenantFactory, UserFactory
from tests.support.unscoped import unscoped


def charts(client):
    cards = client.get("/admin/").context["cards"][:4]
    return {one["label"]: one["data"][-3:] for card in cards for one in json.loads(card["data"])["datasets"]}


def attention(client):
    return {item.text: item for item in client.get("/admin/").context["attention"]}


def test_the_charts_count_by_the_tenants_day(staff, telegram, configure, clock, workers, rival):
    configure(tenant={"timezone": "Asia/Shanghai"}, agents=[{"prices": {"input": 10**4, "output": 10**4}}])
    telegram.say("one")
    telegram.say("/new")
    telegram.say("two")
    rival.say("not ours")
    clock.advance(hours=7)  # past midnight there
    telegram.say("three", chat="200", sender="200")
    clock.advance(hours=23.5)
    workers.sweep()

    shown = charts(staff)
    assert (shown["open"], shown["messages"]) == ([1, 2, 1], [3, 1, 0])
    assert (shown["manual"], shown["idle"], shown["daily"]) == ([1, 0, 0], [0, 0, 1], [0, 0, 0])
    assert sum(shown["USD"]) == pytest.approx(sum(float(turn.cost or 0) for turn in Turn.objects.all()))
    assert shown["USD"][0] > shown["USD"][1] > 0


def test_an_empty_install_shows_each_next_step(workers, model):
    client = logged_in(UserFactory(is_superuser=True))
    assert "Add a tenant" in words(client.get("/admin/"), "next-step")
    tenant = TenantFactory()
    AgentFactory(tenant=tenant)
    assert "connect a model" in words(client.get("/admin/"), "next-step")
    assert "no tenant's staff" in words(logged_in(UserFactory()).get("/admin/"))


def test_the_demo_fills_every_chart_and_each_warning_links_to_its_rows(workers):
    unscoped(call_command, "demo", "--customers", "2", stdout=io.StringIO())
    client = logged_in(UserFactory(is_superuser=True))
    assert not Channel.objects.exclude(slug="api_server").filter(enabled=True).exists()

    waiting, *counted = attention(client).values()
    assert len(client.get(waiting.url).context["waiting"]) == waiting.count == 1
    assert len(counted) == 5
    for item in counted:
        assert len(client.get(item.url).context["cl"].result_list) == item.count, item
    shown = figures_that_add_up(client, "/admin/")
    assert all(number > 0 for figure in shown.values() for number in figure.values())
    assert shown["Resets"][""] == Session.objects.filter(end_reason__in=["idle", "daily", "manual"]).count()
    assert Session.objects.filter(end_reason="undo").exists()  # which is archived, but is no reset
    assert figures_that_add_up(client, reverse("admin:usage"))["Spend"] == shown["Spend"]
    assert set(Turn.objects.values_list("miss_cause", flat=True)) >= {"first_request", "compacted"}
    with pytest.raises(CommandError, match="exists already"):
        unscoped(call_command, "demo")


def test_query_counts_do_not_grow_with_the_rows(rows, staff, telegram, api, model):
    def counts():
        session = Session.objects.filter(chat__external_id="100", chat__channel="telegram").latest("number")
        pages = [session, session.turns.latest("created_at"), rows[Chat], rows[ChannelUser]]
        paths = {str(type(row)): url(type(row), "change", row.pk) for row in pages}
        found = {}
        for name, path in (
            paths
            | {"dashboard": "/admin/", "usage": reverse("admin:usage")}
            | {one: url(one, "changelist") for one in MODELS}
        ).items():
            with CaptureQueriesContext(connection) as queries:
                assert staff.get(path).status_code == 200
            found[name] = len(queries)
        return found

    def add(number):
        telegram.say("hello", chat=f"20{number}", sender=f"20{number}")
        for text in ("/new", "one", "two", "/undo", "/remind in 2h stretch", *["more"] * number):
            telegram.say(text)

    telegram.channel.update(messages_per_minute=0)
    add(0)  # its session takes the job's note, which costs a query of its own
    add(1)
    counts()  # fills Django's cache of content types
    few = counts()
    add(2), add(5)
    assert counts() == few
    assert max(few.values()) <= 40
