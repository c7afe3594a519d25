"""A visitor's message: admitted as on any platform, and counted in the same transaction."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from channels_app.accounts.allowance import OverLimit, Use, spend
from channels_app.accounts.chats import lock_or_create_chat
from channels_app.accounts.health import record_arrival
from channels_app.accounts.log import What, record_sparingly
from channels_app.deliveries.news import announce
from channels_app.inbound.admit import admit
from channels_app.platforms.base import Attachment as Offered
from channels_app.platforms.base import IncomingMessage
from channels_app.web.visitors import Visitor
from sessions_app.attachments.staging import staging
from sessions_app.backends.base import File
from sessions_app.core.errors import Problem
from sessions_app.models import Attachment, ChatType, InboundMessage, Session, Turn
from sessions_app.rules.address import Address
from sessions_app.texts.speaking import say

CHARS_PER_TURN = 4000  # a longer message costs as much as several, and counts so


def post_message(visitor: Visitor, network: str, message_id: str, text: str, files: Sequence[File]) -> None:
    """Posting the same id again changes nothing."""
    record_arrival(visitor.channel)
    with _refusing_past_limit(visitor), staging(visitor.channel.tenant_id) as stage:
        rows = [stage.add(file, Attachment.Origin.UPLOAD) for file in files]
        _admit_and_count(visitor, network, message_id, text, rows)


def count_thumb(visitor: Visitor, network: str) -> None:
    """Each one leaves an event."""
    with _refusing_past_limit(visitor), transaction.atomic():
        _spend(visitor, network, Use(messages=1))


def _spend(visitor: Visitor, network: str, use: Use) -> None:
    """The site vouches for its own users, many of whom may share an office's address."""
    spend(visitor.channel, use, visitor.id, network if visitor.is_anonymous else "")


@contextmanager
def _refusing_past_limit(visitor: Visitor) -> Iterator[None]:
    try:
        yield
    except OverLimit as limit:
        record_sparingly(visitor.channel, What.NOT_STORED, str(limit))
        seconds = (limit.until - timezone.now()).total_seconds()
        raise Problem(429, "daily_limit", _limit_notice(limit), retry_after=seconds) from None


@transaction.atomic
def _admit_and_count(
    visitor: Visitor, network: str, message_id: str, text: str, files: Sequence[Attachment]
) -> None:
    channel, agent = visitor.channel, visitor.channel.agent
    assert agent
    chat = lock_or_create_chat(channel, agent, Address(agent.slug, channel.slug, ChatType.DM, visitor.id))
    if chat.inbound_messages.filter(external_id=message_id).exists():
        return
    # Stopping saves money, so no limit stands in its way.
    is_free = text == "/stop" and not files and not chat.paused_at
    is_free = is_free and chat.sessions.filter(archived_at=None, status=Session.Status.RUNNING).exists()
    message = IncomingMessage(
        dedupe_key=message_id,
        chat_type="dm",
        chat_id=visitor.id,
        sender_id=visitor.id,
        text=text,
        message_id=message_id,
        sender_name=visitor.name,
        is_anonymous=visitor.is_anonymous,
        attachments=tuple(Offered("file", row.pk, row.name, size=row.size) for row in files),
    )
    if (inbound := admit(channel, agent, message)) is None:  # it was erased
        transaction.set_rollback(True)
        return
    weight = max(math.ceil(len(text) / CHARS_PER_TURN), 1) + len(files)
    use = Use(_turns_for(inbound, weight), weight, sum(row.size for row in files))
    if not (is_free and not inbound.refusal):
        _spend(visitor, network, use)
    announce(chat)


def _turns_for(inbound: InboundMessage, weight: int) -> int:
    """By what became of it, so that no command that calls the model can be overlooked."""
    if inbound.state == InboundMessage.State.WHILE_PAUSED:  # the model may read it later
        return weight - 1
    started = Turn.objects.filter(
        session__chat=inbound.chat_id, status=Turn.Status.QUEUED, created_at__gte=inbound.created_at
    )
    return weight if inbound.turn_id or started.exists() else 0


def _limit_notice(limit: OverLimit) -> str:
    if limit.setting == "upload_mb_per_day":
        return say("web_limit_uploads")
    if limit.is_everyones:
        return say("web_limit_everyone")
    return say("web_limit_visitor")
