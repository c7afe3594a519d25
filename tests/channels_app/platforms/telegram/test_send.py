import pytest

from channels_app.platforms.base import Destination, Outcome
from tests.channels_app.platforms.support import adapter_for, outgoing
from tests.fakes.platform import Migrated, Sent
from tests.fakes.telegram import bad_request, refusal


def test_formatted_text_goes_as_html(telegram):
    adapter_for(telegram).send(
        outgoing('<b>a &lt; b</b> <a href="https://example.com">c</a>', formatted=True)
    )
    assert telegram.sent == [Sent("100", None, "a < b c", True, None)]


@pytest.mark.parametrize(
    "html",
    ["<b>open", "<b><i>crossed</b></i>", "<h1>title</h1>", "a < b", "<b></b>", "🙂" * 2049],
    ids=range(6),
)
def test_html_that_telegram_cannot_show(telegram, html):
    assert adapter_for(telegram).send(outgoing(html, formatted=True)).outcome is Outcome.MARKUP_REFUSED


@pytest.mark.parametrize(
    ("stored", "sent"), [("-1002000000001", -1002000000001), ("007", "007"), ("@news", "@news")]
)
def test_ids_go_as_they_came(telegram, stored, sent):
    adapter_for(telegram).send(outgoing("Hi", Destination("group", stored, "42")))
    assert telegram.attempts == [{"chat_id": sent, "message_thread_id": 42, "text": "Hi"}]


def test_a_group_that_became_a_supergroup(telegram):
    telegram.script(Migrated(-1009))
    result = adapter_for(telegram).send(outgoing("Hi", Destination("group", "-9")))
    assert (result.outcome, result.new_chat_id, telegram.sent) == (Outcome.CHAT_MOVED, "-1009", [])


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (bad_request("chat not found"), Outcome.REFUSED),
        (bad_request("message thread not found"), Outcome.REFUSED),
        (bad_request("TOPIC_CLOSED"), Outcome.REFUSED),
        (refusal(404, "Not Found"), Outcome.BAD_CREDENTIALS),
    ],
)
def test_refusals_that_plain_text_cannot_mend(telegram, error, outcome):
    telegram.script(error.response)
    assert adapter_for(telegram).send(outgoing(formatted=True)).outcome is outcome


def test_typing_shows_in_the_topic_and_fades_by_itself(telegram):
    assert adapter_for(telegram).show_typing(Destination("group", "-9", "42")) is None
    assert telegram.requests[-1].json == {"chat_id": -9, "message_thread_id": 42, "action": "typing"}
