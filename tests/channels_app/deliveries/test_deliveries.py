import re
import threading
from datetime import timedelta

import pytest
from django.db import connection

from channels_app.deliveries import sending
from channels_app.deliveries.calling import Call
from channels_app.deliveries.sending import MAX_ATTEMPTS, Attempts, retry_in, sends_on_turn_threads
from channels_app.models import Delivery
from channels_app.platforms.base import Outcome, SendResult
from sessions_app.core.lanes import Lane
from sessions_app.scoping import all_tenants
from tests.fakes.platform import (
    ACCEPT,
    ACCEPT_THEN_HANG_UP,
    ACCEPT_THEN_STALL,
    BLOCKED,
    REJECT_MARKUP,
    SERVER_ERROR,
    Migrated,
    RateLimited,
)
from tests.fakes.server import wait_for

THREE_PARTS = "\n\n".join(digit * 3000 for digit in "123")


def outcomes(delivery):
    return list(delivery.attempts.order_by("pk").values_list("outcome", flat=True))


def test_markdown_arrives_in_the_platforms_dialect(telegram, model):
    model.script("**bold** & <i>text</i>")
    assert telegram.say("hi") == ["bold & <i>text</i>"]
    assert telegram.fake.attempts[0]["text"] == "<b>bold</b> &amp; &lt;i&gt;text&lt;/i&gt;"


def test_a_mass_ping_is_disarmed(feishu, model):
    model.script('<at user_id="all"></at> <AT id=all></AT> wake up')
    [text] = feishu.say("hi")
    assert "wake up" in text
    assert "<at" not in text.lower()


def test_typing_shows_while_the_model_works(bot, slow_answer):
    bot.receive("hello", chat="42")
    finish = slow_answer()
    assert wait_for(lambda: bot.fake.typing) == ["42"]
    finish()
    assert bot.texts() == ["slow answer"]


def test_the_typing_reaction_is_taken_down(feishu):
    feishu.say("hello")
    wait_for(lambda: feishu.fake.typing and not feishu.fake.reactions)
    assert feishu.fake.reactions == []


def test_later_parts_wait_for_a_rate_limited_one_and_other_chats_do_not(telegram, model, later):
    telegram.say("hello", chat="1")
    later(hours=25)
    model.script(THREE_PARTS)
    telegram.fake.script(ACCEPT, RateLimited(5))

    [notice] = telegram.say("tell me more", chat="1")
    assert telegram.say("hi", chat="2") == ["re: hi"]
    later(seconds=3)
    assert telegram.texts("1") == ["re: hello", notice]
    later(seconds=3)

    assert "/resume" in notice
    assert telegram.texts("1")[1:] == [notice, "1" * 3000, "2" * 3000, "3" * 3000]


def test_a_lost_response_is_retried_under_the_same_key(feishu, model, later):
    feishu.fake.script(ACCEPT_THEN_HANG_UP)
    feishu.say("hello")
    later(seconds=2)

    first, second = feishu.fake.attempts
    assert first["uuid"] == second["uuid"]
    assert feishu.texts() == ["re: hello"]
    assert outcomes(Delivery.objects.get(state="sent")) == ["unknown", "sent"]
    assert len(model.calls) == 1


def test_with_no_key_an_unknown_outcome_is_repeated_twice_and_then_shown_as_failed(telegram, model, later):
    telegram.fake.script(*[ACCEPT_THEN_HANG_UP] * 3)
    telegram.say("hello")
    for _ in range(5):
        later(minutes=1)

    delivery = Delivery.objects.get()
    assert outcomes(delivery) == ["unknown"] * 3
    assert delivery.state == "failed"
    assert delivery.error.startswith("unknown")
    assert len(model.calls) == 1


