import json
from dataclasses import replace

import pytest
import time_machine

from channels_app.commands.parsing import TypedCommand, parse_command
from channels_app.platforms.base import Malformed, Outcome, PlatformError, Quote, TooLarge, Unverified
from tests.channels_app.platforms.dingtalk.support import (
    PATH_SECRET,
    SAMPLES,
    VECTORS,
    adapter_for,
    callback,
    offline_adapter,
    read,
)
from tests.channels_app.platforms.support import must_not_ask
from tests.fakes.server import wait_for
from tests.support.link import RecordingLink, listening

DM, GROUP = SAMPLES["dm_text"], SAMPLES["group_mention_command"]
NEW = TypedCommand("new")


def in_group(text, others=0, **credentials):
    """A list is rich text."""
    payload = GROUP | {"atUsers": GROUP["atUsers"] + [{"dingtalkId": f"id{n}"} for n in range(others)]}
    if isinstance(text, list):
        payload |= {"msgtype": "richText", "content": {"richText": [{"text": item} for item in text]}}
    else:
        payload |= {"text": {"content": text}}
    return read(payload, offline_adapter(**credentials))


def command_in(message):
    return parse_command(
        message.text, ["new"], mentioned=message.other_mentions, bot_mention_at=message.bot_mention_at
    )


@pytest.mark.parametrize(
    ("presented", "credentials"),
    [("", {}), (PATH_SECRET + "x", {}), ("", {"path_secret": ""}), (PATH_SECRET, {"app_secret": ""})],
)
def test_a_good_sign_is_not_enough(presented, credentials):
    valid = VECTORS["requests"][0]
    with time_machine.travel(VECTORS["now"]), pytest.raises(Unverified):
        offline_adapter(**credentials).verify(callback(valid["body"].encode(), valid["headers"], presented))


def test_the_fakes_callbacks_verify_unless_forged(fake):
    payload = fake.message("Hello")
    good, forged = fake.hook(payload), fake.hook(payload, forged=True)
    assert adapter_for(fake).verify(callback(good.body, good.headers, good.path_secret)) == payload
    with pytest.raises(Unverified):
        adapter_for(fake).verify(callback(forged.body, forged.headers, forged.path_secret))


@pytest.mark.parametrize("credentials", [{}, {"bot_name": "Desk Bot"}, {"bot_name": "An old name"}])
@pytest.mark.parametrize(
    ("text", "others", "left", "command"),
    [
        (" /new", 0, "/new", NEW),
        ("/new ", 0, "/new", NEW),
        (" ask @Wen about /new", 1, "ask @Wen about /new", None),
        (" @Wen /new", 1, "@Wen /new", None),
        (["@Desk Bot", " /new"], 0, "/new", NEW),
        (["@Desk Bot ", "/new"], 0, "/new", NEW),
        (["@Desk Bot", "/new"], 0, "/new", NEW),
        (["/new ", "@Desk Bot"], 0, "/new", NEW),
        (["@Desk Bot", "hello"], 0, "hello", None),
        (["@Desk Bot", " explain /new"], 0, "explain /new", None),
        (["@Wen", " knows"], 1, "@Wen knows", None),
        (["@media is a CSS rule"], 0, "@media is a CSS rule", None),
    ],
)
def test_mentions_with_or_without_the_bots_name(text, others, left, command, credentials):
    message = in_group(text, others, **credentials)
    assert (message.text, command_in(message), message.mentions_bot) == (left, command, True)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("@Desk Bot /new", "/new"),
        ("@Desk Bot/new", "/new"),
        (["@Desk Bot /new"], "/new"),
        ("请@Desk Bot看看", "请看看"),
        ("@Desk Bots unite", "@Desk Bots unite"),
        (["@Desk Bot", " ask ", "@Wen", " about /new"], "ask @Wen about /new"),
    ],
)
def test_a_known_name_is_taken_out_wherever_it_was_left(text, left):
    assert in_group(text, 1, bot_name="Desk Bot").text == left


