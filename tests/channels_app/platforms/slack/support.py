import json

from channels_app.platforms.base import Account, Bot
from channels_app.platforms.slack.adapter import SlackAdapter
from tests.channels_app.platforms.support import PROJECT_ROOT, must_not_ask

VECTORS = json.loads((PROJECT_ROOT / "tests" / "vectors" / "slack.json").read_text("utf-8"))
BOT = Bot(VECTORS["bot_user_id"], "demo")


def offline_adapter(**credentials):
    return SlackAdapter(Account("offline", "", VECTORS["secrets"] | credentials))


def adapter_for(fake, *, api_base=None, **credentials):
    return SlackAdapter(Account("account", api_base or fake.url, fake.credentials | credentials))


def only_message(payload, bot=must_not_ask):
    (message,) = offline_adapter().parse(payload, bot)
    return message


def with_fields(payload, **fields):
    return payload | {"event": payload["event"] | fields}
