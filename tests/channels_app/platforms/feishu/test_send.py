import time
from types import SimpleNamespace

import pytest
import time_machine

from channels_app.platforms import tokens
from channels_app.platforms.base import Destination, Outcome
from tests.channels_app.platforms.support import DM, adapter_for, answering, outgoing
from tests.fakes.feishu import FakeFeishu, refusal
from tests.fakes.platform import ACCEPT_THEN_HANG_UP, Sent
from tests.fakes.server import HangUp


@pytest.mark.parametrize("suffix", ["", "/open-apis"])
def test_formatted_text_goes_as_a_post(feishu, suffix):
    adapter_for(feishu, api_base=feishu.url + suffix).send(outgoing("**Hi**", formatted=True))
    assert feishu.sent == [Sent("100", None, "**Hi**", True, None)]


def test_what_is_too_large_for_a_post_passes_as_text(feishu):
    outcomes = [
        adapter_for(feishu).send(outgoing("字" * 11_000, formatted=form)).outcome for form in (True, False)
    ]
    assert outcomes == [Outcome.MARKUP_REFUSED, Outcome.SENT]


def test_repeating_an_unknown_send_shows_it_once(feishu):
    adapter, message = adapter_for(feishu), outgoing(key="k" * 50)
    feishu.script(ACCEPT_THEN_HANG_UP)
    assert [adapter.send(message).outcome for _ in range(2)] == [Outcome.UNKNOWN, Outcome.SENT]
    assert [attempt["uuid"] for attempt in feishu.attempts] == ["k" * 50] * 2
    assert feishu.texts() == ["Hello"]


def test_a_recalled_question_is_answered_in_the_chat(feishu):
    destination = answering(feishu, group=True, thread="omt_1")
    feishu.recall(destination.reply_to)
    assert adapter_for(feishu).send(outgoing("Hi", destination)).outcome is Outcome.SENT
    assert feishu.sent == [Sent("100", None, "Hi", False, None)]


def test_a_reply_of_unknown_outcome_does_not_spill_out_of_its_topic(feishu):
    feishu.script(ACCEPT_THEN_HANG_UP)
    result = adapter_for(feishu).send(outgoing("Hi", answering(feishu, group=True, thread="omt_1")))
    assert (result.outcome, len(feishu.attempts)) == (Outcome.UNKNOWN, 1)


def test_a_topic_with_nothing_to_reply_to_gets_its_message_in_the_chat(feishu):
    adapter_for(feishu).send(outgoing("Hi", Destination("group", "oc_1", "omt_1")))
    assert feishu.sent == [Sent("oc_1", None, "Hi", False, None)]


@pytest.mark.parametrize("message_id", ["..", "a/b?c#d", "消息 1"])
def test_a_message_id_cannot_change_the_path(feishu, message_id):
    adapter_for(feishu).send(outgoing("Hi", answering(feishu, group=True, id=message_id)))
    assert [message.reply_to for message in feishu.sent] == [message_id]


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        *((code, Outcome.RETRY) for code in (11232, 11233, 11247, 230020, 1000004, 99991400, 1500, 2200)),
        *((code, Outcome.UNKNOWN) for code in (18121, 230049)),
        *((code, Outcome.REFUSED) for code in (11248, 230002, 230018, 230022, 230075, 99992356, 99999999)),
        *((code, Outcome.BAD_CREDENTIALS) for code in (99991401, 99991403, 99991662, 99991672, 99991673)),
        *((code, Outcome.BAD_CREDENTIALS) for code in (11207, 230006, 99991543)),
        *((code, Outcome.MARKUP_REFUSED) for code in (11246, 230001, 230025, 230099, 239999)),
    ],
)
@pytest.mark.parametrize("status", [200, 400])
def test_the_code_decides_and_not_the_status(feishu, code, outcome, status):
    feishu.script(refusal(code, "no", status=status).response)
    assert adapter_for(feishu).send(outgoing(formatted=True)).outcome is outcome


def test_one_token_serves_an_account_until_it_is_about_to_expire(feishu, settings):
    # Not Redis, which keeps a clock of its own.
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    account_id, issued = adapter_for(feishu).account.id, []
    for seconds_later in (0, 6000, 7100):
        with time_machine.travel(time.time() + seconds_later):
            adapter_for(feishu, account_id=account_id).send(outgoing())
        issued.append(feishu.tokens_issued)
    assert issued == [1, 1, 2]


def test_a_token_is_not_lent_to_another_account_secret_or_host(feishu):
    adapter = adapter_for(feishu)
    adapter.send(outgoing())
    wrong_secret = adapter_for(feishu, account_id=adapter.account.id, app_secret="mistyped")
    assert wrong_secret.send(outgoing()).outcome is Outcome.BAD_CREDENTIALS
    adapter_for(feishu).send(outgoing())
    with FakeFeishu() as other_host:
        adapter_for(other_host, account_id=adapter.account.id).send(outgoing())
    assert (feishu.tokens_issued, other_host.tokens_issued) == (2, 1)


def test_the_cache_sees_no_secret(feishu, monkeypatch):
    stored = []
    monkeypatch.setattr(tokens, "cache", SimpleNamespace(get={}.get, set=lambda *entry: stored.append(entry)))
    adapter_for(feishu).send(outgoing())
    assert len(stored) == 1
    assert feishu.token not in str(stored)
    assert feishu.credentials["app_secret"] not in str(stored)


def test_a_cache_that_is_down_does_not_stop_a_send(feishu, monkeypatch):
    def fail(*_):
        raise ConnectionError

    monkeypatch.setattr(tokens, "cache", SimpleNamespace(get=fail, set=fail))
    assert adapter_for(feishu).send(outgoing()).outcome is Outcome.SENT


def test_a_token_cached_under_an_old_secret_key_is_replaced(feishu, settings):
    adapter = adapter_for(feishu)
    adapter.send(outgoing())
    settings.SECRET_KEY = "rotated"
    assert (adapter.send(outgoing()).outcome, feishu.tokens_issued) == (Outcome.SENT, 2)


def test_an_expired_token_is_replaced(feishu):
    adapter = adapter_for(feishu)
    adapter.send(outgoing("1"))
    feishu.expire_token()
    adapter.send(outgoing("2"))
    adapter.send(outgoing("3"))
    assert (feishu.texts(), feishu.tokens_issued) == (["1", "2", "3"], 2)


def test_a_token_is_refreshed_only_once(feishu):
    feishu.script(*[refusal(99991663, "Invalid access token").response] * 3)
    assert adapter_for(feishu).send(outgoing()).outcome is Outcome.BAD_CREDENTIALS
    assert len(feishu.attempts) == 2


def test_a_lost_token_response_means_that_nothing_was_sent(feishu, monkeypatch):
    def hang_up(_):
        raise HangUp

    monkeypatch.setattr(feishu, "handle", hang_up)
    assert adapter_for(feishu).send(outgoing()).outcome is Outcome.RETRY


def test_the_typing_reaction_is_taken_down(feishu):
    take_down = adapter_for(feishu).show_typing(answering(feishu, id="om_1"))
    assert feishu.reactions == ["om_1"]
    take_down()
    assert feishu.reactions == []


def test_no_message_means_no_typing_reaction(feishu):
    assert (adapter_for(feishu).show_typing(DM), feishu.requests) == (None, [])
