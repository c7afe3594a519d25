"""Sending a chat's deliveries, one at a time and in order."""

import logging
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Min, Q
from django.utils import timezone

from channels_app.accounts import health
from channels_app.accounts.log import What, record
from channels_app.deliveries import line
from channels_app.deliveries.calling import Call
from channels_app.deliveries.line import follow_move
from channels_app.deliveries.pacing import reserve_send_slot, rest_previews
from channels_app.deliveries.previews.stored import REMOVE_TASK
from channels_app.deliveries.routes import channel_for, destination_of
from channels_app.models import Channel, Delivery, DeliveryAttempt, StoredPreview
from channels_app.platforms.base import Outcome, SendResult
from channels_app.platforms.registry import ADAPTERS
from channels_app.platforms.transport import recording_calls
from sessions_app.conversations.chats import lock_chat
from sessions_app.core.database import again_after_deadlock, outlasting_outage, release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import Suspended
from sessions_app.core.lanes import ahead_of_other_work
from sessions_app.core.log_context import also_logged_as, logged_as
from sessions_app.core.shares import Shares
from sessions_app.core.statements import Query
from sessions_app.core.text import storable, with_body
from sessions_app.core.waking import wake
from sessions_app.models import Chat

MAX_ATTEMPTS = 15
LONGEST_BACKOFF_SECONDS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600
# After an unknown outcome, a retry may show the message twice. So there is only one retry for each wait here.
UNKNOWN_WAIT_SECONDS = (2, 30)
THROTTLED_OR_CLOSED_WAIT_SECONDS = (2, 10)  # after which the window counts as closed
HOLDS = (Outcome.WINDOW_CLOSED, Outcome.THROTTLED_OR_CLOSED, Outcome.BAD_CREDENTIALS)
_REFUSALS = (Outcome.REFUSED, Outcome.MARKUP_REFUSED)
_ATTEMPTS_AT_A_PREVIEW = 4  # after which the answer goes as a new message

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=60)  # longer than any send may take
_WORKER_LOST = SendResult(Outcome.UNKNOWN, "The worker stopped during the send.")
_WITH_ITS_CHAT = Query(
    lambda pk: (
        Delivery.objects.select_for_update(no_key=True, of=("chat", "self"))
        .select_related("chat")
        .filter(pk=pk)
    )
)


@dataclass(frozen=True)
class Attempts:
    """All attempts so far, the latest included."""

    count: int
    unknown: int
    since_first_unknown: timedelta
    throttled_or_closed: int = 0  # since it was last held


def retry_in(result: SendResult, attempts: Attempts, idempotency_seconds: int) -> timedelta | None:
    """How long to wait before the next attempt, or None to hold it or give up."""
    if result.outcome == Outcome.THROTTLED_OR_CLOSED:
        waits = THROTTLED_OR_CLOSED_WAIT_SECONDS[attempts.throttled_or_closed - 1 :]
        return timedelta(seconds=waits[0]) if waits else None
    if result.outcome not in (Outcome.RETRY, Outcome.UNKNOWN) or attempts.count >= MAX_ATTEMPTS:
        return None
    seconds: float = min(2 ** (attempts.count - 1), LONGEST_BACKOFF_SECONDS)
    if result.retry_after:
        seconds = min(max(result.retry_after, 1), LONGEST_RETRY_AFTER_SECONDS)
    repeat_is_dropped = attempts.since_first_unknown.total_seconds() + seconds < idempotency_seconds
    if result.outcome == Outcome.UNKNOWN and not repeat_is_dropped:
        if attempts.unknown > len(UNKNOWN_WAIT_SECONDS):
            return None
        seconds = UNKNOWN_WAIT_SECONDS[attempts.unknown - 1]
    return timedelta(seconds=seconds)


@dataclass(frozen=True)
class Attempt:
    """A send that is leased and recorded, and is about to be made."""

    channel: Channel
    row: DeliveryAttempt


# A turn's thread sends its own answer, which spares a trip through the broker. So that a platform which hangs
# cannot use up those threads, only a few of them may be sending at once.
sends_on_turn_threads = Shares(
    settings.CELERY_WORKER_CONCURRENCY // 8, settings.CELERY_WORKER_CONCURRENCY // 8
)


