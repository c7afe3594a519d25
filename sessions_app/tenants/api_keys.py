"""API keys. Only a hash is stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import timezone

from sessions_app.core.signals import key_revoked
from sessions_app.core.statements import Query
from sessions_app.models import ApiKey, OperatorKey
from sessions_app.models.presence import note_presence, presence_of
from sessions_app.scoping import all_tenants

STRONG_KEY_CHARS = 24
_KEY = Query(
    lambda digest: (
        ApiKey.objects.select_related("tenant")
        .filter(digest=digest)
        .annotate(**presence_of("may_have_erasures"))
    )
)


def generate_key() -> str:
    return f"tl_{secrets.token_urlsafe(32)}"


def find_key(key: str) -> ApiKey | None:
    """Whether or not it is still valid."""
    with all_tenants():
        found = _KEY.first(digest_of(key))
    if found:
        note_presence(found.tenant, found)
    return found


def find_operator_key(key: str) -> OperatorKey | None:
    return OperatorKey.objects.filter(digest=digest_of(key)).first()


def assign_key(row: ApiKey | OperatorKey, key: str) -> None:
    holder = find_key(key) or find_operator_key(key)
    if holder and holder.pk != row.pk:
        state = "was revoked" if holder.revoked_at else "is already in use"
        raise ValidationError({"key": f"This key {state}. Choose another."})
    row.digest = digest_of(key)
    row.hint = key[-4:] if len(key) >= STRONG_KEY_CHARS else ""


def revoke(row: ApiKey | OperatorKey) -> None:
    if row.revoked_at is None:
        row.revoked_at = timezone.now()
        row.save(update_fields=["revoked_at"])
        key_revoked.send(type(row), key=row)


def is_within(scopes: Iterable[str], expires_at: datetime | None, maker: ApiKey) -> bool:
    """Whether a key with these powers would be no stronger than `maker`."""
    ends_no_later = maker.expires_at is None or (expires_at is not None and expires_at <= maker.expires_at)
    return ends_no_later and all(map(maker.allows, scopes))


def digest_of(key: str) -> str:
    # Keys and tokens are random, unlike passwords, so a fast hash is enough and can be looked up.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
