"""Sending a chat's deliveries, one at a time and in order."""

import logging
import secrets
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Count, Min
from django.utils import timezone

from channels_app.deliveries.outbox import DELIVER_TASK
from channels_app.deliveries.retry_rules import Attempts, retry_in
from channels_app.models import Channel, Delivery, DeliveryAttempt
from channels_app.moves import follow_move
from channels_app.platforms.base import Destination, Outcome, OutgoingMessage, SendResult
from channels_app.platforms.registry import ADAPTERS
from channels_app.signals import message_ended
from sessions_app.chats import lock_chat
from sessions_app.encryption import UnreadableSecret
from sessions_app.models import Chat
from sessions_app.text import storable
from sessions_app.waking import wake

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=60)  # longer than any send may take
_WORKER_LOST = SendResult(Outcome.UNKNOWN, "The worker stopped during the send.")


def deliver_next(chat_id: str) -> None:
    """Send the head of the line if it is due. Finishing it wakes a worker for the next."""
    attempt = _claim(chat_id)
    if attempt is None:
        return
    delivery = attempt.delivery
    channel = Channel.of(delivery.chat)
    connection.close()
    result = _send(channel, delivery)
    if result.outcome == Outcome.CHAT_MOVED:
        follow_move(channel, delivery.chat.external_id, result.new_chat_id)
        result = SendResult(Outcome.RETRY, result.detail)
    with transaction.atomic():
        chat = lock_chat(chat_id)
        attempt.update(outcome=result.outcome, detail=storable(result.detail))
        current = Delivery.objects.locked().get(pk=delivery.pk)
        # Even a worker that overstayed its lease spares the chat a repeat by reporting a success.
        if current.lease == delivery.lease or (result.outcome == Outcome.SENT and current.due_at):
            _settle(chat, current, result)


@transaction.atomic
def _claim(chat_id: str) -> DeliveryAttempt | None:
    chat, now = lock_chat(chat_id), timezone.now()
    delivery = Delivery.objects.locked().filter(chat=chat, due_at__isnull=False).first()
    if delivery is None or not delivery.is_due(now):
        return None
    if delivery.lease:
        _settle(chat, delivery, _WORKER_LOST)
        return None
    delivery.chat = chat
    delivery.set_due(now + LEASE, lease=secrets.token_hex(16), attempt_count=delivery.attempt_count + 1)
    return DeliveryAttempt.objects.create(
        tenant_id=chat.tenant_id, delivery=delivery, formatted=delivery.is_formatted
    )


def _send(channel: Channel, delivery: Delivery) -> SendResult:
    if not channel.enabled:
        return SendResult(Outcome.REFUSED, "The channel is disabled.")
    chat, formatted = delivery.chat, delivery.is_formatted
    message = OutgoingMessage(
        Destination(chat.chat_type, chat.external_id, delivery.thread_id, delivery.reply_to),
        text=delivery.formatted_text if formatted else delivery.plain_text,
        formatted=formatted,
        idempotency_key=delivery.pk if formatted else f"{delivery.pk}-plain",
        first_part=delivery.part == 1,
    )
    try:
        return channel.adapter().send(message)
    except UnreadableSecret as error:
        return SendResult(Outcome.BAD_CREDENTIALS, str(error))
    except Exception as error:
        logger.exception("Sending %s broke.", delivery.pk)
        return SendResult(Outcome.UNKNOWN, f"Internal error ({type(error).__name__}); see the log.")


def _settle(chat: Chat, delivery: Delivery, result: SendResult) -> None:
    error = storable(f"{result.outcome}: {result.detail}")
    if result.outcome == Outcome.SENT:
        _finish(chat, delivery, Delivery.State.SENT, error="", external_id=storable(result.message_id)[:255])
    elif result.outcome == Outcome.MARKUP_REFUSED and delivery.is_formatted:
        _make_due(delivery, timedelta(), error=error, fell_back_to_plain=True)
    elif wait := retry_in(result, _attempts(delivery), ADAPTERS[chat.platform].idempotency_seconds):
        _make_due(delivery, wait, error=error)
    else:
        logger.warning("Delivery %s failed (%s).", delivery.pk, error)
        _finish(chat, delivery, Delivery.State.FAILED, error=error)


def _attempts(delivery: Delivery) -> Attempts:
    now = timezone.now()
    unknown = delivery.attempts.filter(outcome=Outcome.UNKNOWN).aggregate(
        count=Count("pk"), first=Min("created_at")
    )
    return Attempts(delivery.attempt_count, unknown["count"], now - (unknown["first"] or now))


def _finish(chat: Chat, delivery: Delivery, state: Delivery.State, **values: object) -> None:
    delivery.set_due(None, state=state, lease="", finished_at=timezone.now(), **values)
    behind = Delivery.objects.filter(chat=chat, number__gt=delivery.number, state=Delivery.State.PENDING)
    if following := behind.order_by("number").first():
        _make_due(following, timedelta())
    if delivery.source_id and not (following and following.source_id == delivery.source_id):
        parts = Delivery.objects.filter(
            chat=chat, number__range=(delivery.number - delivery.part + 1, delivery.number)
        )
        failed = parts.filter(state=Delivery.State.FAILED).first()
        message_ended.send(
            Delivery, chat=chat, source_id=delivery.source_id, error=failed.error if failed else ""
        )


def _make_due(delivery: Delivery, wait: timedelta, **values: object) -> None:
    delivery.set_due(timezone.now() + wait, lease="", **values)
    wake(DELIVER_TASK, delivery.tenant_id, delivery.chat_id, at=delivery.due_at)