def send_on_turn_thread(attempt: Attempt) -> None:
    delivery = attempt.row.delivery
    sends_on_turn_threads.take(delivery.tenant_id, anyway=True)  # it had room when it was leased
    try:
        with logged_as(chat_id=delivery.chat_id, delivery_id=delivery.pk):
            _make(attempt)
    finally:
        sends_on_turn_threads.give_back(delivery.tenant_id)


def deliver_next(chat_id: str) -> None:
    """Send the head of the line if it is due. Finishing it wakes a worker for the next."""
    if attempt := begin_attempt(chat_id):
        _make(attempt)


def lease(delivery: Delivery, now: datetime) -> None:
    delivery.set_due(
        now + LEASE, lease=secrets.token_hex(16), attempt_count=delivery.attempt_count + 1, slot_at=None
    )


def new_attempt(channel: Channel, leased: Delivery) -> Attempt:
    row = DeliveryAttempt(tenant_id=leased.tenant_id, delivery=leased, formatted=leased.is_formatted)
    return Attempt(channel, row.insert())


def _make(attempt: Attempt) -> None:
    with recording_calls() as calls:
        result = _send(attempt.channel, attempt.row.delivery)
    with ahead_of_other_work():  # until it is stored, a crash means a second send
        finish_attempt(attempt, result, calls)


def finish_attempt(attempt: Attempt, result: SendResult, calls: list[str]) -> None:
    _store_outcome(attempt, result, calls)
    if result.outcome == Outcome.BAD_CREDENTIALS:
        outlasting_outage(health.schedule_upkeep_if_healthy)(attempt.channel)


@outlasting_outage
def _store_outcome(attempt: Attempt, result: SendResult, calls: list[str]) -> None:
    channel, delivery = attempt.channel, attempt.row.delivery
    if result.outcome == Outcome.CHAT_MOVED:
        follow_move(channel, delivery.chat.external_id, result.new_chat_id)
        result = SendResult(Outcome.RETRY, result.detail, body=result.body)
    elif not (result.outcome in _REFUSALS and (delivery.has_extras or delivery.preview_id)):
        health.record_send(channel, result, delivery.attempt_count)
    if result.retry_after:
        rest_previews(channel, delivery.chat, result.retry_after)
    _record(channel, attempt.row, result, calls)  # last, since a repeat would log the send twice


@transaction.atomic
def _record(channel: Channel, attempt: DeliveryAttempt, result: SendResult, calls: list[str]) -> None:
    claimed = attempt.delivery
    if (current := _WITH_ITS_CHAT.first(claimed.pk)) is None:
        return  # erased during the send
    chat = current.chat
    attempt.update(outcome=result.outcome, detail=storable(result.in_full))
    # Even a worker that overstayed its lease spares the chat a repeat by reporting a success.
    if current.lease == claimed.lease or (result.outcome == Outcome.SENT and current.due_at):
        _apply_outcome(chat, current, result, attempt.created_at)
    _log(channel, chat, current, result, calls)


@again_after_deadlock
@transaction.atomic
def begin_attempt(chat_id: str) -> Attempt | None:
    chat, now = lock_chat(chat_id), timezone.now()
    delivery = line.HEAD.first(chat_id)
    if delivery is None or not delivery.is_due(now):
        return None
    if chat.tenant.suspended_at:  # it stays due, and the sweep takes it once the tenant is resumed
        delivery.update(cause=Suspended.DETAIL, error=Suspended.DETAIL)
        return None
    also_logged_as(delivery_id=delivery.pk, turn_id=delivery.turn_id)
    channel = channel_for(chat)
    if delivery.lease:
        unsent: SendResult | None = _WORKER_LOST
    elif line.give_way_to_answer(chat, delivery):
        return None
    elif later := reserve_send_slot(channel, chat, delivery, now):
        line.make_due(delivery, later, slot_at=delivery.slot_at)
        return None
    else:
        unsent = (
            None
            if health.may_call(channel)
            else SendResult(Outcome.BAD_CREDENTIALS, channel.unhealthy_reason)
        )
    if unsent:
        _apply_outcome(chat, delivery, unsent, now)
        _log(channel, chat, delivery, unsent, [])
        return None
    delivery.chat = chat
    lease(delivery, now)
    return new_attempt(channel, delivery)


