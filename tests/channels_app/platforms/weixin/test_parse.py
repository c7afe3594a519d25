import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.base import Attachment, Malformed, Quote, Unverified
from tests.channels_app.platforms.support import webhook
from tests.channels_app.platforms.weixin.support import OFFLINE, VECTORS, parse
from tests.fakes.weixin import text_item
from tests.support.awkward import AWKWARD, paths, replaced, values

PAYLOADS = [sample["payload"] for sample in VECTORS["samples"]]


def read(**changes):
    return parse({"msgs": [PAYLOADS[0]["msgs"][0] | changes]})


@pytest.mark.parametrize("changes", [{"message_type": 2}, {"from_user_id": "b1@im.bot"}, {"group_id": "g1"}])
def test_only_a_users_direct_message_is_read(changes):
    assert read(**changes) == []


@pytest.mark.parametrize("items", [[{"type": 99}], [{}], []])
def test_an_unsupported_message_is_an_attachment(items):
    assert read(item_list=items, message_id=7)[0].attachments == (Attachment("other", "7"),)


def test_every_item_is_read():
    (message,) = read(item_list=[text_item("one"), {"type": 3}, {"type": 5}, text_item("two")])
    assert message.text == "one\ntwo"
    assert [(one.kind, one.transcribed) for one in message.attachments] == [
        ("voice", False),
        ("video", False),
    ]


def test_an_items_id_stands_in_for_a_missing_one():
    assert read(message_id=None, item_list=[text_item("hi") | {"msg_id": "v1:9"}])[0].dedupe_key == "v1:9"


@pytest.mark.parametrize("unusable", [None, 7.45e18])
def test_a_message_without_a_usable_id_is_known_by_its_content(unusable):
    first, again, other = (read(message_id=unusable, seq=seq)[0] for seq in (1, 1, 2))
    assert first.dedupe_key == again.dedupe_key != other.dedupe_key


def test_a_message_of_an_unknown_type_is_no_command():
    (message,) = read(message_type=9, message_id=7, item_list=[text_item("/new")])
    assert (message.text, message.attachments) == ("", (Attachment("other", "7"),))


def test_a_selection_in_a_quote_is_no_argument_of_a_command():
    reference = {"svr_id": "5", "partial_text": {"start": "a", "end": "z"}}
    assert read(item_list=[text_item("/retry") | {"ref_msg": reference}])[0].text == "/retry"


def test_a_message_with_no_context_token_leaves_the_stored_one():
    assert read(context_token="")[0].route == {}


@pytest.mark.parametrize(
    ("reference", "quote"),
    [
        ({"svr_id": 2**63 + 1}, Quote(message_id="9223372036854775809")),
        ({"title": "a.pdf", "message_item": {"type": 4, "msg_id": "5"}}, Quote(message_id="5")),
        ({"title": "It was…", "message_item": text_item("It was late")}, Quote("It was late")),
        ({}, None),
    ],
)
def test_quotes(reference, quote):
    assert read(item_list=[text_item("why?") | {"ref_msg": reference}])[0].quote == quote


def check_parse(payload):
    try:
        events = parse(payload)
    except Malformed:
        return
    for event in events:
        assert all([event.dedupe_key, event.chat_id, event.sender_id, event.text or event.attachments])
        texts = [event.dedupe_key, event.chat_id, event.text, *event.route.values()]
        texts += [text for one in event.attachments for text in (one.ref, one.name, *one.locator.values())]
        assert all(isinstance(text, str) for text in texts)


def test_every_field_with_every_wrong_type():
    for payload in PAYLOADS:
        for path in paths(payload):
            for value in AWKWARD:
                check_parse(replaced(payload, path, value))


@settings(max_examples=120)
@given(st.sampled_from(PAYLOADS), st.data())
def test_mutated_and_arbitrary_input(payload, data):
    for _ in range(2):
        payload = replaced(payload, data.draw(st.sampled_from(list(paths(payload)))), data.draw(values))
    check_parse(payload)
    check_parse({"msgs": data.draw(values)})
    with pytest.raises(Unverified):
        OFFLINE.verify(webhook(data.draw(st.binary(max_size=20))))
