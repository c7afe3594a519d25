"""The invitation code: whoever sends it becomes the first admin, and so the owner, of a channel.

It is derived from the secret key and the hour, so nothing is stored. It stops working once there is an admin.
"""

import re
import secrets
from datetime import datetime, timedelta

from django.utils.crypto import salted_hmac

from channels_app.commands.registry import Invocation
from channels_app.models import Channel, ChannelUser
from sessions_app.models import ChatType
from sessions_app.tenants.audit import audit
from sessions_app.texts.speaking import say

LASTS_HOURS = 24
# Telegram sends the code of a link after /start.
_MESSAGE = re.compile(r"\s*(?:/start\s+)?(owner-[0-9a-f]{16})\s*", re.IGNORECASE | re.ASCII)


def invitation_code(channel: Channel, now: datetime) -> str:
    hour = int(now.timestamp()) // 3600
    digest = salted_hmac("throughline.invitation", f"{channel.pk} {hour}", algorithm="sha256").hexdigest()
    return f"owner-{digest[:16]}"


def accept_invitation(call: Invocation) -> str | None:
    """If the message is a valid code, make its sender the owner and return the reply. Otherwise None."""
    channel, sender = call.channel, call.sender
    if call.state.chat.chat_type != ChatType.DM or not (found := _MESSAGE.fullmatch(call.inbound.text)):
        return None
    if sender.status == ChannelUser.Status.BLOCKED or not _is_valid(channel, found[1], call.state.now):
        return None
    if sender.external_id not in channel.admins:
        # Conditional, since two people may send it at once.
        if not Channel.objects.filter(pk=channel.pk, admins=[]).update(admins=[sender.external_id]):
            return None
        sender.set_status(ChannelUser.Status.APPROVED)
        audit(f"channel user {sender.pk}", "accept_invitation", channel)
    return say("owner_welcome")


def _is_valid(channel: Channel, typed: str, now: datetime) -> bool:
    codes = (invitation_code(channel, now - timedelta(hours=age)) for age in range(LASTS_HOURS + 1))
    return any(secrets.compare_digest(code, typed.lower()) for code in codes)