def test_mentions_that_cannot_be_told_apart_all_stay():
    chat = in_group(["@Desk Bot", " ask ", "@Wen", " about /new"], 1)
    assert (chat.text, command_in(chat)) == ("@Desk Bot ask @Wen about /new", None)
    assert command_in(in_group(["@Desk Bot", " ", "@Wen", " /new"], 1)) == NEW
    assert command_in(in_group(["@Other Bot", " /new and then ask ", "@Desk Bot"], 1)).for_another_bot


def test_a_group_message_need_not_mention_the_bot():
    assert not read(GROUP | {"isInAtList": False, "atUsers": [{"dingtalkId": "wen"}]}).mentions_bot


@pytest.mark.parametrize(
    "payload",
    [{}, {"eventType": "x"}, DM | {"conversationType": "3"}, DM | {"senderId": DM["chatbotUserId"]}],
)
def test_ignored(payload):
    assert offline_adapter().parse(payload, must_not_ask) == []


@pytest.mark.parametrize("message_type", ["unknownMsgType", "interactiveCard", "picture"])
def test_what_cannot_be_read_still_gets_a_reply(message_type):
    message = read(DM | {"msgtype": message_type, "content": {}})
    assert [attachment.kind for attachment in message.attachments] == ["other"]


def test_a_spent_quota_is_named():
    (withheld,) = read(DM | {"text": None, "errorCode": 20001}).attachments
    assert (withheld.kind, "quota" in withheld.name) == ("other", True)
    with pytest.raises(Malformed, match="quota"):
        read({"errorCode": 20001})


@pytest.mark.parametrize("transcript", ["At nine", ""])
def test_voice(fake, transcript):
    message = read(fake.voice_message(transcript))
    assert (message.text, message.attachments[0].transcribed) == (transcript, bool(transcript))


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"text": "Earlier"}, "Earlier"),
        ({"richText": [{"content": "a "}, {"text": "b"}]}, "a b"),
        ([], ""),
    ],
)
def test_quote(content, text):
    quoted = {"msgId": "msg0", "senderNick": "Wen", "content": content}
    message = read(DM | {"text": {"content": "Why?", "repliedMsg": quoted}})
    assert (message.text, message.quote) == ("Why?", Quote(text, "msg0", "Wen"))
    assert read(DM).quote is None


def test_download(fake):
    adapter = adapter_for(fake)
    (attachment,) = read(fake.media_message("file", b"12345", name="plan.txt")).attachments
    assert (attachment.name, adapter.download(attachment, 5)) == ("plan.txt", b"12345")
    with pytest.raises(TooLarge):
        adapter.download(attachment, 4)
    with pytest.raises(PlatformError, match="downloadCode"):
        adapter.download(replace(attachment, ref="unknown"), 5)


def test_the_stream_survives_frames_that_it_cannot_read(fake):
    headers = {"topic": "/v1.0/im/bot/messages/get", "messageId": "\ud800"}
    odd = [{"headers": []}, *({"type": "CALLBACK", "headers": headers, "data": data} for data in ("[", 7))]
    with listening(adapter_for(fake)) as link:
        wait_for(lambda: fake.listeners)
        for frame in ("", "[]", b"\xff\xfe\xfd", "[" * 5000, *map(json.dumps, odd)):
            fake.send_frame(frame)
        fake.push(DM)
        wait_for(lambda: not fake.unacknowledged)
        assert (link.payloads, link.is_connected, link.ended) == ([DM], True, False)


def test_a_message_that_was_not_stored_is_not_acknowledged(fake):
    fake.push(DM)
    broken = RecordingLink()
    broken.refusal = RuntimeError("the database is down")
    with listening(adapter_for(fake), broken):
        wait_for(lambda: broken.ended and not fake.listeners)
    assert (broken.error, fake.unacknowledged) == (broken.refusal, 1)
    with listening(adapter_for(fake)) as link:
        wait_for(lambda: not fake.unacknowledged)
    assert link.payloads == [DM]


def test_a_wrong_secret_in_check_and_listen(fake):
    assert "accepts" in adapter_for(fake).check()
    adapter = adapter_for(fake, app_secret="wrong")
    for attempt in (adapter.check, lambda: adapter.listen(RecordingLink())):
        with pytest.raises(PlatformError) as refused:
            attempt()
        assert refused.value.result.outcome is Outcome.BAD_CREDENTIALS
