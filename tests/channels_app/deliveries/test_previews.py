"""What the core promises of previews, whichever the platform."""

import threading

import pytest

from channels_app.deliveries import pacing
from channels_app.deliveries.previews import previewer
from channels_app.models import Delivery, StoredPreview
from channels_app.platforms.base import Pace, Streaming
from channels_app.platforms.telegram.adapter import TelegramAdapter
from sessions_app.models import Chat, Turn
from sessions_app.outbound.effort import computing_for_long
from sessions_app.scoping import tenant_scope
from tests.fakes.platform import ACCEPT_THEN_STALL, RateLimited
from tests.fakes.server import wait_for
from tests.support.cutting_in import CuttingIn

GROUP = {"chat": "-300", "group": True, "mention": True}


def preview_thread_has_ended():
    return not any(thread.name == "preview" for thread in threading.enumerate())


def test_a_quick_answer_is_just_sent(telegram, writing, monkeypatch):
    def after_the_start(*_):
        ticks.append(1)
        return True

    ticks = []
    monkeypatch.setattr(previewer, "START_AFTER_SECONDS", 3600)
    monkeypatch.setattr(previewer.Previewer, "_is_worth_showing", after_the_start)
    monkeypatch.setattr(previewer, "channel_for", lambda chat: ticks.append("statement"))
    telegram.receive("hello", **GROUP)
    answer = writing(telegram, "Quick.")
    wait_for(lambda: len(ticks) > 3)
    answer.end()
    assert (telegram.texts(), telegram.fake.previews, set(ticks)) == (["Quick."], [], {1})


def test_a_channel_can_turn_streaming_off(telegram, writing):
    telegram.channel.update(streaming=False)
    telegram.receive("hello")
    answer = writing(telegram, "Whole.")
    wait_for(preview_thread_has_ended)
    answer.end()
    assert (telegram.texts(), telegram.fake.previews) == (["Whole."], [])


def test_slack_shows_that_the_model_is_thinking(make_bot, writing, monkeypatch):
    monkeypatch.setattr(previewer, "THINKING_AFTER_SECONDS", 0)
    slack = make_bot("slack")
    slack.receive("hello")
    answer = writing(slack, "", reasoning="hm").until_shown("Thinking…")
    answer.write("Yes.")
    answer.end()
    assert slack.texts() == ["Yes."]


def test_an_answer_stays_below_what_was_sent_while_it_was_written(telegram, writing, workers):
    telegram.receive("hello", **GROUP)
    answer = writing(telegram, "The answer ").until_shown("answer")
    [reply] = telegram.say("/title Notes", **GROUP)
    answer.end()
    assert telegram.texts() == [reply, "The answer"]


def test_an_update_that_hangs_neither_delays_the_answer_nor_can_overwrite_it(telegram, writing, monkeypatch):
    monkeypatch.setattr(previewer, "_WAIT_FOR_CALL_SECONDS", 0)
    telegram.receive("hello", **GROUP)
    answer = writing(telegram, "One ").until_shown("One")
    [preview] = telegram.fake.sent
    telegram.fake.script_previews(ACCEPT_THEN_STALL)
    answer.write("two ")
    answer.until_shown("two").write("three.")
    answer.end()

    assert not preview_thread_has_ended()
    [sent] = telegram.fake.sent
    assert (sent.text, sent.id != preview.id) == ("One two three.", True)
    telegram.fake._closing.set()


def test_the_preview_of_an_answer_that_cannot_be_delivered_is_removed_when_that_is_possible(
    telegram, writing, later, api
):
    telegram.receive("hello", **GROUP)
    answer = writing(telegram, "Half ").until_shown("Half")
    telegram.fake.refuse_credentials()
    answer.write("and whole!")
    answer.end()
    assert (Delivery.objects.get().state, StoredPreview.objects.count()) == ("held", 1)

    telegram.fake.refuse_credentials(False)
    assert api.post(f"/channels/{telegram.channel.slug}/check").status_code == 200
    later(minutes=1)
    assert (telegram.texts(), StoredPreview.objects.count()) == (["Half and whole!"], 0)


def test_a_worker_that_froze_while_opening_a_preview_removes_it_itself(
    telegram, model, workers, later, previews, monkeypatch
):
    def freeze(step):
        assert (step, StoredPreview.objects.count()) == ("before the platform", 1)
        later(seconds=61)
        later(seconds=3)

    def around(kind, call):
        if kind == "model" and len(model.calls) == 0:
            cutting_in.plan(1, freeze)
        return call()

    cutting_in = CuttingIn(workers, monkeypatch, around)
    model.script("The first try at it.", "The second.")
    telegram.receive("hello", **GROUP)
    cutting_in.work()
    assert (telegram.texts(), StoredPreview.objects.count()) == (["The second."], 0)


def test_an_interrupted_answer_leaves_only_the_new_one(telegram, writing, agent, model, workers):
    agent.update(while_busy="interrupt")
    telegram.receive("for two", **GROUP)
    answer = writing(telegram, "Booked for two ").until_shown("two")
    model.script("Booked for three.")
    telegram.say("no, three", **GROUP)
    answer.end()
    assert (telegram.texts(), Turn.objects.count()) == (["Booked for three."], 1)


class TestPace:
    @pytest.fixture
    def reserve(self, telegram, settings, clock):
        telegram.say("hello", **GROUP)
        telegram.say("hello")
        settings.THROUGHLINE_PACE_SENDS = True
        clock.advance(hours=1)

        def granted(streaming, *, is_first=False, chat_type="group"):
            chat = Chat.objects.get(chat_type=chat_type)
            return not pacing.reserve_preview(telegram.channel, chat, streaming, 1, is_first=is_first)

        return granted

    def test_edits_leave_half_of_a_groups_burst_to_sends(self, reserve, telegram):
        half = TelegramAdapter.capabilities.group_pace.burst // 2
        assert sum(reserve(Streaming(1, counts_as_send=True)) for _ in range(20)) == half
        assert sum(len(telegram.say("/usage", **GROUP)) for _ in range(half)) == half

    def test_updates_leave_half_of_the_bots_allowance_to_first_words(self, reserve):
        streaming = Streaming(1, bot_pace=Pace(10, 60))
        assert sum(reserve(streaming) for _ in range(20)) == 5
        assert sum(reserve(streaming, is_first=True) for _ in range(20)) == 5

    def test_a_rate_limit_on_a_send_rests_the_previews_that_share_it(self, reserve, telegram, clock):
        telegram.fake.script(RateLimited(30))
        telegram.say("/usage", **GROUP)
        shared, own = Streaming(1, bot_pace=Pace(10, 1)), Streaming(1)
        assert [reserve(own), reserve(shared, chat_type="dm"), reserve(own, chat_type="dm")] == [
            False,
            False,
            True,
        ]
        clock.advance(seconds=31)
        assert reserve(shared)


def test_a_long_preview_waits_for_its_tenants_other_long_work(telegram, writing, tenant):
    telegram.receive("hello", **GROUP)
    with tenant_scope(tenant.pk), computing_for_long():
        answer = writing(telegram, "word " * 2001)
        with pytest.raises(AssertionError):
            wait_for(lambda: telegram.fake.previews, timeout=1)
    answer.until_shown("word").end()

    assert " ".join(telegram.texts()).split() == ["word"] * 2001
