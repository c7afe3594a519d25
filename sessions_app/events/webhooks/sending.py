"""Sending an endpoint's events one at a time, with retries. An event that awaits a retry does not block
others.

docs/webhooks.md publishes the retry schedule and when an endpoint is disabled.
"""

import logging
import secrets
import time
from datetime import datetime, timedelta
from http import HTTPStatus

from django.db import transaction
from django.utils import timezone
from rest_framework.renderers import JSONRenderer

from sessions_app.core.database import release_connection
from sessions_app.core.encryption import edition
from sessions_app.events.log import EventSerializer
from sessions_app.events.webhooks.posting import PostResult, post
from sessions_app.events.webhooks.queue import wake_for_next_send, wake_sender, webhooks_with_sends_due
from sessions_app.models import Event, Webhook, WebhookAttempt, WebhookSend

logger = logging.getLogger(__name__)
RETRY_WAITS = (
    timedelta(seconds=5),
    timedelta(minutes=5),
    timedelta(minutes=30),
    timedelta(hours=2),
    timedelta(hours=5),
    timedelta(hours=10),
    timedelta(hours=10),
)
_LASTING_FAILURE = timedelta(hours=24)  # shorter than the schedule, so that one event's retries can reach it
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


LEASE = timedelta(seconds=60)  # longer than any send may take
SLOW_SECONDS = 2.0


def send_next(webhook_id: str, *, in_slow_lane: bool) -> None:
    """Send the event that has been due longest. Finishing it wakes a worker for the next."""
    # Most calls to a busy endpoint end here, without a lock.
    webhook = (
        webhooks_with_sends_due(timezone.now()).filter(pk=webhook_id, due_at__lte=timezone.now()).first()
    )
    if webhook is None:
        return
    if webhook.is_slow and not in_slow_lane:
        wake_sender(webhook)
        return
    claim = _claim(webhook_id)
    if claim is None:
        return
    attempt, event = claim
    body = JSONRenderer().render(EventSerializer(event).data)
    release_connection()
    started = time.monotonic()
    result = post(attempt.webhook, event.public_id, body)
    _record(attempt, result, time.monotonic() - started)


@transaction.atomic
def _claim(webhook_id: str) -> tuple[WebhookAttempt, Event] | None:
    webhook, now = Webhook.objects.locked().filter(pk=webhook_id).first(), timezone.now()
    if webhook is None or not webhook.enabled or not webhook.is_due(now):
        return None
    send = webhook.sends.filter(due_at__lte=now).order_by("due_at").first()
    if send is None:
        return None
    event = Event.objects.filter(public_id=send.event_id, removed_by="").first()
    if event is None:
        send.update(state=WebhookSend.State.EVENT_DELETED, due_at=None)
        wake_for_next_send(webhook)
        return None
    # The send stays due, so it goes again if the lease runs out.
    webhook.set_due(now + LEASE, lease=secrets.token_hex(16))
    return WebhookAttempt.objects.create(tenant_id=webhook.tenant_id, webhook=webhook, send=send), event


@transaction.atomic
def _record(attempt: WebhookAttempt, result: PostResult, seconds: float) -> None:
    claimed = attempt.webhook
    webhook, now = Webhook.objects.locked().filter(pk=claimed.pk).first(), timezone.now()
    if webhook is None:
        return
    WebhookAttempt.objects.filter(pk=attempt.pk).update(
        outcome=WebhookAttempt.Outcome.FAILED if result.error else WebhookAttempt.Outcome.SUCCEEDED,
        status=result.status,
        error=result.error,
        duration_ms=round(seconds * 1000),
    )
    if webhook.lease != claimed.lease:
        return
    # The URL changed during the attempt. Ignore the outcome, and send the event to the new URL next.
    if edition(webhook.encrypted_url) != edition(claimed.encrypted_url):
        webhook.set_due(now, lease="")
    else:
        webhook.set_due(now + _endpoint_pause(result), lease="", is_slow=seconds > SLOW_SECONDS)
        if send := webhook.sends.filter(pk=attempt.send_id).first():
            _apply_outcome(webhook, send, result, now)
    wake_for_next_send(webhook)


def _apply_outcome(webhook: Webhook, send: WebhookSend, result: PostResult, now: datetime) -> None:
    if not result.error:
        send.update(state=WebhookSend.State.SENT, due_at=None)
        if webhook.failing_since:
            webhook.update(failing_since=None, failures_in_a_row=0, last_error="")
        return
    failures = send.failures + 1
    if wait := _retry_in(result, failures):
        send.update(failures=failures, due_at=now + wait)
    else:
        send.update(failures=failures, due_at=None, state=WebhookSend.State.FAILED)
    in_a_row, failing_since = webhook.failures_in_a_row + 1, webhook.failing_since or now
    webhook.update(failing_since=failing_since, failures_in_a_row=in_a_row, last_error=result.error)
    if webhook.enabled and (reason := _reason_to_disable(result, in_a_row, failing_since, now)):
        logger.warning("Webhook %s is disabled as %s: %s", webhook.pk, reason, result.error)
        webhook.update(disabled_at=now, disabled_reason=reason)


def _retry_in(result: PostResult, failures: int) -> timedelta | None:
    """The wait before the next attempt, or None to give up. `failures` includes this one."""
    if failures > len(RETRY_WAITS):
        return None
    return max(RETRY_WAITS[failures - 1], _asked_wait(result))


def _endpoint_pause(result: PostResult) -> timedelta:
    return _asked_wait(result) if result.status in _OVERLOADED else timedelta()


def _reason_to_disable(
    result: PostResult, failures_in_a_row: int, failing_since: datetime, now: datetime
) -> Webhook.DisabledReason | None:
    """Failures are counted across events, since with a backlog no single event may reach its last attempt."""
    if result.status == HTTPStatus.GONE:
        return Webhook.DisabledReason.GONE
    if failures_in_a_row > len(RETRY_WAITS) and now - failing_since >= _LASTING_FAILURE:
        return Webhook.DisabledReason.FAILING
    return None


def _asked_wait(result: PostResult) -> timedelta:
    return timedelta(seconds=min(max(0, result.retry_after or 0), max(RETRY_WAITS).total_seconds()))
