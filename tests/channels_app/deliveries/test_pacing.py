from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.cache import cache
from django.utils import timezone

from channels_app.models import Delivery, DeliveryAttempt


@pytest.fixture
def drain(install, settings, clock, workers):
    settings.THROUGHLINE_PACE_SENDS = True

    def send_everything():
        workers.sweep()
        while head := Delivery.objects.exclude(due_at=None).order_by("due_at").first():
            clock.set(max(head.due_at, timezone.now()) + timedelta(milliseconds=20))
            workers.sweep()

    return send_everything


def test_wecom_is_sent_no_more_than_it_would_silently_discard(make_bot, model, drain, workers):
    wecom = make_bot("wecom")
    paragraphs = [f"{number} " + "字" * 600 for number in range(40)]
    model.script("\n\n".join(paragraphs), "quick")
    assert len(wecom.say("a report, please")) < 30
    assert wecom.say("hello", chat="200", sender="200")[-1:] == ["quick"]
    drain()

    assert wecom.texts("100") == paragraphs


def test_weixin_never_gets_a_third_send_within_a_second(make_bot, model, drain):
    weixin = make_bot("weixin")
    weixin.fake.throttles = True
    paragraphs = [f"{number} " + "字" * 1500 for number in range(4)]
    model.script("\n\n".join(paragraphs))
    weixin.say("a report, please")
    for user in ("200", "300", "400"):
        weixin.say("hello", sender=user)
    drain()

    assert weixin.texts("100") == paragraphs
    assert len(weixin.texts()) == len(weixin.fake.attempts) == 7


def test_a_broadcast_keeps_to_the_bots_rate(telegram, drain, monkeypatch):
    adapter = type(telegram.channel.adapter())
    monkeypatch.setattr(adapter, "capabilities", replace(adapter.capabilities, sends_per_second=2))
    for number in range(1, 13):
        telegram.receive("/help", chat=str(number), sender=str(number))
    drain()

    seconds = Counter(
        int(at.timestamp()) for at in DeliveryAttempt.objects.values_list("created_at", flat=True)
    )
    assert len(telegram.texts()) == 12
    assert len(seconds) >= 5


def test_a_cache_that_fails_stops_no_send(telegram, drain, monkeypatch):
    monkeypatch.setattr(cache, "get", lambda *arguments: 1 / 0)

    assert telegram.say("hello") == ["re: hello"]