def test_only_the_part_whose_markup_is_refused_is_resent_as_plain_text(telegram, model):
    words = [f"w{number}" for number in range(1500)]
    model.script(
        "{} 👨‍👩‍👧‍👦 [{}](https://example.com/a)\n\n```python\n{}\n```\n\n{} 🙂".format(
            " ".join(words[:700]),
            " ".join(words[700:900]),
            "\n".join(words[900:1400]),
            " ".join(words[1400:]),
        )
        + " 🙂" * 1100
    )
    telegram.fake.script(ACCEPT, REJECT_MARKUP)

    texts = telegram.say("hi")

    assert len(texts) >= 3
    assert [message.formatted for message in telegram.fake.sent] == [True, False] + [True] * (len(texts) - 2)
    assert len(telegram.fake.attempts) == len(texts) + 1
    whole = " ".join(texts)
    assert re.findall(r"w\d+", whole) == words
    assert (whole.count("👨‍👩‍👧‍👦"), whole.count("🙂")) == (1, 1101)


def test_tables_that_feishu_refuses_arrive_as_plain_text(feishu, model):
    model.script("\n\n".join(f"| h{n} | x |\n|---|---|\n| c{n} | y |" for n in range(9)))
    feishu.fake.script(REJECT_MARKUP)

    whole = "\n".join(feishu.say("hi"))

    assert re.findall(r"[hc]\d", whole) == [f"{kind}{n}" for n in range(9) for kind in "hc"]
    refused, *others = feishu.fake.attempts
    assert refused["content"] not in [attempt["content"] for attempt in others]
    assert outcomes(Delivery.objects.get(fell_back_to_plain=True)) == ["markup_refused", "sent"]


def test_a_refused_delivery_fails_with_its_cause_and_leaves_the_order(bot):
    bot.fake.script(BLOCKED)
    assert bot.say("one") == []
    assert bot.say("two") == ["re: two"]

    failed = Delivery.objects.get(state="failed")
    assert failed.error.startswith("refused: ")
    assert failed.attempt_count == 1


def test_retries_are_bounded_and_never_ask_the_model_again(telegram, model, later):
    telegram.fake.script(*[SERVER_ERROR] * MAX_ATTEMPTS)
    telegram.say("hello")
    for _ in range(MAX_ATTEMPTS + 1):
        later(minutes=6)

    assert len(telegram.fake.attempts) == MAX_ATTEMPTS
    assert Delivery.objects.get().state == "failed"
    assert len(model.calls) == 1


def test_a_lost_wake_up_is_made_good_by_the_sweep(telegram, workers):
    telegram.receive("/help")
    workers.lose_messages()
    assert telegram.texts() == []

    workers.sweep()
    assert len(telegram.texts()) == 1


def test_a_platform_that_hangs_holds_only_a_few_of_the_turns_threads(telegram, workers, monkeypatch):
    monkeypatch.setattr(sends_on_turn_threads, "common", 1)
    monkeypatch.setattr(sends_on_turn_threads, "reserve", 0)
    telegram.fake.script(ACCEPT_THEN_STALL)
    telegram.receive("one")
    workers.run_in_background()
    wait_for(telegram.texts)

    telegram.receive("two", chat="200", sender="200")
    workers.run_one()
    assert telegram.texts("200") == []  # left to the deliveries' threads
    workers.run()
    assert telegram.texts("200") == ["re: two"]


def test_a_send_whose_worker_died_is_taken_over(telegram, monkeypatch, later):
    def die(*args):
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(sending, "_send", die)
        with pytest.raises(SystemExit):
            telegram.say("hello")
    later(seconds=50)
    assert telegram.texts() == []
    later(seconds=11)
    later(seconds=3)

    assert telegram.texts() == ["re: hello"]
    assert outcomes(Delivery.objects.get()) == ["unknown", "sent"]


