"""One signed POST. No text of a library's error or of a response is passed on: either may quote the URL."""

import logging
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from django.utils import timezone

from sessions_app.backends.failures import retry_after_seconds
from sessions_app.backends.http.signing import signature_headers
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.models import Webhook
from sessions_app.outbound.deadline import time_limit
from sessions_app.outbound.guard import PrivateAddress
from sessions_app.outbound.http import guarded_client

logger = logging.getLogger(__name__)

TIME_LIMIT_SECONDS = 15.0
_DRAINED_BYTES = 16 * 1024


@dataclass(frozen=True)
class PostResult:
    status: int | None = None
    error: str = ""  # empty on success
    retry_after: float | None = None


def post(webhook: Webhook, event_id: str, body: bytes) -> PostResult:
    try:
        return _exchange(webhook, event_id, body)
    except (PrivateAddress, UnreadableSecret) as refusal:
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
