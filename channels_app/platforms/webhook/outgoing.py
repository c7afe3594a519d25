"""Posting a signed event to the channel's URL. docs/platforms/webhook.md describes the events."""

import time
from email.utils import parsedate_to_datetime
from typing import Any

from channels_app.platforms.base import Account, Outcome, OutgoingMessage, SendResult
from channels_app.platforms.outcomes import CallFailed, wait_seconds
from channels_app.platforms.transport import Transport, json_bytes, rebased
from channels_app.platforms.webhook.signatures import is_usable
from sessions_app.backends.http.signing import signature_headers

# No status maps to MARKUP_REFUSED: the plain form is the same text, and would be sent with a new webhook-id.
_OUTCOMES = {
    401: Outcome.BAD_CREDENTIALS,
    **dict.fromkeys((408, 409, 425, 429, 500, 503), Outcome.RETRY),
}


def delivery_event(message: OutgoingMessage) -> dict[str, Any]:
    destination = message.destination
    return {
        "type": "delivery",
        "chat_id": destination.chat_id,
        "chat_type": destination.chat_type,
        "thread_id": destination.thread_id or None,
        "reply_to": destination.reply_to or None,
        "kind": message.kind,
        "format": "markdown" if message.formatted else "plain",
        "text": message.text,
    }


def post(account: Account, webhook_id: str, event: dict[str, Any], seconds: float) -> None:
    """Raises `CallFailed`, whose code is the HTTP status."""
    secret = account.credentials.get("signing_secret", "")
    if not is_usable(secret):
        raise CallFailed(SendResult(Outcome.BAD_CREDENTIALS, "The channel has no usable signing secret."))
    url, body = rebased(account.credentials.get("url", ""), account.api_base), json_bytes(event)
    reply = Transport(seconds, [secret, url]).call(
        "POST", url, body, signature_headers(secret, webhook_id, body)
    )
    if not 200 <= reply.status < 300:
        result = SendResult(
            _OUTCOMES.get(reply.status, Outcome.UNKNOWN if reply.status >= 500 else Outcome.REFUSED),
            f"The receiver answered {reply.status}.",  # not its body: error pages quote the URL
            retry_after=_retry_after(reply.headers.get("Retry-After", "")),
        )
        raise CallFailed(result, reply.status)


def _retry_after(header: str) -> float | None:
    """It holds seconds or a date."""
    try:
        return wait_seconds(parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return wait_seconds(header)