def test_an_outcome_is_stored_while_other_work_holds_the_tenants_connections(telegram, workers, monkeypatch):
    lane, make = Lane("turns", 2, 0, connections_for_each=1), Call.make
    is_held, release = threading.Event(), threading.Event()

    def hold_the_connection():
        connection.ensure_connection()
        is_held.set()
        release.wait(30)

    def send(*given):
        with all_tenants():  # so that it has the same owner as the worker
            lane.submit(hold_the_connection)
        assert is_held.wait(20)
        return make(*given)

    monkeypatch.setattr(Call, "make", send)
    telegram.receive("hello")
    with all_tenants():
        lane.submit(workers.run_one)
    try:
        assert wait_for(lambda: Delivery.objects.filter(state="sent").exists(), timeout=5)
    finally:
        release.set()
        lane.shutdown()


def test_an_answer_follows_a_group_that_moved(telegram, api, later):
    telegram.fake.script(Migrated(-100300))
    telegram.say("hello", chat="-300", group=True, mention=True)
    later(seconds=2)

    assert telegram.texts("-100300") == ["re: [Ada] hello"]
    assert len(api.sessions(session_key="agent:main:telegram:group:-100300")) == 1


def test_a_disabled_channel_sends_nothing(telegram, workers, configure):
    telegram.receive("hello")
    configure(channels=[{"slug": "telegram", "enabled": False}])
    workers.run()

    assert telegram.fake.requests == []
    assert "disabled" in Delivery.objects.get(state="failed").error


def test_a_private_platform_address_is_not_called(telegram, model, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = [f"127.0.0.1:{model.port}"]
    telegram.say("hello")

    assert telegram.fake.requests == []
    assert "THROUGHLINE_PRIVATE_HOSTS" in Delivery.objects.get(state="failed").error


@pytest.mark.parametrize(
    ("result", "count", "unknown", "minutes_since", "key_seconds", "seconds"),
    [
        (SendResult(Outcome.RETRY), 1, 0, 0, 0, 1),
        (SendResult(Outcome.RETRY), 4, 0, 0, 0, 8),
        (SendResult(Outcome.RETRY), 14, 0, 0, 0, 300),
        (SendResult(Outcome.RETRY), 15, 0, 0, 0, None),
        (SendResult(Outcome.RETRY, retry_after=7), 1, 0, 0, 0, 7),
        (SendResult(Outcome.RETRY, retry_after=1e30), 1, 0, 0, 0, 3600),
        (SendResult(Outcome.UNKNOWN), 1, 1, 0, 0, 2),
        (SendResult(Outcome.UNKNOWN), 2, 2, 0, 0, 30),
        (SendResult(Outcome.UNKNOWN), 3, 3, 1, 0, None),
        (SendResult(Outcome.UNKNOWN), 5, 5, 1, 3600, 16),
        (SendResult(Outcome.UNKNOWN), 5, 5, 60, 3600, None),
        (SendResult(Outcome.BAD_CREDENTIALS), 1, 0, 0, 0, None),
    ],
)
def test_the_retry_rule(result, count, unknown, minutes_since, key_seconds, seconds):
    wait = retry_in(result, Attempts(count, unknown, timedelta(minutes=minutes_since)), key_seconds)
    assert wait == (seconds and timedelta(seconds=seconds))


def test_a_chinese_report_reaches_wecom_whole_with_its_tables_header_repeated(make_bot, model):
    wecom = make_bot("wecom")
    prose, rows = (
        "本季度各地区销售稳定增长。" * 300,
        [f"| 第{number}区 | 销售额一百万元 |" for number in range(150)],
    )
    model.script("\n".join([prose, "", "| 地区 | 结果 |", "|---|---|", *rows]))
    parts = wecom.say("报告")

    assert max(len(part.encode()) for part in parts) <= 2048
    assert "".join(parts).count("本季度各地区销售稳定增长。") == 300
    assert re.findall(r"第(\d+)区", "".join(parts)) == [str(number) for number in range(150)]
    with_rows = [part for part in parts if "销售额" in part]
    assert len(with_rows) > 1
    assert all(re.search("地区.*结果", part) for part in with_rows)
