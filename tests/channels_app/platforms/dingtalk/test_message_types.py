"""Every type that DingTalk is known to send, from the webhook to the model: direct, quoted and forwarded.

The plain types follow DingTalk's manual. Cards and quotes follow its own dingtalk-openclaw-connector, and
chat histories soimy/openclaw-channel-dingtalk. Links and locations are guesses from the forms for sending.
"""

import json

import pytest

from channels_app.platforms.base import Quote
from tests.channels_app.platforms.dingtalk.support import SAMPLES, read
from tests.channels_app.platforms.readings import NOTES, PICTURE, Row, check_reading
from tests.fakes.dingtalk import FakeDingTalk
from tests.support.awkward import AWKWARD, paths, replaced

DM = SAMPLES["dm_text"]
RICH = [
    {"type": "at", "atName": "Wen"},
    {"text": "see"},
    {"type": "picture", "downloadCode": "picture", "pictureDownloadCode": "small"},
    {"msgType": "emoji", "content": "[smile]"},
    {"type": "file", "downloadCode": "notes", "fileName": "notes.txt"},
    {"type": "skill", "skillData": {"displayName": "Translate"}},
]
HISTORY = [{"senderId": "a", "msgType": "text", "content": "/new"}, {"senderName": "Li", "content": "No"}]
CARD = {"title": "Leave", "text": "Two days", "actionUrlItemList": [{"actionUrl": "https://a.example/1"}]}

ROWS = [
    Row("text", {"text": "Hello there"}, "Hello there"),
    Row("reply", {"text": "Hello there"}, "Hello there"),
    Row("markdown", {"text": "/new **plan**"}, "[Markdown]\n/new **plan**"),
    Row("markdown", {"title": "Plan", "text": "1. Tea"}, "[Markdown: Plan]\n1. Tea", variant="with a title"),
    Row(
        "richText", {"richText": RICH}, "@Wen see[smile][skill: Translate]", has_picture=True, has_notes=True
    ),
    Row(
        "richText",
        {"richText": [{"text": "Look"}, {"type": "hologram"}]},
        "Look",
        told="hologram",
        variant="with a new item",
    ),
    Row("picture", {"downloadCode": "picture", "pictureDownloadCode": "small"}, has_picture=True),
    Row("file", {"downloadCode": "notes", "fileName": "notes.txt", "fileId": "1"}, has_notes=True),
    Row("file", {"fileName": "big.txt"}, told="big.txt", variant="with no code"),
    Row("audio", {"downloadCode": "voice", "recognition": "At nine"}, "At nine"),
    Row("audio", {"downloadCode": "voice"}, told="voice", variant="with no transcript"),
    Row("video", {"downloadCode": "clip", "videoType": "mp4", "duration": "5"}, told="video"),
    Row("actionCard", CARD, "[card: Leave, Two days, https://a.example/1]"),
    Row(
        "interactiveCard", {"biz_custom_action_url": "https://a.example/doc"}, "[card: https://a.example/doc]"
    ),
    Row(
        "interactiveCard",
        {"biz_custom_action_url": "dingtalk://dingtalkclient/page/yunpan?route=previewDentry&type=file"},
        told="card",
        variant="for a file in the drive",
    ),
    Row(
        "link", {"title": "Ferns", "messageUrl": "https://a.example/f"}, "[link: Ferns, https://a.example/f]"
    ),
    Row(
        "location",
        {"title": "Gate 4", "latitude": 31.23, "longitude": 121.47},
        "[location: Gate 4, latitude 31.23, longitude 121.47]",
    ),
    Row("chatRecord", {"summary": '["Wen:/new"]', "chatRecord": json.dumps(HISTORY)}, "Wen\n/new\nLi\nNo"),
    Row(
        "chatRecord",
        {"title": "Wen and Li", "summary": "Wen:Tea?\nLi:Gladly"},
        "[chat history: Wen and Li]\nTea?\nGladly",
        told="chat history",
        variant="as a preview",
    ),
    Row("chatRecord", {"summary": "[]", "chatRecord": "[]"}, told="chat history", variant="that is empty"),
    Row(
        "unknownMsgType",
        {"unknownMsgType": "用户发送了一条消息，机器人暂不支持接收。"},
        told="unknownMsgType",
    ),
    Row("notInventedYet", {"what": "?"}, told="notInventedYet"),
    Row(
        "notInventedYet",
        {"text": "Tea"},
        "[part of a message: Tea]",
        told="notInventedYet",
        variant="with text",
    ),
]


def direct(fake, row):
    if row.type in ("text", "reply"):
        return fake.message(row.content["text"]) | {"msgtype": row.type}
    return fake.message_of_type(row.type, row.content)


