"""Short-lived access tokens, shared by all workers."""

import hashlib
import json
import logging

from django.core.cache import cache

from channels_app.platforms.base import Account
from sessions_app.encryption import decrypt, encrypt

logger = logging.getLogger(__name__)

_EXPIRY_MARGIN_SECONDS = 300


class TokenCache:
    """A cache that fails counts as empty: the platform can always issue a token."""

    def __init__(self, account: Account) -> None:
        # A wrong secret or another host must never be handed the token of the right one.
        identity = json.dumps([account.api_base, sorted(account.credentials.items())])
        self._key = f"platform-token:{account.id}:{hashlib.sha256(identity.encode()).hexdigest()}"

    def get(self) -> str | None:
        try:
            stored = cache.get(self._key)
            return decrypt(stored) if stored else None
        except Exception as error:  # each cache back end has errors of its own
            logger.warning("Cannot read a cached platform token: %s", type(error).__name__)
            return None

    def put(self, token: str, lifetime_seconds: int) -> None:
        try:
            cache.set(self._key, encrypt(token), max(lifetime_seconds - _EXPIRY_MARGIN_SECONDS, 0))
        except Exception as error:
            logger.warning("Cannot cache a platform token: %s", type(error).__name__)
