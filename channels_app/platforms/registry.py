"""The adapters, by platform name. A new platform is added here."""

from channels_app.platforms.base import Adapter
from channels_app.platforms.dingtalk.adapter import DingTalkAdapter
from channels_app.platforms.discord.adapter import DiscordAdapter
from channels_app.platforms.feishu.adapter import FeishuAdapter
from channels_app.platforms.slack.adapter import SlackAdapter
from channels_app.platforms.telegram.adapter import TelegramAdapter
from channels_app.platforms.web.adapter import WebAdapter
from channels_app.platforms.webhook.adapter import WebhookAdapter
from channels_app.platforms.wecom.adapter import WeComAdapter
from channels_app.platforms.wecom_bot.adapter import WeComBotAdapter
from channels_app.platforms.weixin.adapter import WeixinAdapter
from channels_app.platforms.weixin_oa.adapter import WeixinOaAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    adapter.platform: adapter
    for adapter in (
        TelegramAdapter,
        FeishuAdapter,
        SlackAdapter,
        DiscordAdapter,
        DingTalkAdapter,
        WeComAdapter,
        WeComBotAdapter,
        WeixinAdapter,
        WeixinOaAdapter,
        WebAdapter,
        WebhookAdapter,
    )
}


def is_hosted(platform: str) -> bool:
    return platform in ADAPTERS and ADAPTERS[platform].capabilities.hosted


def polled_platforms() -> list[str]:
    return [name for name, kind in ADAPTERS.items() if kind.polls]
