"""The database goes down during a call. What the call did is stored afterwards, and is not done again."""

from math import inf

import pytest
from django.db import OperationalError

from channels_app.deliveries import sending
from channels_app.deliveries.calling import Call
from channels_app.models import Channel, Delivery, DeliveryAttempt, LogEntry
from channels_app.platforms.base import Outcome, SendResult
from sessions_app.core import database
from sessions_app.models import Turn
from sessions_app.tools.mcp.connection import McpTools
from sessions_app.turns import run
from tests.fakes.platform import Migrated
from tests.support.live import deleting


@pytest.fixture
def much_later(later):
    def outwait_leases():
        later(seconds=61)
        later(seconds=3)

    return outwait_leases


def test_the_model_is_not_asked_again(telegram, model, outage, monkeypatch):
    monkeypatch.setattr(run, "complete", outage.begins_after(run.complete))

    assert telegram.say("hello") == ["re: hello"]
    assert (outage.is_over, len(model.calls), Turn.objects.get().lost_leases) == (True, 1, 0)


def test_an_approved_call_keeps_its_result(telegram, shop, model, outage, monkeypatch):
    monkeypatch.setattr(McpTools, "call", outage.begins_after(McpTools.call))
    model.script(deleting())
    telegram.say("go")

    assert telegram.say("/approve")[-1] == "re: Deleted Bo."
    assert outage.is_over


@pytest.mark.parametrize("text", ["hello", "/new"])
def test_a_send_that_is_news_for_the_channels_health_shows_once(
    telegram, outage, monkeypatch, much_later, text
):
    monkeypatch.setattr(Call, "make", outage.begins_after(Call.make))
    telegram.say(text)
    much_later()

    assert (outage.is_over, len(telegram.texts())) == (True, 1)
    assert DeliveryAttempt.objects.get().outcome == "sent"
    assert Channel.objects.get(platform="telegram").seen("sending").is_working


def test_an_answer_that_has_a_preview_to_look_up_is_still_sent(telegram, writing, outage, monkeypatch):
    telegram.receive("hello", chat="-300", group=True, mention=True)
    answer = writing(telegram, "One ").until_shown("One")
    monkeypatch.setattr(sending, "destination_of", outage.begins_after(sending.destination_of))
    answer.write("two.")
    answer.end()

    assert (outage.is_over, telegram.texts()) == (True, ["One two."])
    assert DeliveryAttempt.objects.get().outcome == "sent"


def test_a_refused_send_is_logged_once(telegram, outage, monkeypatch):
    monkeypatch.setattr(Call, "make", lambda *_: SendResult(Outcome.BAD_CREDENTIALS, "Unauthorized"))
    monkeypatch.setattr(sending, "_record", outage.begins_after(sending._record))
    telegram.say("hello")

    assert (outage.is_over, LogEntry.objects.filter(what="not_sent").count()) == (True, 1)


def test_a_groups_move_is_followed(telegram, outage, monkeypatch, much_later):
    monkeypatch.setattr(Call, "make", outage.begins_after(Call.make))
    telegram.fake.script(Migrated(-100300))
    telegram.say("hello", chat="-300", group=True, mention=True)
    much_later()

    assert (outage.is_over, len(telegram.texts("-100300"))) == (True, 1)
    assert list(DeliveryAttempt.objects.order_by("pk").values_list("outcome", flat=True)) == ["retry", "sent"]


def test_the_wait_has_an_end(telegram, outage, monkeypatch, much_later):
    monkeypatch.setattr(database, "_LONGEST_OUTAGE_SECONDS", 0.01)
    monkeypatch.setattr(run, "complete", outage.begins_after(run.complete, refusals=inf))
    with pytest.raises(OperationalError):
        telegram.say("hello")
    outage.refusals_left = 0
    much_later()

    assert (Turn.objects.get().lost_leases, Delivery.objects.get().state) == (1, "sent")
