"""The route back to a chat: reading it from a message, and choosing an address from it."""

import time
from collections.abc import Mapping

from channels_app.platforms.base import Account, Destination
from channels_app.platforms.dingtalk.api import DEFAULT_API_BASE
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.transport import is_platform_url, rebased

_HOSTS = ("oapi.dingtalk.com", "api.dingtalk.com")


def read_route(message: Fields, account: Account, *, is_dm: bool) -> dict[str, str]:
    """What a message lacks is left out, so that an earlier value stays."""
    route = {"robot_code": message.optional_text("robotCode")}
    if is_dm:
        route["staff_id"] = message.optional_text("senderStaffId")
    webhook = message.optional_text("sessionWebhook")
    if is_platform_url(webhook, _HOSTS, account.api_base):
        expires_at = dig(message.data, int, "sessionWebhookExpiredTime")
        route |= {"session_webhook": webhook, "session_expires_at": str(expires_at or "unknown")}
    return {name: value for name, value in route.items() if value}


def live_session_webhook(account: Account, route: Mapping[str, str]) -> str | None:
    webhook, expires_at = route.get("session_webhook", ""), route.get("session_expires_at", "")
    has_expired = expires_at.isdecimal() and float(expires_at) / 1000 <= time.time()
    # Check the URL again, since api_base may have changed since it was stored.
    if has_expired or not is_platform_url(webhook, _HOSTS, account.api_base):
        return None
    return webhook if account.api_base == DEFAULT_API_BASE else rebased(webhook, account.api_base)


def has_lasting_address(destination: Destination) -> bool:
    return destination.chat_type == "group" or bool(destination.route.get("staff_id"))


def robot_code(account: Account, route: Mapping[str, str]) -> str:
    credentials = account.credentials
    return credentials.get("robot_code") or route.get("robot_code") or credentials.get("app_key", "")
