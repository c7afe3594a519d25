"""Whatever arrives, an adapter raises only what the webhook view expects."""

import pytest
import time_machine
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.base import IncomingMessage, Malformed, Unverified
from tests.channels_app.platforms.support import VECTORS, offline_adapter, parse, vector_id, vectors, webhook
from tests.support.awkward import AWKWARD, paths, replaced, texts, values


def check_parse(platform, payload):
    try:
        events = parse(platform, payload)
    except Malformed as error:
        events, explanation = [], str(error)
    else:
        explanation = ""
    assert explanation.isascii()
    for event in events:
        if isinstance(event, IncomingMessage):
            ids = [event.dedupe_key, event.chat_id, event.sender_id, event.message_id]
            others = [event.text, event.thread_id, event.sender_name, event.chat_name, *event.other_mentions]
            assert all(ids)
            assert all(isinstance(value, str) for value in ids + others)


@pytest.mark.parametrize(("platform", "vector"), vectors("samples"), ids=vector_id)
def test_every_field_with_every_wrong_type(platform, vector):
    for path in paths(vector["payload"]):
        for value in AWKWARD:
            check_parse(platform, replaced(vector["payload"], path, value))


@settings(max_examples=300)
@given(st.sampled_from(vectors("samples")), st.data())
def test_mutated_samples(platform_and_vector, data):
    platform, vector = platform_and_vector
    payload = vector["payload"]
    for _ in range(2):
        payload = replaced(payload, data.draw(st.sampled_from(list(paths(payload)))), data.draw(values))
    check_parse(platform, payload)


@settings(max_examples=200)
@given(st.sampled_from(vectors("requests")), st.data())
def test_mutated_requests(platform_and_vector, data):
    platform, vector = platform_and_vector
    body, headers = vector["body"].encode(), dict(vector.get("headers", {}))
    match data.draw(st.sampled_from(["bytes", "field", "header"] if headers else ["bytes", "field"])):
        case "bytes":
            cut = data.draw(st.integers(0, len(body)))
            body = body[:cut] + data.draw(st.binary(max_size=4)) + body[cut + 1 :]
        case "field":
            path = data.draw(st.sampled_from(list(paths(vector["body"]))))
            body = replaced(vector["body"], path, data.draw(values)).encode()
        case "header":
            headers[data.draw(st.sampled_from(sorted(headers)))] = data.draw(texts)
    adapter = offline_adapter(platform, **vector.get("secrets", {}))
    try:
        with time_machine.travel(VECTORS[platform]["now"]):
            payload = adapter.verify(webhook(body, headers))
    except (Unverified, Malformed):
        return
    check_parse(platform, payload)


def test_malformed_names_the_field():
    payload = replaced(VECTORS["telegram"]["samples"][0]["payload"], ("message", "chat", "id"), True)
    with pytest.raises(Malformed, match=r"^message\.chat\.id must be"):
        parse("telegram", payload)
