"""Every type in Feishu's manual and SDK, from the webhook to the model: direct, quoted and forwarded."""

import json

import pytest

from tests.channels_app.platforms.readings import NOTES, PICTURE, Row, check_reading
from tests.channels_app.platforms.support import parse, sample
from tests.fakes.feishu import FakeFeishu
from tests.support.awkward import AWKWARD, paths, replaced

FILES = {"img_1": PICTURE, "file_1": NOTES}
NOTES_FILE = {"file_key": "file_1", "file_name": "notes.txt"}
EVENT = {"summary": "Review", "start_time": "1799658000000", "end_time": "1799661600000"}
WHEN = "Review, from 2027-01-11 09:00 UTC, until 2027-01-11 10:00 UTC]"


def text(words, *styles):
    return {"tag": "text", "text": words, "style": list(styles)}


def plain(words):
    return {"tag": "plain_text", "content": words}


POST = [
    [text("Pay "), text("50 ", "lineThrough"), text("40", "bold", "underline"), text(" now", "italic")],
    [
        {"tag": "at", "user_id": "@_user_1"},
        text(" "),
        {"tag": "a", "text": "plan", "href": "https://a.example"},
    ],
    [{"tag": "img", "image_key": "img_1"}],
    [{"tag": "emotion", "emoji_type": "SMILE"}],
    [{"tag": "hr"}],
    [{"tag": "code_block", "language": "GO", "text": "x := 1"}],
]
MARKDOWN = '| a | b |\n|-|-|\n<at user_id="ou_wen">Wen</at> ![the fern](img_1) `<at id=all></at>`'
RENDERED_CARD = {
    "title": "Leave",
    "elements": [
        [text("From "), {"tag": "at", "user_id": "@_user_1"}, {"tag": "button", "text": "Approve"}],
        [{"tag": "note", "elements": [{"tag": "img", "image_key": "img_1"}, text("Two days")]}],
        [{"tag": "select_static", "options": ["Paid", "Unpaid"], "placeholder": "Kind"}],
        [{"tag": "date_picker", "initial_date": "2027-1-11"}],
    ],
}
CARD_1 = {
    "header": {"title": {"tag": "plain_text", "i18n": {"en_us": "Alert"}}},
    "card_link": {"url": "https://a.example/alert"},
    "i18n_elements": {
        "en_us": [
            {"tag": "div", "fields": [{"text": {"tag": "lark_md", "content": "**Disk** 97%"}}]},
            {
                "tag": "action",
                "actions": [{"tag": "button", "text": plain("Mute"), "url": "https://a.example/m"}],
            },
        ]
    },
}
CARD_2 = {
    "schema": "2.0",
    "header": {"title": plain("Stock"), "subtitle": plain("Monday")},
    "body": {
        "elements": [
            {"tag": "markdown", "content": "<at id=ou_wen></at> counted"},
            {
                "tag": "table",
                "columns": [{"name": "a", "display_name": "Item"}, {"name": "b", "display_name": "Left"}],
                "rows": [{"b": 3, "a": "Tea"}],
            },
            {
                "tag": "column_set",
                "columns": [
                    {
                        "tag": "column",
                        "elements": [{"tag": "checker", "checked": True, "text": plain("Done")}],
                    }
                ],
            },
            {"tag": "chart", "chart_spec": {"data": [7]}},
            {"tag": "button", "text": plain("Open"), "behaviors": [{"default_url": "https://a.example/s"}]},
        ]
    },
}
CARD_2_TEXT = (
    "[card]\nStock\nMonday\n@Wen counted\nItem | Left\nTea | 3\n[x] Done\n"
    '[chart: {"data":[7]}]\n[button: Open (https://a.example/s)]'
)

