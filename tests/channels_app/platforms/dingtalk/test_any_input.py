"""Whatever arrives, the adapter raises only what the webhook view expects."""

from contextlib import suppress

import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.base import Malformed, Unverified
from tests.channels_app.platforms.dingtalk.support import SAMPLES, VECTORS, callback, offline_adapter
from tests.channels_app.platforms.support import must_not_ask
from tests.support.awkward import AWKWARD, paths, replaced, texts, values

GROUP = SAMPLES["group_mention_command"]
QUOTED = {"msgId": "m", "senderNick": "Wen", "content": {"richText": [{"content": "a"}]}}
PAYLOADS = [*SAMPLES.values(), GROUP | {"text": {"content": "Why?", "repliedMsg": QUOTED}}]


def check_parse(payload, **credentials):
    with suppress(Malformed):
        for message in offline_adapter(**credentials).parse(payload, must_not_ask):
            assert all([message.dedupe_key, message.chat_id, message.sender_id])
            strings = [message.text, message.sender_name, message.chat_name, *message.route.values()]
            assert all(isinstance(value, str) for value in strings)


def test_every_field_with_every_wrong_type():
    for payload in PAYLOADS:
        for path in paths(payload):
            for value in AWKWARD:
                check_parse(replaced(payload, path, value))


@settings(max_examples=100)
@given(st.lists(texts, max_size=4), st.integers(0, 2), st.sampled_from(["", "demo_example_bot"]), texts)
def test_any_rich_text_and_session_webhook(items, others, bot_name, url):
    changes = {
        "msgtype": "richText",
        "content": {"richText": [{"text": item} for item in items]},
        "atUsers": [{"dingtalkId": str(number)} for number in range(others)],
        "sessionWebhook": f"https://{url}",
    }
    check_parse(GROUP | changes, bot_name=bot_name)


@settings(max_examples=100)
@given(st.data())
def test_mutated_requests(data):
    valid = VECTORS["requests"][0]
    body, headers = valid["body"], dict(valid["headers"])
    match data.draw(st.sampled_from(["bytes", "field", "header"])):
        case "bytes":
            body = body.encode()[: data.draw(st.integers(0, len(body)))] + data.draw(st.binary(max_size=8))
        case "field":
            body = replaced(body, data.draw(st.sampled_from(list(paths(body)))), data.draw(values)).encode()
        case "header":
            body = body.encode()
            headers[data.draw(st.sampled_from(sorted(headers)))] = data.draw(texts | st.integers().map(str))
    with suppress(Unverified, Malformed), time_machine.travel(VECTORS["now"]):
        check_parse(offline_adapter().verify(callback(body, headers)))
