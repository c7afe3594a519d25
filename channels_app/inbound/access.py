"""Who may talk to a bot, why a message is not taken, and what its sender is told."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from channels_app.inbound.attachments import nothing_to_answer, whole_text
from channels_app.models import Channel, ChannelUser
from channels_app.models.user import new_code, read_code
from channels_app.platforms.base import IncomingMessage
from sessions_app.conversations.chats import lock_chat
from sessions_app.conversations.lifecycle import ChatState
from sessions_app.conversations.model_choice import agent_in
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.turn_queue import waiting_message_count
from sessions_app.core.clock import CLOCK_SLACK
from sessions_app.core.signals import user_blocked
from sessions_app.core.text import name_in_label
from sessions_app.models import Chat, ChatType, InboundMessage
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.usage.budgets import budget_notice, exhaustion, sender_knows

Why = InboundMessage.Refusal

_STRANGERS = (Why.BLOCKED, Why.NOT_ALLOWED, Why.NOT_PAIRED)
_STRANGERS_CHARS = 200

Status = ChannelUser.Status

CODE_LASTS = timedelta(hours=24)
_REPEAT_AFTER = timedelta(minutes=10)  # in case the reply was lost, or scrolled away


@dataclass(frozen=True)
class Refusal:
    why: InboundMessage.Refusal
    reply: str
    until: datetime | None = None
    told_once: bool = False
    repeat_after: timedelta | None = None


def message_refusal(state: ChatState, message: IncomingMessage) -> Refusal | None:
    if spent := exhaustion(state.chat.tenant, agent_in(state.chat)):
        return Refusal(Why(spent.failure), budget_notice(spent, state.chat), spent.returns_at, told_once=True)
    if reply := nothing_to_answer(state.chat, message):
        return Refusal(Why.UNREADABLE, reply)
    if too_long := length_refusal(message):
        return too_long
    limit = settings.THROUGHLINE_MAX_WAITING_MESSAGES
    if state.open_session and waiting_message_count(state.open_session) >= limit:
        return Refusal(Why.BACKLOG, say("too_many_waiting", limit=limit))
    return None


def edit_refusal(state: ChatState, edit: IncomingMessage) -> Refusal | None:
    reply = nothing_to_answer(state.chat, edit)
    return Refusal(Why.UNREADABLE, reply) if reply else length_refusal(edit)


def length_refusal(message: IncomingMessage) -> Refusal | None:
    if len(whole_text(message)) > (limit := settings.THROUGHLINE_MAX_MESSAGE_CHARS):
        return Refusal(Why.TOO_LONG, say("message_too_long", limit=limit))
    return None


def refuse(inbound: InboundMessage, refusal: Refusal) -> None:
    inbound.state, inbound.refusal = InboundMessage.State.REFUSED, refusal.why
    inbound.refused_until = refusal.until
    if refusal.why in _STRANGERS:  # no rate limit applies to them, so keep them from filling the database
        inbound.text = inbound.text[:_STRANGERS_CHARS]
    inbound.save()
    if inbound.is_unprompted and refusal.why != Why.LOOP:  # nobody is waiting for an answer
        return
    if refusal.reply and not (refusal.told_once and _was_told(inbound, refusal)):
        inbound.update(reply=refusal.reply)
        outbox().draft(inbound.chat, refusal.reply, Kind.REFUSAL).post(inbound)


def _was_told(inbound: InboundMessage, refusal: Refusal) -> bool:
    if refusal.repeat_after is None:
        return sender_knows(inbound)
    recent = InboundMessage.objects.filter(
        sender_id=inbound.sender_id,
        chat_id=inbound.chat_id,
        created_at__gt=inbound.created_at - refusal.repeat_after,
        created_at__lte=inbound.created_at + CLOCK_SLACK,
    )
    return recent.filter(refusal=refusal.why, refused_until=refusal.until).exclude(reply="").exists()


def access_refusal(channel: Channel, sender: ChannelUser, chat: Chat, now: datetime) -> Refusal | None:
    if sender.status == Status.BLOCKED:
        return Refusal(Why.BLOCKED, "")
    if is_allowed(channel, sender, chat):
        return None
    if channel.access == Channel.Access.ALLOWLIST:
        reply = say("private_bot", id=sender.external_id, name=name_in_label(sender.name))
        return Refusal(Why.NOT_ALLOWED, reply, told_once=True, repeat_after=_REPEAT_AFTER)
    _give_code(sender, now)
    reply = say("pairing_code", code=sender.pairing_code, name=name_in_label(sender.name))
    return Refusal(
        Why.NOT_PAIRED,
        reply,
        sender.pairing_expires_at,
        told_once=True,
        repeat_after=_REPEAT_AFTER,
    )


def user_with_code(typed: str) -> ChannelUser:
    code = read_code(typed)
    user = ChannelUser.objects.filter(pairing_code=code, pairing_expires_at__gt=timezone.now()).first()
    if user is None:
        raise ValidationError({"code": "Nobody has this code. A code lasts 24 hours."})
    return user


@transaction.atomic
def set_status(user: ChannelUser, status: ChannelUser.Status) -> None:
    """Approve, block or reset a user. One whose last message was refused is told of an approval."""
    if status == Status.BLOCKED:
        user_blocked.send(ChannelUser, user=user)  # first, since chats are locked before users
    last = InboundMessage.objects.filter(sender_id=user.contact_id).order_by("created_at").last()
    asked = last if last and last.refusal in (Why.NOT_PAIRED, Why.NOT_ALLOWED) else None
    chat = lock_chat(asked.chat_id) if asked else None
    is_news = ChannelUser.objects.locked().get(pk=user.pk).status != status
    user.set_status(status)
    if chat and is_news and status == Status.APPROVED:
        with speaking_for(chat.tenant):
            outbox().draft(chat, say("pairing_approved"), Kind.NOTICE).post(asked)


def may_talk(channel: Channel, user: ChannelUser, chat: Chat) -> bool:
    return user.status != Status.BLOCKED and is_allowed(channel, user, chat)


def is_let_in(channel: Channel, message: IncomingMessage) -> bool:
    """Whether the sender would get an answer. It stores nothing, so a stranger stays unknown."""
    known = ChannelUser.objects.filter(channel=channel, external_id=message.sender_id).first()
    place = Chat(chat_type=message.chat_type, external_id=message.chat_id)
    return may_talk(channel, known or ChannelUser(external_id=message.sender_id), place)


def is_allowed(channel: Channel, sender: ChannelUser, chat: Chat) -> bool:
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
    waiting.exclude(pairing_expires_at__gt=now).update(
        status=Status.PENDING, pairing_code=new_code(), pairing_expires_at=now + CODE_LASTS
    )
    sender.refresh_from_db(fields=["pairing_code", "pairing_expires_at"])