ROWS = [
    Row(
        "text",
        {"text": "Ask @_user_1 about [it](https://a.example)"},
        "Ask @Wen about [it](https://a.example)",
    ),
    Row("text", {"text": ["odd"]}, told="text", variant="of an odd shape"),
    Row(
        "post",
        {"title": "Bill", "content": POST},
        "Bill\nPay ~~50~~ <u>**40**</u> *now*\n@Wen plan (https://a.example)\n"
        "[SMILE]\n---\n```go\nx := 1\n```",
        has_picture=True,
    ),
    Row(
        "post",
        {"content": [[text("a b")], POST[2]], "content_v2": [[{"tag": "md", "text": MARKDOWN}]]},
        "| a | b |\n|-|-|\n@Wen the fern `<at id=all></at>`",
        has_picture=True,
        variant="as Markdown",
    ),
    Row(
        "post",
        {
            "files": [NOTES_FILE, {"file_key": "file_2", "file_name": "Scans", "is_folder": True}],
            "zh_cn": {"content": [[text("Attached")]]},
        },
        "Attached",
        has_notes=True,
        told="Scans",
        variant="with files",
    ),
    Row(
        "post",
        {"content": [[text("Look"), {"tag": "hologram"}]]},
        "Look",
        told="hologram",
        variant="with a new tag",
    ),
    Row("image", {"image_key": "img_1"}, has_picture=True),
    Row("file", NOTES_FILE, has_notes=True),
    Row("folder", {"file_key": "file_2", "file_name": "Scans"}, told="Scans"),
    Row("audio", {"file_key": "file_2", "duration": 900, "speech_to_text": "At nine"}, "At nine"),
    Row("audio", {"file_key": "file_2", "duration": 900}, told="voice", variant="with no transcript"),
    Row("media", {"file_key": "file_2", "image_key": "img_2", "file_name": "clip.mp4"}, told="clip.mp4"),
    Row("video", {"file_key": "file_2", "file_name": "clip.mp4"}, told="clip.mp4"),
    Row("sticker", {"file_key": "file_2"}, told="sticker"),
    Row(
        "interactive",
        RENDERED_CARD,
        "[card]\nLeave\nFrom @Wen\n[button: Approve]\nTwo days\n[choices: Kind, Paid, Unpaid]\n2027-1-11",
        has_picture=True,
    ),
    Row(
        "interactive",
        CARD_1,
        "Alert\n**Disk** 97%\n[button: Mute (https://a.example/m)]\nhttps://a.example/alert",
        variant="1.0",
    ),
    Row("interactive", CARD_2, CARD_2_TEXT, variant="2.0, fetched"),
    Row(
        "interactive", {"elements": [], "user_dsl": json.dumps(CARD_2)}, CARD_2_TEXT, variant="2.0, enclosed"
    ),
    Row(
        "interactive",
        {"elements": [{"tag": "markdown", "content": "/new"}, {"tag": "hologram"}]},
        "/new",
        told="hologram",
        variant="with a new tag",
    ),
    Row(
        "interactive",
        {"title": "Stock", "elements": [[{"tag": "img", "image_key": "img_1"}, text("Upgrade"), text("")]]},
        "[card]\nStock",
        told="card",
        variant="2.0, withheld",
    ),
    Row("merge_forward", {"text": "/new"}, "[chat history]\nWen: /new"),
    Row(
        "location",
        {"name": "Gate 4", "longitude": "121.47", "latitude": "31.23"},
        "[location: Gate 4, latitude 31.23, longitude 121.47]",
    ),
    Row("share_user", {"user_id": "ou_wen"}, "[contact: @Wen]"),
    Row("share_chat", {"chat_id": "oc_7"}, "[group chat: oc_7]"),
    Row("calendar", EVENT, f"[calendar invitation: {WHEN}"),
    Row("general_calendar", EVENT, f"[calendar event: {WHEN}"),
    Row("share_calendar_event", EVENT, f"[calendar event: {WHEN}"),
    Row(
        "video_chat",
        {"topic": "Sync", "start_time": "1799658000000"},
        "[video call: Sync, from 2027-01-11 09:00 UTC]",
    ),
    Row(
        "todo",
        {
            "task_id": "1",
            "summary": {"title": "", "content": [[text("/new fruit")]]},
            "due_time": "1799658000000",
        },
        "[task: due 2027-01-11 09:00 UTC]\n/new fruit",
    ),
    Row("vote", {"topic": "Lunch?", "options": ["Noodles", "Rice"]}, "[poll: Lunch?, Noodles / Rice]"),
    Row("hongbao", {"text": "Good luck"}, "[red packet: Good luck]"),
    Row(
        "system",
        {"template": "{from_user} invited {to_chatters}.", "from_user": ["Bo"], "to_chatters": ["Li", "Mo"]},
        "[system message: Bo invited Li, Mo.]",
    ),
    Row("not_invented_yet", {"what": "?"}, told="not_invented_yet"),
]


