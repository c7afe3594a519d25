import json

import pytest

from channels_app.platforms.base import Attachment, Malformed
from tests.channels_app.platforms.support import adapter_for, must_not_ask, offline_adapter, parse, sample


def event(message_type, content, base="dm_text"):
    payload = sample("feishu", base)
    content = content if isinstance(content, str) else json.dumps(content)
    payload["event"]["message"] |= {"message_type": message_type, "content": content}
    return payload


def read(*arguments):
    (message,) = parse("feishu", event(*arguments))
    return message


@pytest.mark.parametrize(
    ("typed", "text", "others"),
    [
        ("@Desk Bot /new", "/new", ()),
        ("@Desk Bot/new", "/new", ()),
        ("/new @Desk Bot", "/new", ()),
        ("@Desk Bot ask @Wen about /new", "ask @Wen about /new", ("Wen",)),
        ("@Wen @Desk Bot  two  spaces ", "@Wen  two  spaces ", ("Wen",)),
        ("@Desk Bot is @_user_17 or @_allow a key?", "is @_user_17 or @_allow a key?", ()),
        ("@Desk Bot @_all好", "@all好", ("all",)),
    ],
)
def test_only_this_bots_mentions_are_removed(feishu, typed, text, others):
    adapter = adapter_for(feishu)
    (message,) = adapter.parse(feishu.message(typed, group=True), adapter.identify)
    assert (message.text, message.mentions_bot, message.other_mentions) == (text, True, others)


def test_a_namesake_is_not_the_bot():
    payload = sample("feishu", "group_mentions_someone_else")
    payload["event"]["message"]["mentions"][0]["name"] = "Demo Bot"
    (message,) = parse("feishu", payload)
    assert (message.text, message.mentions_bot) == ("@Demo Bot lunch?", False)


@pytest.mark.parametrize("name", ["dm_text", "group_at_all", "image"])
def test_no_mention_needs_no_call(name):
    assert len(offline_adapter("feishu").parse(sample("feishu", name), must_not_ask)) == 1


def test_raw_nul_and_lone_surrogates_pass_through():
    assert read("text", '{"text": "a\x00b\ud800c\\udfff"}').text == "a\x00b\ud800c\udfff"


@pytest.mark.parametrize("locale", [None, "en_us"])
def test_a_post_keeps_its_lines_links_and_code(locale):
    rows = [
        [
            {"tag": "at", "user_id": "@_user_1"},
            {"tag": "text", "text": " ask "},
            {"tag": "at", "user_id": "@_user_2"},
        ],
        [{"tag": "media", "file_key": "clip", "image_key": "cover"}],
        [
            {"tag": "a", "text": "the plan", "href": "https://example.com"},
            {"tag": "emotion", "emoji_type": "OK"},
        ],
        [],
        [{"tag": "code_block", "language": "PYTHON", "text": "x = 1\n"}],
        [{"tag": "hr"}],
        [{"tag": "md", "text": "**cc** @_user_3"}, {"tag": "not_invented_yet"}],
    ]
    post = {"title": "Plans", "content": rows}
    message = read("post", {locale: post} if locale else post, "group_ten_mentions")
    assert (
        message.text
        == "Plans\nask @P2\nthe plan (https://example.com)[OK]\n\n```python\nx = 1\n```\n---\n**cc** @P3"
    )
    assert (message.mentions_bot, message.other_mentions) == (True, ("P2", "P3"))
    assert message.attachments == (Attachment("video", "clip"), Attachment("other", "not_invented_yet"))


def test_what_gives_no_events():
    from_a_bot, recall = sample("feishu", "group_mention_command"), sample("feishu", "dm_text")
    from_a_bot["event"]["sender"]["sender_type"] = "bot"
    recall["header"]["event_type"] = "im.message.recalled_v1"
    old_schema = {"type": "event_callback", "event": {"type": "message"}}
    for payload in (from_a_bot, recall, old_schema, event("system", {})):
        assert offline_adapter("feishu").parse(payload, must_not_ask) == []


@pytest.mark.parametrize("content", ["hello", "[]", '{"text": 5}'])
def test_content_of_an_odd_shape_is_reported_as_unreadable(content):
    message = read("text", content)
    assert (message.text, [(one.kind, one.name) for one in message.attachments]) == ("", [("other", "text")])


def test_a_message_with_no_chat_is_malformed():
    payload = event("text", {"text": "Hello"})
    del payload["event"]["message"]["chat_id"]
    with pytest.raises(Malformed, match=r"^event\.message\.chat_id"):
        parse("feishu", payload)


def test_a_command_in_a_post_keeps_its_words_unmarked():
    row = [
        {"tag": "at", "user_id": "@_user_1"},
        {"tag": "text", "text": " /remind ", "style": ["bold"]},
        {"tag": "text", "text": "at 9 5*6", "style": ["italic"]},
    ]
    post = {"content": [row], "content_v2": [[{"tag": "md", "text": "**/remind** *at 9 5\\*6*"}]]}
    assert read("post", post, "group_ten_mentions").text == "/remind at 9 5*6"


def test_a_post_that_opens_with_a_path_keeps_its_styles():
    row = [{"tag": "text", "text": "/etc/hosts is "}, {"tag": "text", "text": "ok", "style": ["lineThrough"]}]
    assert read("post", {"content": [row]}).text == "/etc/hosts is ~~ok~~"


def test_the_bots_mention_is_taken_out_of_markdown():
    post = {"content_v2": [[{"tag": "md", "text": '<at user_id="ou_example_bot">Demo Bot</at> # Plan'}]]}
    message = read("post", post, "group_ten_mentions")
    assert (message.text, message.mentions_bot) == ("# Plan", True)


def test_an_edit_has_a_key_of_its_own_that_a_redelivery_repeats(feishu):
    original = feishu.message("At nine")
    first, second = feishu.edit(original, "At ten"), feishu.edit(original, "At noon")
    again = first | {"header": first["header"] | {"event_id": "another"}}
    messages = [parse("feishu", payload)[0] for payload in (original, first, again, second)]
    assert [message.is_edit for message in messages] == [False, True, True, True]
    assert len({message.message_id for message in messages}) == 1
    assert len({message.dedupe_key for message in messages}) == 3
    first["event"]["sender"] = {"sender_type": "app"}
    assert parse("feishu", first) == []
