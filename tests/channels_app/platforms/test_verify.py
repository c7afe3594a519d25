import base64
import json
import re
import time

import pytest

from channels_app.platforms.base import Malformed, Unverified
from channels_app.platforms.registry import ADAPTERS
from tests.channels_app.platforms.support import adapter_for, must_not_ask, offline_adapter, webhook
from tests.fakes.feishu import FakeFeishu, encrypt

UNREADABLE_BODIES = [b"", b"[]", b"{", b"\xff\xfe\xfd", b'{"a":' * 200 + b"1" + b"}" * 200, b'{"a": NaN}']


def test_a_signed_message_is_verified_and_parsed(fake):
    adapter = adapter_for(fake)
    payload = adapter.verify(webhook(*fake.signed(fake.message("ask @Wen 你好", group=True, mention=True))))
    (message,) = adapter.parse(payload, adapter.identify)
    assert (message.text, message.mentions_bot, message.other_mentions) == ("ask @Wen 你好", True, ("Wen",))


@pytest.mark.parametrize("value", ["", "é", "密钥", "\udc80", "\x00"])
def test_odd_header_values_are_unverified(fake, value):
    body, headers = fake.signed(fake.message("Hi"))
    for name in headers.keys() - {"Content-Type"}:
        with pytest.raises(Unverified):
            adapter_for(fake).verify(webhook(body, headers | {name: value}))


def test_an_empty_secret_matches_nothing():
    with pytest.raises(Unverified):
        offline_adapter("telegram", secret_token="").verify(
            webhook(b"{}", {"X-Telegram-Bot-Api-Secret-Token": ""})
        )
    with pytest.raises(Unverified):
        offline_adapter("feishu", verification_token="", encrypt_key="").verify(webhook(b'{"token": ""}'))


@pytest.mark.parametrize("body", UNREADABLE_BODIES, ids=range(len(UNREADABLE_BODIES)))
def test_an_unreadable_body_is_malformed_only_from_a_proven_sender(fake, body):
    headers = fake.signature_headers(body) if fake.platform == "feishu" else fake.signed({})[1]
    with pytest.raises(Malformed):
        adapter_for(fake).verify(webhook(body, headers))
    with pytest.raises(Unverified):
        adapter_for(fake).verify(webhook(body))


@pytest.mark.parametrize(
    "timestamp", [-8 * 3600 - 600, 8 * 3600 + 600, "soon", "1e9", "9" * 5000], ids=range(5)
)
def test_feishu_refuses_a_good_signature_with_a_bad_timestamp(feishu, timestamp):
    body, _ = feishu.signed(feishu.message("Hi"))
    timestamp = timestamp if isinstance(timestamp, str) else str(int(time.time()) + timestamp)
    with pytest.raises(Unverified, match="timestamp"):
        adapter_for(feishu).verify(webhook(body, feishu.signature_headers(body, timestamp)))


@pytest.mark.parametrize("encrypted", [True, False])
@pytest.mark.parametrize("field", ["app_id", "token"])
@pytest.mark.parametrize("value", ["other", "\ud800", 7, ["x"]], ids=ascii)
def test_feishu_refuses_another_apps_event(encrypted, field, value):
    with FakeFeishu(encrypted=encrypted) as feishu:
        payload = feishu.message("Hi")
        payload["header"][field] = value
        with pytest.raises(Unverified, match=field):
            adapter_for(feishu).verify(webhook(*feishu.signed(payload)))


def test_feishu_does_not_tell_bad_padding_from_bad_json(feishu):
    raw = base64.b64decode(encrypt(b"not json", feishu.credentials["encrypt_key"]))
    reasons = set()
    for last_iv_byte in range(256):
        altered = base64.b64encode(raw[:15] + bytes([last_iv_byte]) + raw[16:]).decode()
        with pytest.raises(Unverified) as refusal:
            adapter_for(feishu).verify(webhook(json.dumps({"encrypt": altered}).encode()))
        reasons.add(str(refusal.value))
    assert len(reasons) == 1


def test_a_feishu_handshake_carries_no_unsigned_message_in(feishu):
    adapter = adapter_for(feishu)
    payload = adapter.verify(webhook(*feishu.signed(feishu.message("Hi") | feishu.handshake("\ud800"))))
    assert [json.loads(event.body) for event in adapter.parse(payload, must_not_ask)] == [
        {"challenge": "\ud800"}
    ]


def test_feishu_names_a_missing_encrypt_key(feishu):
    with pytest.raises(Unverified, match="no encrypt_key"):
        adapter_for(feishu, encrypt_key="").verify(webhook(*feishu.signed(feishu.message("Hi"))))


def test_realistic_credentials_fit_their_patterns(fake):
    credentials = ADAPTERS[fake.platform].credentials
    assert {c.name for c in credentials if re.fullmatch(c.pattern, fake.credentials[c.name])} == set(
        fake.credentials
    )


@pytest.mark.parametrize("token", ["1:a/b", "1:a?b", "1:a#b", "1:a b", "1:a%2F", "1:a\n"])
def test_a_bot_token_cannot_change_the_url(token):
    (credential,) = (c for c in ADAPTERS["telegram"].credentials if c.name == "bot_token")
    assert not re.fullmatch(credential.pattern, token)
