"""Who may talk to a bot."""

import secrets
import unicodedata
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from channels_app.inbound.refusals import Refusal, Why
from channels_app.models import Channel, ChannelUser
from sessions_app.conversations.chats import lock_chat
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.models import Chat, ChatType, InboundMessage

Status = ChannelUser.Status

_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # without the look-alikes I, O, 0 and 1
_CODE_LENGTH = 8
_CODE_LASTS = timedelta(hours=24)
_REPEAT_AFTER = timedelta(minutes=10)  # in case the reply was lost, or scrolled away
_MINUTE = timedelta(minutes=1)


def access_refusal(channel: Channel, sender: ChannelUser, chat: Chat, now: datetime) -> Refusal | None:
    if sender.status == Status.BLOCKED:
        return Refusal(Why.BLOCKED, "")
    if _is_allowed(channel, sender, chat):
        return None
    if channel.access == Channel.Access.ALLOWLIST:
        reply = _("This bot is private. To use it, ask its owner to allow your id: %(id)s")
        return Refusal(
            Why.NOT_ALLOWED, reply % {"id": sender.external_id}, told_once=True, repeat_after=_REPEAT_AFTER
        )
    _give_code(sender, now)
    reply = _("I do not know you yet. Ask this bot's owner to approve your pairing code: %(code)s")
    return Refusal(
        Why.NOT_PAIRED,
        reply % {"code": sender.pairing_code},
        sender.pairing_expires_at,
        told_once=True,
        repeat_after=_REPEAT_AFTER,
    )


def rate_limit_refusal(channel: Channel, sender: ChannelUser, now: datetime) -> Refusal | None:
    if not (limit := channel.messages_per_minute):
        return None
    recent = InboundMessage.objects.filter(sender_id=sender.contact_id, created_at__gt=now - _MINUTE)
    taken = (
        recent.exclude(refusal=Why.RATE_LIMIT).order_by("-created_at").values_list("created_at", flat=True)
    )
    if not (oldest := next(iter(taken[limit - 1 : limit]), None)):
        return None
    reply = _(
        "You have reached the limit of %(limit)d messages a minute. Please send that again in a minute."
    )
    return Refusal(Why.RATE_LIMIT, reply % {"limit": limit}, oldest + _MINUTE, told_once=True)


def user_with_code(typed: str) -> ChannelUser:
    code = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed))).upper()
    user = ChannelUser.objects.filter(pairing_code=code, pairing_expires_at__gt=timezone.now()).first()
    if user is None:
        raise ValidationError({"code": "Nobody has this code. A code lasts 24 hours."})
    return user


@transaction.atomic
def set_status(user: ChannelUser, status: ChannelUser.Status) -> None:
    """Approve, block or reset a user. One whose last message was refused is told of an approval."""
    last = InboundMessage.objects.filter(sender_id=user.contact_id).order_by("created_at").last()
    asked = last if last and last.refusal in (Why.NOT_PAIRED, Why.NOT_ALLOWED) else None
    chat = lock_chat(asked.chat_id) if asked else None
    is_news = ChannelUser.objects.locked().get(pk=user.pk).status != status
    user.set_status(status)
    if chat and is_news and status == Status.APPROVED:
        with translation.override(chat.tenant.language):
            outbox().draft(chat, _("You are approved. Please send your message again."), Kind.NOTICE).post(
                asked
            )


def _is_allowed(channel: Channel, sender: ChannelUser, chat: Chat) -> bool:
    return (
        channel.access == Channel.Access.OPEN
        or sender.status == Status.APPROVED
        or sender.external_id in (*channel.allowlist, *channel.admins)
        or (chat.chat_type == ChatType.GROUP and _is_listed_group(channel, chat))
    )


def _is_listed_group(channel: Channel, chat: Chat) -> bool:
    """A group also counts under the id that it had before the platform gave it a new one."""
    here = Chat.objects.filter(channel=channel.slug, external_id=chat.external_id)
    listed = [group_id for group_id in channel.allowlist if group_id]
    return chat.external_id in listed or here.filter(former_external_id__in=listed).exists()


def _give_code(sender: ChannelUser, now: datetime) -> None:
    """The update is conditional, since the sender may write in two chats at once or be approved meanwhile."""
    waiting = ChannelUser.objects.filter(pk=sender.pk, status__in=(Status.UNREVIEWED, Status.PENDING))
    code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
    waiting.exclude(pairing_expires_at__gt=now).update(
        status=Status.PENDING, pairing_code=code, pairing_expires_at=now + _CODE_LASTS
    )
    sender.refresh_from_db(fields=["pairing_code", "pairing_expires_at"])