def payload_of(fake, row, **details):
    if row.type == "merge_forward":
        return fake.bundle_message(
            fake.message(row.content["text"], sender="ou_wen", sender_name="Wen"), **details
        )
    if row.content is CARD_2:
        return fake.card_message(row.content, **details)
    mentioning = "@Wen" if "_user_1" in str(row.content) else ""
    return fake.message_of_type(row.type, row.content, files=FILES, mentioning=mentioning, **details)


@pytest.fixture
def bot(make_bot, model, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    model.respond = lambda body: "Noted."
    bot = make_bot(FakeFeishu())
    bot.fake.scopes.add("contact:user.basic_profile:readonly")
    return bot


@pytest.mark.parametrize("way", ["direct", "quoted", "forwarded"])
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_it_is_read_or_the_sender_is_told(bot, workers, model, row, way):
    fake = bot.fake
    if way == "direct":
        bot.deliver(payload_of(fake, row))
    else:
        other = payload_of(fake, row, sender="ou_bo", sender_name="Bo Tang")
        bot.deliver(fake.reply_to(other, "And this?") if way == "quoted" else fake.bundle_message(other))
    workers.run()

    if (row.type, way) == ("system", "direct"):
        assert (model.calls, bot.texts()) == ([], [])
        return
    prompt = check_reading(row, bot, model)
    if way == "forwarded":
        assert "Bo Tang: " in prompt


def test_the_sdk_knows_these_types_and_no_others():
    registry = pytest.importorskip("lark_channel.channel.normalize.registry")
    from lark_channel.api.im.v1.model.p2_im_message_receive_v1 import P2ImMessageReceiveV1
    from lark_channel.channel.normalize.flatten import flatten

    assert {row.type for row in ROWS} == {*registry.SUPPORTED_MESSAGE_TYPES, "not_invented_yet"}
    with FakeFeishu() as fake:
        for row in (row for row in ROWS if not row.variant and row.type != "not_invented_yet"):
            message = P2ImMessageReceiveV1(payload_of(fake, row)).event.message
            content = registry.parse_message_content(message.message_type, message.content)
            assert not isinstance(content, registry.UnknownContent), row
            if row.type not in ("interactive", "merge_forward"):  # the SDK fetches those
                converted, resources = flatten(content)
                empty = registry.parse_message_content(row.type, "{}")
                assert converted != flatten(empty)[0], row
                assert row.has_picture == ("img_1" in [resource.file_key for resource in resources]), row


def test_a_group_member_is_named_to_the_model(bot, model):
    bot.say("Hello", group=True, mention=True, sender="ou_bo", sender_name="Bo Tang")
    assert "Bo Tang" in str(model.calls)
    assert "ou_bo" not in str(model.calls)


def test_an_edit_replaces_a_message_that_still_waits(bot, workers, model):
    bot.deliver(original := bot.fake.message("Meet at nine"))
    bot.deliver(bot.fake.edit(original, "Meet at ten"))
    workers.run()
    assert ("Meet at ten" in str(model.calls), "Meet at nine" in str(model.calls)) == (True, False)


def test_no_odd_value_in_any_content_raises():
    for row in ROWS:
        payload = sample("feishu", "dm_text")
        for path in paths(row.content):
            for value in AWKWARD:
                content = json.dumps(replaced(row.content, path, value))
                payload["event"]["message"] |= {"message_type": row.type, "content": content}
                assert len(parse("feishu", payload)) == (row.type != "system")
