import time
from dataclasses import replace

import pytest
import time_machine

from channels_app.platforms.base import Attachment, Handshake, Malformed, Unverified
from tests.channels_app.platforms.tencent.support import adapter_for, received
from tests.fakes.tencent import as_xml

DOCTYPES = [b"<!DOCTYPE xml>", b'<!DOCTYPE xml [<!ENTITY greeting "hello">]>']


def test_every_length_of_padding(fake):
    texts = ["]]> <b>&amp; 你好" + "x" * length for length in range(32)]
    hooks = [fake.hook(fake.message(text)) for text in texts]
    assert [received(adapter_for(fake), hook)[0].text for hook in hooks] == texts


def test_the_handshake_is_answered_bare_and_only_when_signed(fake):
    assert received(adapter_for(fake), fake.handshake("12345")) == [Handshake(b"12345", "text/plain")]
    with pytest.raises(Unverified):
        received(adapter_for(fake), fake.handshake("12345", forged=True))


@pytest.mark.parametrize("shift", [3700, -3700])
def test_a_request_from_another_hour_is_refused(fake, shift):
    hooks = [fake.hook(fake.message("hi")), fake.handshake("12345")]
    for hook in hooks:
        with time_machine.travel(time.time() + shift), pytest.raises(Unverified, match="timestamp"):
            received(adapter_for(fake), hook)


def test_a_wrong_or_empty_secret_verifies_nothing(fake):
    hook = fake.hook(fake.message("hi"))
    for key in ("", "short", "A" * 43):
        with pytest.raises(Unverified, match="encoding_aes_key"):
            received(adapter_for(fake, encoding_aes_key=key), hook)
    fake.credentials["token"] = ""
    with pytest.raises(Unverified, match="no token"):
        received(adapter_for(fake), fake.hook(fake.message("hi")))


@pytest.mark.parametrize("doctype", DOCTYPES)
def test_a_dtd_is_refused_outside_and_inside(fake, doctype):
    payload = fake.message("hi")
    hook = fake.hook(payload)
    with pytest.raises(Unverified, match="DTD"):
        received(adapter_for(fake), replace(hook, body=doctype + hook.body))
    with pytest.raises(Malformed, match="DTD"):
        received(adapter_for(fake), fake.raw_hook(doctype + as_xml(payload).encode()))


@pytest.mark.parametrize("filler", [b" " * 600_000, b"<a/>" * 5000], ids=["bytes", "tags"])
def test_a_swollen_envelope_is_not_parsed(fake, filler):
    hook = fake.hook(fake.message("hi"))
    with pytest.raises(Unverified, match="too large"):
        received(adapter_for(fake), replace(hook, body=hook.body.replace(b"</xml>", filler + b"</xml>")))


def test_unsigned_fields_beside_the_ciphertext_are_ignored(fake):
    hook = fake.hook(fake.message("signed"))
    body = hook.body.replace(b"</xml>", b"<Content>added</Content><FromUserName>200</FromUserName></xml>")
    (message,) = received(adapter_for(fake), replace(hook, body=body))
    assert (message.text, message.sender_id) == ("signed", "100")


def test_a_control_character_or_a_declared_encoding_does_not_lose_the_message(fake):
    xml = '<?xml version="1.0" encoding="GBK"?>' + as_xml(fake.message("你\x14好"))
    (message,) = received(adapter_for(fake), fake.raw_hook(xml.encode()))
    assert message.text == "你\ufffd好"


def test_what_cannot_be_read_is_still_a_message(fake):
    payloads = [
        fake.message("") | {"MsgType": "location"},
        fake.message("") | {"MsgType": "video"},  # with no MediaId
        fake.message("【收到不支持的消息类型，暂无法显示】"),
        fake.media_message("file"),
    ]
    for payload in payloads:
        (message,) = received(adapter_for(fake), fake.hook(payload))
        assert (message.text, message.attachments) == ("", (Attachment("other", payload["MsgId"]),))


def test_deep_nesting_is_read_without_recursion(fake):
    xml = as_xml(fake.message("hi")).replace("</xml>", "<a>" * 20_000 + "</a>" * 20_000 + "</xml>")
    assert received(adapter_for(fake), fake.raw_hook(xml.encode()))[0].text == "hi"


def test_an_event_is_no_message_even_with_an_id(fake):
    assert received(adapter_for(fake), fake.hook(fake.message("") | {"MsgType": "event"})) == []


@pytest.mark.parametrize("transcript", ["", "明天见"])
def test_a_transcript_is_used_if_one_comes(fake, transcript):
    (message,) = received(adapter_for(fake), fake.hook(fake.voice_message("") | {"Recognition": transcript}))
    (voice,) = message.attachments
    assert (message.text, voice.kind, voice.transcribed) == (transcript, "voice", bool(transcript))
