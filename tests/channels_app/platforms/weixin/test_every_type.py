"""Every type of item, sent and quoted, from the poll to the model.

The types and fields are those of src/api/types.ts in Tencent's client, openclaw-weixin 2.4.9.
"""

from dataclasses import dataclass

import pytest

from sessions_app.attachments import reading
from sessions_app.attachments.decoders import program
from tests.fakes.weixin import text_item
from tests.support.files import files_in, picture

ITEM_TYPES = {0, 1, 2, 3, 4, 5, 11, 12}
CANNOT = "I cannot read that kind of attachment"
NO_VOICE = "I cannot listen to voice messages"
NOT_FOUND = "I could not read the message that you quoted"


@dataclass
class Row:
    item: object
    model_gets: str = ""
    pictures: int = 0
    user_is_told: str = ""


def items(fake):
    return [
        Row(text_item("你好 <b>"), "你好 <b>"),
        Row(fake.media_item("image", picture()), pictures=1),
        Row(fake.media_item("voice", text="明天见"), "明天见"),
        Row(fake.media_item("voice"), user_is_told=NO_VOICE),
        Row(fake.media_item("file", b"one tent", name="list.txt"), "one tent"),
        Row(fake.media_item("video"), user_is_told=CANNOT),
        Row({"type": 0}, user_is_told=CANNOT),
        Row({"type": 8, "is_completed": True}, user_is_told=CANNOT),  # Tencent/openclaw-weixin#23
        Row({"type": 11, "tool_call_start_item": {"tool_name": "x"}}, user_is_told=CANNOT),
        Row({"type": 12, "tool_call_result_item": {"status": "done"}}, user_is_told=CANNOT),
        Row({"type": 99, "hologram_item": {}}, user_is_told=CANNOT),
        Row({"type": 1, "text_item": {"text": ["in", "parts"]}}, user_is_told=CANNOT),
        Row({"type": 2, "image_item": "gone"}, user_is_told="I could not download"),
    ]


@pytest.fixture
def exchange(make_bot, model, workers, clock, settings, tmp_path, monkeypatch):
    """The fake, and what sends it items and checks the result against a row."""
    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr(
        reading, "_decode_in_subprocess", program._decode
    )  # in this process, which is quicker
    bot = make_bot("weixin", access="open")
    model.respond = lambda body: "Seen."

    def check(row, *parts):
        clock.advance(minutes=1)
        calls, sent, payload = len(model.calls), len(bot.texts()), bot.fake.message_of(*parts)
        bot.deliver(payload)
        workers.run()

        newest = [call["messages"][-1] for call in model.calls[calls:]]
        notices = [text for text in bot.texts()[sent:] if text != "Seen."]
        assert row.model_gets in str(newest), row
        assert len(files_in({"messages": newest})) == row.pictures, row
        assert [row.user_is_told in text for text in notices] == [True] * bool(row.user_is_told), row
        return payload["msgs"][0]["message_id"], str(newest)

    return bot.fake, check


def asking_about(**reference):
    return text_item("why?") | {"ref_msg": reference}


def test_each_item_reaches_the_model_or_its_sender_is_told(exchange):
    fake, check = exchange
    rows = items(fake)
    assert {row.item["type"] for row in rows} >= ITEM_TYPES

    for row in rows:
        check(row, row.item)


def test_each_quoted_item_does_too_beside_the_question(exchange):
    fake, check = exchange
    for row in items(fake):
        _, asked = check(row, asking_about(message_item=row.item))
        assert "why?" in asked, row


def test_an_item_that_cannot_be_read_does_not_cost_the_others(exchange):
    fake, check = exchange
    parts = [text_item("one"), "junk", fake.media_item("image", picture()), text_item("two")]

    check(Row(parts, r"one\ntwo", pictures=1, user_is_told=CANNOT), *parts)


def test_a_quote_with_no_content_is_found_by_its_id_or_read_by_its_summary(exchange):
    fake, check = exchange
    words, _ = check(Row("words"), text_item("the tent leaks"))
    photo, _ = check(Row("photo", pictures=1), fake.media_item("image", picture()))
    selection = {"start": "t", "end": "s", "startindex": 1, "endindex": 0, "quotemd5": ""}
    rows = [
        Row({"svr_id": str(words)}, "the tent leaks"),
        Row({"message_item": {"type": 0, "msg_id": str(words)}}, "the tent leaks"),
        Row({"svr_id": str(words), "partial_text": selection}, "from “t” to “s”"),
        Row({"svr_id": str(photo), "title": "[图片]", "message_item": {"type": 2}}, pictures=1),
        Row({"title": "A review of tents", "message_item": {"type": 8}}, "A review of tents"),
        Row({"title": "Ada", "message_item": text_item("so it does")}, "Ada"),
        Row({"svr_id": "404"}, "why?", user_is_told=NOT_FOUND),
    ]
    for row in rows:
        check(row, asking_about(**row.item))
