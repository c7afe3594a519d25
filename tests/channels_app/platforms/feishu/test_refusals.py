"""What becomes of an answer that Feishu refuses for a cause other than its markup."""

import pytest

from channels_app.models import Delivery
from tests.fakes.feishu import FakeFeishu, refusal


@pytest.mark.parametrize(
    ("code", "status", "advice"),
    [
        (99991401, 400, "allowlist"),
        (99991662, 400, "Enable"),
        (99991673, 400, "Install"),
        (99991403, 429, "quota"),
    ],
)
def test_an_app_that_cannot_send_holds_its_answer_until_it_can(make_bot, api, workers, code, status, advice):
    bot = make_bot(FakeFeishu())
    channel = f"/channels/{bot.channel.slug}"
    bot.fake.script(refusal(code, "no", status=status).response)
    assert bot.say("hello") == []
    assert (Delivery.objects.get().state, len(bot.fake.attempts)) == ("held", 1)
    assert advice in api.get(channel).json()["unhealthy_reason"]

    assert api.post(f"{channel}/check").json()["ok"]
    workers.sweep()
    assert [sent.formatted for sent in bot.fake.sent] == [True]


@pytest.mark.parametrize("code", [11232, 11233, 11247])
def test_a_rate_limit_is_waited_out_and_the_answer_keeps_its_markup(make_bot, workers, clock, code):
    bot = make_bot(FakeFeishu())
    bot.fake.script(refusal(code, "trigger rate limit").response)
    assert bot.say("hello") == []
    clock.advance(seconds=2)
    workers.sweep()
    assert [sent.formatted for sent in bot.fake.sent] == [True]
