import json

import pytest
import time_machine

from channels_app.platforms.base import Attachment, ChatMoved, Malformed, Unverified
from channels_app.platforms.feishu.events import decrypt
from tests.channels_app.platforms.support import (
    PROJECT_ROOT,
    VECTORS,
    must_not_ask,
    offline_adapter,
    parse,
    vector_id,
    vectors,
    webhook,
)

SIGNED_BUT_UNREADABLE = {"event_bad_ciphertext_length"}
# The adapter reports it as unaddressed, and the caller ignores it.
UNADDRESSED = {"command_for_another_bot"}


@pytest.mark.parametrize(("platform", "vector"), vectors("requests"), ids=vector_id)
def test_request(platform, vector):
    adapter, expect = offline_adapter(platform, **vector.get("secrets", {})), vector["expect"]
    request = webhook(vector["body"].encode(), vector.get("headers"))
    with time_machine.travel(vector.get("now", VECTORS[platform]["now"])):
        if not expect["accept"]:
            with pytest.raises(Malformed if vector["name"] in SIGNED_BUT_UNREADABLE else Unverified):
                adapter.verify(request)
            return
        payload = adapter.verify(request)
    assert payload == json.loads(expect.get("plaintext", vector["body"]))
    if "response" in expect:
        (handshake,) = adapter.parse(payload, must_not_ask)
        assert json.loads(handshake.body) == expect["response"]


@pytest.mark.parametrize(("platform", "vector"), vectors("samples"), ids=vector_id)
def test_sample(platform, vector):
    events, expect = parse(platform, vector["payload"]), dict(vector["expect"])
    action = expect.pop("action")
    if action == "process":
        expect["thread_id"] = expect["thread_id"] or ""
        expect["attachments"] = tuple(Attachment(**attachment) for attachment in expect["attachments"])
        expect.setdefault("replies_to_bot", False)
        assert [{name: getattr(event, name) for name in expect} for event in events] == [expect]
    elif action == "rekey_chat":
        assert events == [ChatMoved(expect["from"], expect["to"])]
    elif vector["name"] in UNADDRESSED:
        typed = vector["payload"]["message"]["text"]
        assert [(event.text, event.mentions_bot, event.replies_to_bot) for event in events] == [
            (typed, False, False)
        ]
    else:
        assert events == []


def test_feishu_decrypts_the_vendors_own_example():
    path = PROJECT_ROOT.parent / "shared" / "vectors" / "feishu.json"
    if not path.exists():
        pytest.skip("the vendor's example is not ours to distribute, and no copy lies beside the project")
    (example,) = json.loads(path.read_text("utf-8"))["decrypt_only"]
    assert decrypt(example["encrypt"], example["encrypt_key"]).decode() == example["plaintext"]
