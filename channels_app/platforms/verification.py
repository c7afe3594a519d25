"""Comparing what a request presents with a secret."""

import hmac

from channels_app.platforms.base import Unverified


def as_bytes(text: str) -> bytes:
    """Encode any string. Headers and JSON from outside can hold lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def require_match(presented: str | None, expected: str, what: str) -> None:
    if not expected:
        raise Unverified(f"The channel has no {what}.")
    if not hmac.compare_digest(as_bytes(presented or ""), as_bytes(expected)):
        raise Unverified(f"The {what} is missing or wrong.")
