"""What concerns a login rather than one tenant: its sessions, its audit entries and its one-time links."""

from datetime import timedelta
from typing import Any

from django.contrib.auth import SESSION_KEY, user_logged_in
from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends.base import SessionBase
from django.contrib.sessions.models import Session
from django.core import signing
from django.db.models import QuerySet
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from sessions_app.models import Membership
from sessions_app.scoping import all_tenants
from sessions_app.tenants.audit import audit, audit_install

LINK_LIFETIME = timedelta(minutes=15)
PASSED_FACTOR = "second_factor"  # in a session: the id of the second factor whose code it gave

_FRESH_FOR = timedelta(minutes=30)
_SIGNED_IN_AT = "signed_in_at"
_LINK_SALT = "throughline.sign-in-link"


class PasswordlessBackend(ModelBackend):
    """Keeps the sessions that began without a password, which outlive turning passwords off."""

    def authenticate(self, *args: Any, **kwargs: Any) -> None:
        return None


@receiver(user_logged_in)
def _begin_session(request: HttpRequest, **signal: Any) -> None:
    request.session[_SIGNED_IN_AT] = timezone.now().timestamp()
    request.session.pop(PASSED_FACTOR, None)  # Django keeps the session if the same person signs in again


def is_fresh(session: SessionBase) -> bool:
    """Whether it may change how its login signs in. A stolen cookie or a forgotten tab must not."""
    age: float = timezone.now().timestamp() - session.get(_SIGNED_IN_AT, 0)
    return abs(age) < _FRESH_FOR.total_seconds()


def end_sessions(user: User) -> None:
    live = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    theirs = [one.pk for one in live if one.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()


def expired_sessions() -> QuerySet[Session]:
    """Going to the provider begins a session for anyone, and Django deletes none by itself."""
    return Session.objects.filter(expire_date__lt=timezone.now())


def audit_login(actor: str, action: str, user: User, what: str) -> None:
    """In the log of each of their tenants, or else in the install's."""
    with all_tenants():
        for membership in (memberships := Membership.objects.filter(user=user)):
            audit(actor, action, membership, f"{user}: {what}")
        if not memberships:
            audit_install(actor, action, user, f"{user}: {what}")


def audit_own(action: str, user: User, what: str) -> None:
    audit_login(f"staff {user.get_username()}", action, user, what)


def link_token(user: User) -> str:
    """Stands in for the password once: any sign-in changes `last_login`, which ends it."""
    return signing.dumps([user.pk, user.last_login and user.last_login.isoformat()], salt=_LINK_SALT)


def redeem_link(token: str) -> User | None:
    try:
        pk, last_login = signing.loads(token, salt=_LINK_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        return None
    user = User.objects.filter(pk=pk, is_active=True, is_staff=True)
    return user.first() if user.filter(last_login=last_login).update(last_login=timezone.now()) else None
