"""API keys. Only a hash is stored."""

import hashlib
import secrets

from django.core.exceptions import ValidationError

from sessions_app.models import ApiKey
from sessions_app.scoping import all_tenants

STRONG_KEY_CHARS = 24


def generate_key() -> str:
    return f"tl_{secrets.token_urlsafe(32)}"


def find_key(key: str) -> ApiKey | None:
    with all_tenants():
        return ApiKey.objects.select_related("tenant").filter(digest=_digest(key)).first()


def assign_key(api_key: ApiKey, key: str) -> None:
    holder = find_key(key)
    if holder and holder.pk != api_key.pk:
        raise ValidationError({"key": "This key is already in use. Choose another."})
    api_key.digest = _digest(key)
    api_key.hint = key[-4:] if len(key) >= STRONG_KEY_CHARS else ""


def _digest(key: str) -> str:
    # Keys are random, unlike passwords, so a fast hash is enough and can be looked up.
    return hashlib.sha256(key.encode()).hexdigest()
