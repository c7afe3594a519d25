import json
import uuid
from pathlib import Path

from django.utils.datastructures import CaseInsensitiveMapping

from channels_app.platforms.base import Account, Bot, Destination, OutgoingMessage, WebhookRequest
from channels_app.platforms.registry import ADAPTERS

PROJECT_ROOT = Path(__file__).resolve().parents[3]
VECTORS = {
    platform: json.loads((PROJECT_ROOT / "tests" / "vectors" / f"{platform}.json").read_text("utf-8"))
    for platform in ("telegram", "feishu")
}
BOTS = {"telegram": Bot("7000000001", "demo_example_bot"), "feishu": Bot("ou_example_bot", "Demo Bot")}
DM = Destination("dm", "100")


def vectors(section):
    return [(platform, entry) for platform, file in VECTORS.items() for entry in file[section]]


def vector_id(value):
    return value["name"] if isinstance(value, dict) else value


def sample(platform, name):
    (entry,) = (entry for entry in VECTORS[platform]["samples"] if entry["name"] == name)
    return json.loads(json.dumps(entry["payload"]))


def offline_adapter(platform, **credentials):
    """For `verify` and `parse`. With an empty api_base it can call nothing."""
    token = {"bot_token": "7000000001:example"} if platform == "telegram" else {}
    return ADAPTERS[platform](Account("offline", "", token | VECTORS[platform]["secrets"] | credentials))


def adapter_for(fake, *, account_id=None, api_base=None, **credentials):
    account = Account(account_id or uuid.uuid4().hex, api_base or fake.url, fake.credentials | credentials)
    return ADAPTERS[fake.platform](account)


def parse(platform, payload):
    return offline_adapter(platform).parse(payload, lambda: BOTS[platform])


def must_not_ask():
    raise AssertionError("the adapter asked who the bot is")


def webhook(body, headers=None):
    return WebhookRequest("POST", CaseInsensitiveMapping(headers or {}), {}, body)


def outgoing(text="Hello", to=DM, *, formatted=False, first_part=True, key=None):
    return OutgoingMessage(to, text, formatted, key or uuid.uuid4().hex, first_part)


def answering(fake, **where):
    """The destination of an answer to a new message in the fake's chat."""
    adapter = adapter_for(fake)
    (message,) = adapter.parse(fake.message("A question", **where), must_not_ask)
    return Destination(message.chat_type, message.chat_id, message.thread_id, message.message_id)
