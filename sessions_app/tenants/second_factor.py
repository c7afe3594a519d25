"""Codes from an authenticator app, recovery codes, and who must give one.

django-otp checks them. It notes used codes and wrong guesses on the row, so they hold across processes.
"""

import base64
import hashlib
import math
import re
import secrets
import unicodedata
from enum import Enum, auto
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.backends.base import SessionBase
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django_otp.plugins.otp_static.models import StaticDevice, StaticToken

from sessions_app.core.database import one_at_a_time
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.models import Membership, SecondFactor, Tenant
from sessions_app.scoping import all_tenants
from sessions_app.tenants.logins import PASSED_FACTOR, audit_login, audit_own, end_sessions

_RECOVERY_CODES = 10
_AUDITED_GUESSES = 5  # every so many in a row


class Due(Enum):
    """What a session must do before it has any right."""

    CODE = auto()
    ENROLMENT = auto()


def due_from(user: Any, session: SessionBase) -> Due | None:
    """Asked on every request, so it holds however the session began, and whenever."""
    if not (user.is_active and user.is_staff):
        return None
    if factor_id := SecondFactor.objects.filter(user=user).values_list("pk", flat=True).first():
        return None if session.get(PASSED_FACTOR) == factor_id else Due.CODE
    return Due.ENROLMENT if is_required_of(user) else None


def is_required_of(user: User) -> bool:
    if settings.THROUGHLINE_REQUIRE_SECOND_FACTOR:
        return True
    if user.is_superuser:  # whose every list and search holds all tenants' rows
        return Tenant.objects.filter(require_second_factor=True).exists()
    with all_tenants():
        return Membership.objects.filter(user=user, tenant__require_second_factor=True).exists()


def new_key() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def app_uri(user: User, key: str) -> str:
    """What the QR code holds."""
    return str(_new_factor(user, key).config_url)


@transaction.atomic
def enrol(user: User, key: str, typed: str) -> tuple[SecondFactor, list[str]]:
    """Replaces any earlier app, once a code shows that this one has the key. Also gives recovery codes."""
    _lock(user)
    was_enrolled, factor = _delete_devices(user), _new_factor(user, key)
    if not factor.verify_token(_plain(typed)):  # which saves it
        raise ValidationError(_wrong_code())
    audit_own("enrol", user, "a new second factor" if was_enrolled else "a second factor")
    return factor, _give_recovery_codes(user)


def check_code(user: User, typed: str) -> SecondFactor:
    """Uses up a code of the app or a recovery code, or raises `ValidationError`."""
    with transaction.atomic():
        _lock(user)
        factor: SecondFactor | None = SecondFactor.objects.filter(user=user).first()
        if factor is None:
            raise ValidationError(_wrong_code())
        refusal = _use_code(factor, _plain(typed))
    if refusal:  # outside the transaction, which must keep the count
        raise ValidationError(refusal)
    return factor


def recovery_codes_left(user: User) -> int:
    return int(StaticToken.objects.filter(device__user=user).count())


@transaction.atomic
def renew_recovery_codes(user: User) -> list[str]:
    _lock(user)
    audit_own("change", user, "new recovery codes")
    return _give_recovery_codes(user)


@transaction.atomic
def remove(user: User) -> None:
    if is_required_of(user):
        raise ValidationError(_("A second factor is required of you, so it cannot be turned off."))
    _lock(user)
    if _delete_devices(user):
        audit_own("delete", user, "the second factor")


@transaction.atomic
def reset(user: User, actor: str) -> bool:
    """For a lost phone, on which a session may be open. Says whether they had a second factor."""
    _lock(user)
    if not _delete_devices(user):
        return False
    end_sessions(user)
    audit_login(actor, "reset", user, "the second factor")
    return True


def _lock(user: User) -> None:
    one_at_a_time(f"second factor {user.pk}")


def _new_factor(user: User, key: str) -> SecondFactor:
    factor = SecondFactor(user=user, name="app", key="")
    factor.seed = key
    return factor


def _delete_devices(user: User) -> bool:
    StaticDevice.objects.filter(user=user).delete()
    return bool(SecondFactor.objects.filter(user=user).delete()[0])


def _use_code(factor: SecondFactor, code: str) -> str:
    """Returns why it is refused, or ""."""
    recovery = StaticDevice.objects.filter(user=factor.user).first()
    if recovery and recovery.verify_token(_digest(code)):
        factor.throttle_reset()
        audit_own("recover", factor.user, "a recovery code was used")
        return ""
    if (failed_at := factor.throttling_failure_timestamp) and failed_at > timezone.now():
        factor.throttling_failure_timestamp = timezone.now()  # the clock was set back
        factor.save()
    is_allowed, why = factor.verify_is_allowed()
    if not is_allowed:
        left = math.ceil((why["locked_until"] - timezone.now()).total_seconds())
        return _("Too many wrong codes. Wait %(seconds)d s, or use a recovery code.") % {"seconds": left}
    try:
        if factor.verify_token(code):
            return ""
    except UnreadableSecret:
        return _(
            "The server's secret key has changed, so your app's codes cannot be checked. "
            "Use a recovery code, then set up the app again."
        )
    if factor.throttling_failure_count % _AUDITED_GUESSES == 0:
        audit_own("lock", factor.user, f"{factor.throttling_failure_count} wrong codes in a row")
    return _wrong_code()


def _give_recovery_codes(user: User) -> list[str]:
    StaticDevice.objects.filter(user=user).delete()
    device = StaticDevice.objects.create(user=user, name="recovery codes")
    codes = [secrets.token_hex(10) for _number in range(_RECOVERY_CODES)]
    StaticToken.objects.bulk_create(StaticToken(device=device, token=_digest(code)) for code in codes)
    return ["-".join(re.findall(".{5}", code)) for code in codes]


def _plain(typed: str) -> str:
    """Apps show a code in groups, and a Chinese keyboard may type full-width digits."""
    return re.sub(r"[^0-9a-z]", "", unicodedata.normalize("NFKC", typed).lower())


def _digest(code: str) -> str:
    """Hashed, not encrypted, so that they outlive a lost SECRET_KEY. The column holds 16 characters."""
    return base64.b64encode(hashlib.sha256(code.encode()).digest()[:12]).decode()


def _wrong_code() -> str:
    return _("This code is wrong or was used. Type the next one from your app, and check your phone's clock.")
