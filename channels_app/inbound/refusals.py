"""Why an ordinary message is not taken, and what its sender is told."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils.translation import gettext as _

from channels_app.inbound.attachments import nothing_to_answer, whole_text
from channels_app.platforms.base import IncomingMessage
from sessions_app.conversations.lifecycle import ChatState
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.turn_queue import waiting_message_count
from sessions_app.models import InboundMessage
from sessions_app.usage.budgets import budget_notice, exhaustion, sender_knows

Why = InboundMessage.Refusal

_STRANGERS = (Why.BLOCKED, Why.NOT_ALLOWED, Why.NOT_PAIRED)
_STRANGERS_CHARS = 200


@dataclass(frozen=True)
class Refusal:
    why: InboundMessage.Refusal
    reply: str
    until: datetime | None = None
    told_once: bool = False
    repeat_after: timedelta | None = None


def message_refusal(state: ChatState, message: IncomingMessage) -> Refusal | None:
    if spent := exhaustion(state.chat.tenant):
        return Refusal(Why.BUDGET, budget_notice(spent, state.chat), spent.returns_at, told_once=True)
    if reply := nothing_to_answer(state.chat, message):
        return Refusal(Why.UNREADABLE, reply)
    if too_long := length_refusal(message):
        return too_long
    limit = settings.THROUGHLINE_MAX_WAITING_MESSAGES
    if state.open_session and waiting_message_count(state.open_session) >= limit:
        reply = _(
            "The limit of %(limit)d waiting messages is reached, so I did not take this one. "
            "Please send it again after my next answer."
        )
        return Refusal(Why.BACKLOG, reply % {"limit": limit})
    return None


def edit_refusal(state: ChatState, edit: IncomingMessage) -> Refusal | None:
    reply = nothing_to_answer(state.chat, edit)
    return Refusal(Why.UNREADABLE, reply) if reply else length_refusal(edit)


def length_refusal(message: IncomingMessage) -> Refusal | None:
    if len(whole_text(message)) > (limit := settings.THROUGHLINE_MAX_MESSAGE_CHARS):
        reply = _("That message is over the limit of %(limit)d characters, so I did not take it.")
        return Refusal(Why.TOO_LONG, reply % {"limit": limit})
    return None


def refuse(inbound: InboundMessage, refusal: Refusal) -> None:
    inbound.state, inbound.refusal = InboundMessage.State.REFUSED, refusal.why
    inbound.refused_until = refusal.until
    if refusal.why in _STRANGERS:  # no rate limit applies to them, so keep them from filling the database
        inbound.text = inbound.text[:_STRANGERS_CHARS]
    inbound.save()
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
    )
    return recent.filter(refusal=refusal.why, refused_until=refusal.until).exclude(reply="").exists()
