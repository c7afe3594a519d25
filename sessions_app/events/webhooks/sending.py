"""Sending an endpoint's events one at a time, with retries. An event that awaits a retry does not block
others.

docs/webhooks.md publishes the retry schedule and when an endpoint is disabled.
"""

import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus

import httpx2
from django.db import transaction
from django.utils import timezone
from rest_framework.renderers import JSONRenderer

from sessions_app.backends.failures import retry_after_seconds
from sessions_app.backends.http.signing import signature_headers
from sessions_app.core.database import outlasting_outage, release_connection
from sessions_app.core.encryption import UnreadableSecret, edition
from sessions_app.events.health import HEALTH_EVENTS, announce, note
from sessions_app.events.log import EventSerializer, holds_hidden_text
from sessions_app.events.webhooks.queue import wake_for_next_send, wake_sender, webhooks_with_sends_due
from sessions_app.models import Event, Webhook, WebhookAttempt, WebhookSend
from sessions_app.models.webhook import SENDING
from sessions_app.outbound.deadline import time_limit
from sessions_app.outbound.failing_hosts import HostAtRest, is_at_rest
from sessions_app.outbound.guard import PrivateAddress
from sessions_app.outbound.http import guarded_client
from sessions_app.rules.health import Cause, cause_of_refusal

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 15.0
_DRAINED_BYTES = 16 * 1024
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


@dataclass(frozen=True)
class PostResult:
    status: int | None = None
    error: str = ""  # empty on success
    retry_after: float | None = None


def post(webhook: Webhook, event_id: str, body: bytes) -> PostResult:
    """No text of an error or a response is passed on: either may quote the URL."""
    try:
        return _exchange(webhook, event_id, body)
    except (PrivateAddress, UnreadableSecret, HostAtRest) as refusal:
        return PostResult(error=str(refusal))
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        return PostResult(error="Could not connect. Check the host's name, its port and its certificate.")
    except httpx2.TimeoutException:
        return PostResult(error=f"No response within {TIME_LIMIT_SECONDS:g} s.")
    except Exception as error:
        if not isinstance(error, httpx2.HTTPError):
            logger.error("Posting to %s broke (%s).", webhook.pk, type(error).__name__)
        return PostResult(error=f"The exchange broke off ({type(error).__name__}).")


def _exchange(webhook: Webhook, event_id: str, body: bytes) -> PostResult:
    secret, *older = webhook.signing_secrets(timezone.now())
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Throughline-Webhooks",
        **signature_headers(secret, event_id, body, also_with=older),
    }
    with (
        time_limit(TIME_LIMIT_SECONDS),
        guarded_client().stream("POST", webhook.url, content=body, headers=headers) as response,
    ):
        _drain(response)
    status = response.status_code
    if response.is_success:
        return PostResult(status)
    hint = " Redirects are not followed." if response.is_redirect else ""
    return PostResult(status, f"HTTP {status}.{hint}", retry_after_seconds(response.headers))


def _drain(response: httpx2.Response) -> None:
    """Reading a short body keeps the connection for the next event. The status counts either way."""
    received = 0
    with suppress(httpx2.HTTPError):
        for chunk in response.iter_bytes():
            received += len(chunk)
            if received > _DRAINED_BYTES:
                return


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
    with suppress(UnreadableSecret, httpx2.InvalidURL):  # which the attempt records
        if is_at_rest(webhook.url):
            return  # with no attempt used up; a sweep calls again
    claim = _claim(webhook_id)
    if claim is None:
        return
    attempt, event = claim
    body = JSONRenderer().render(
        EventSerializer(event, context={"with_content": attempt.webhook.with_content}).data
    )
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
    event = Event.objects.filter(public_id=send.event_id, removed_by="").exclude(holds_hidden_text()).first()
    if event is None:
        send.update(state=WebhookSend.State.EVENT_DELETED, due_at=None)
        wake_for_next_send(webhook)
        return None
    # The send stays due, so it goes again if the lease runs out.
    webhook.set_due(now + LEASE, lease=secrets.token_hex(16))
    return WebhookAttempt.objects.create(tenant_id=webhook.tenant_id, webhook=webhook, send=send), event


@outlasting_outage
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
            _record_health(webhook, send, result)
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


def _record_health(webhook: Webhook, send: WebhookSend, result: PostResult) -> None:
    cause = Cause.ERROR_RESPONSE if result.status else cause_of_refusal(result.error) or Cause.NO_RESPONSE
    note(webhook, SENDING, cause if result.error else "", result.error)
    if send.event_type not in HEALTH_EVENTS:  # or endpoints that refuse these would keep one another busy
        announce(webhook)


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