def _send(channel: Channel, delivery: Delivery) -> SendResult:
    if not channel.enabled:
        return SendResult(Outcome.REFUSED, "The channel is disabled.")
    destination = destination_of(channel, delivery.chat, delivery.thread_id, delivery.reply_to)
    call = outlasting_outage(Call)(delivery, destination)
    release_connection()
    if delivery.is_due(timezone.now()):  # this process was frozen, and another may have moved on
        return SendResult(Outcome.RETRY, "The worker's lease ran out before the send.")
    try:
        return call.make(channel.adapter())
    except UnreadableSecret as error:
        return SendResult(Outcome.BAD_CREDENTIALS, str(error))
    except Exception as error:
        logger.exception("Sending %s broke.", delivery.pk)
        return SendResult(Outcome.UNKNOWN, f"Internal error ({type(error).__name__}); see the log.")


def _apply_outcome(chat: Chat, delivery: Delivery, result: SendResult, tried_at: datetime) -> None:
    cause, now = storable(f"{result.outcome}: {result.detail}"), timezone.now()
    why = {"cause": cause, "error": with_body(cause, storable(result.body))}
    if result.outcome == Outcome.SENT:
        external_id = storable(result.message_id)[:255]
        if preview_id := delivery.preview_id:
            delivery.preview = None
            StoredPreview.objects.filter(pk=preview_id).delete()
        line.finish(chat, delivery, Delivery.State.SENT, cause="", error="", external_id=external_id)
    elif delivery.state == Delivery.State.WITHDRAWN:  # during the attempt
        line.finish(chat, delivery, Delivery.State.WITHDRAWN)
    elif _has_plainer_form(delivery, result):
        line.make_due(delivery, now, fell_back_to_plain=True, **why)
    elif delivery.preview_id and (
        result.outcome in _REFUSALS or delivery.attempt_count >= _ATTEMPTS_AT_A_PREVIEW
    ):
        wake(REMOVE_TASK, delivery.tenant_id, delivery.preview_id)
        wait = retry_in(result, _attempts(delivery), 0) if result.retry_after else None
        line.make_due(delivery, now + (wait or timedelta()), preview=None, **why)
    elif wait := retry_in(result, _attempts(delivery), ADAPTERS[chat.platform].idempotency_seconds):
        line.make_due(delivery, now + wait, **why)
    elif result.outcome in HOLDS:
        line.hold(chat, delivery, since=tried_at, **why)
    else:
        logger.warning("Delivery %s failed (%s).", delivery.pk, cause)
        line.finish(chat, delivery, Delivery.State.FAILED, **why)


def _has_plainer_form(delivery: Delivery, result: SendResult) -> bool:
    if delivery.has_extras:
        return result.outcome in _REFUSALS
    return result.outcome == Outcome.MARKUP_REFUSED and delivery.is_formatted


def _attempts(delivery: Delivery) -> Attempts:
    now, unknown = timezone.now(), Q(outcome=Outcome.UNKNOWN)
    unclear = Q(outcome=Outcome.THROTTLED_OR_CLOSED)
    if delivery.held_at:
        unclear &= Q(created_at__gt=delivery.held_at)
    attempts = delivery.attempts.all()
    if delivery.retried_at:
        attempts = attempts.filter(created_at__gte=delivery.retried_at)
    found = attempts.aggregate(
        count=Count("pk"),
        unknown=Count("pk", filter=unknown),
        first=Min("created_at", filter=unknown),
        unclear=Count("pk", filter=unclear),
    )
    return Attempts(found["count"], found["unknown"], abs(now - (found["first"] or now)), found["unclear"])


def _log(channel: Channel, chat: Chat, delivery: Delivery, result: SendResult, calls: list[str]) -> None:
    is_sent = result.outcome == Outcome.SENT
    detail = (
        delivery.pk
        if is_sent
        else f"{delivery.pk} is {delivery.state} after {result.outcome}: {result.detail}"
    )
    record(channel, What.SENT if is_sent else What.NOT_SENT, detail, chat_id=chat.external_id, calls=calls)
