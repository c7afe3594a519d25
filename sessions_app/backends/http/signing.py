"""Signing a request per Standard Webhooks."""

import base64
from collections.abc import Iterable
from datetime import UTC, datetime

from standardwebhooks import Webhook

SECRET_PREFIX = "whsec_"
_SHORTEST_KEY_BYTES = 24  # the specification's minimum
_HOW_TO_MAKE_ONE = f'Make one with: echo "{SECRET_PREFIX}$(openssl rand -base64 32)"'


def validate_signing_secret(value: str) -> None:
    """The signing library ignores invalid base64, so a bad secret could give a key that the receiver's
    library decodes differently."""
    encoded = value.strip().removeprefix(SECRET_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise ValueError(
            f"A signing secret is base64, usually after '{SECRET_PREFIX}'. {_HOW_TO_MAKE_ONE}"
        ) from None
    if len(key) < _SHORTEST_KEY_BYTES:
        raise ValueError(f"A signing secret holds at least {_SHORTEST_KEY_BYTES} bytes. {_HOW_TO_MAKE_ONE}")


def signature_headers(
    secret: str, message_id: str, body: bytes, *, also_with: Iterable[str] = ()
) -> dict[str, str]:
    now = datetime.now(UTC)
    signatures = (Webhook(one.strip()).sign(message_id, now, body.decode()) for one in (secret, *also_with))
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