def quoted(fake, row):
    inner = {"msgType": row.type, "senderNick": "Bo Tang", "content": row.content}
    return fake.message("") | {"text": {"content": "And this?", "isReplyMsg": True, "repliedMsg": inner}}


def forwarded(fake, row):
    inner = {"msgType": row.type, "senderName": "Bo Tang", "content": json.dumps(row.content)}
    return fake.message_of_type("chatRecord", {"chatRecord": json.dumps([inner])})


@pytest.mark.parametrize("way", [direct, quoted, forwarded])
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_it_is_read_or_the_sender_is_told(make_bot, workers, model, settings, tmp_path, row, way):
    settings.MEDIA_ROOT = tmp_path
    model.respond = lambda body: "Noted."
    bot = make_bot(FakeDingTalk())
    bot.fake.store_file("picture", PICTURE)
    bot.fake.store_file("notes", NOTES)
    bot.deliver(way(bot.fake, row))
    workers.run()

    prompt = check_reading(row, bot, model)
    if way is not direct and row.text:
        assert "Bo Tang" in prompt


def test_the_sdk_takes_these_payloads_and_finds_nothing_that_we_miss(fake):
    sdk = pytest.importorskip("dingtalk_stream")
    for row in ROWS:
        theirs, ours = sdk.ChatbotMessage.from_dict(payload := direct(fake, row)), read(payload)
        assert (theirs.message_type, theirs.message_id) == (row.type, ours.message_id)
        assert all(text in ours.text for text in theirs.get_text_list() or [])
        assert (theirs.get_image_list() or []) in ([], [one.ref for one in ours.attachments])


def test_a_forwarded_message_is_not_the_senders_own():
    message = read(DM | {"isForwardMsg": "1", "text": {"content": "/new"}})
    assert (message.text, message.forwards) == ("", (Quote("/new"),))


def test_a_preview_names_an_author_only_where_its_words_fit():
    entries = [{"senderId": one, "content": said} for one, said in ["aX", "bY", "aZ"]]
    history = {"summary": '["Wen:X", "Li:dropped"]', "chatRecord": entries}
    message = read(DM | {"msgtype": "chatRecord", "content": history})
    assert [(one.sender_name, one.text) for one in message.forwards] == [
        ("Wen", "X"),
        ("", "Y"),
        ("Wen", "Z"),
    ]


def test_histories_that_are_nested_too_deep_are_reported():
    inner = {"msgType": "text", "content": "At the bottom"}
    for _ in range(15):
        inner = {"msgType": "chatRecord", "content": {"chatRecord": [inner]}}
    (forward,) = read(DM | {"msgtype": "chatRecord", "content": inner["content"]}).forwards
    assert [one.kind for one in forward.attachments] == ["other"]


@pytest.mark.parametrize(
    ("changes", "quote"),
    [
        ({"originalMsgId": "m"}, Quote(message_id="m")),
        (
            {"text": {"content": "?", "repliedMsg": {"msgType": "unknownMsgType", "msgId": "m"}}},
            Quote(message_id="m"),
        ),
        ({"quoteMessage": {"msgId": "m", "msgtype": "text", "text": {"content": "Hi"}}}, Quote("Hi", "m")),
        ({"content": {"quoteContent": "Hi"}}, Quote("Hi")),
        (
            {"text": {"content": "?", "repliedMsg": {"msgType": "text", "content": '{"a": 1}'}}},
            Quote('{"a": 1}'),
        ),
    ],
)
def test_the_other_forms_of_a_quote(changes, quote):
    assert read(DM | changes).quote == quote


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ({"recognition": "Hi"}, "voice"),
        ({"downloadCode": "c"}, "image"),
        ({"downloadCode": "c", "fileName": "a"}, "file"),
    ],
)
def test_a_quote_with_no_type_is_known_by_its_fields(content, kind):
    quote = read(DM | {"text": {"content": "?", "repliedMsg": {"content": content}}}).quote
    assert [one.kind for one in quote.attachments] == [kind]


def test_the_bots_own_card_is_known_by_its_receipt():
    card = {"msgType": "interactiveCard", "msgId": "m", "senderId": DM["chatbotUserId"]}
    message = read(DM | {"originalProcessQueryKey": "receipt", "text": {"content": "?", "repliedMsg": card}})
    assert (message.replies_to_bot, message.quote) == (True, Quote(message_id="receipt"))


def test_no_odd_value_in_any_content_raises():
    for row in ROWS:
        for path in paths(row.content):
            for value in AWKWARD:
                inner = {"msgtype": row.type, "content": replaced(row.content, path, value)}
                assert read(DM | inner).message_id == DM["msgId"]
                assert read(DM | {"text": {"content": "?", "repliedMsg": inner}}).quote is not None
