"""Which login a person at the provider has. They are known by issuer and subject, never by name or e-mail."""

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from sessions_app.tenants.logins import audit_login, audit_own


def identities() -> QuerySet:
    """An earlier provider's subjects say nothing about this one's."""
    found: QuerySet = SocialAccount.objects.filter(provider=settings.THROUGHLINE_OIDC_ISSUER)
    return found


def login_of(subject: str) -> User | None:
    return User.objects.filter(pk__in=identities().filter(uid=subject).values("user")).first()


def linked_name(user: User) -> str:
    """What the provider calls them, or "" if they are not linked."""
    identity = identities().filter(user=user).first()
    return identity.extra_data.get("name", identity.uid) if identity else ""


@transaction.atomic
def link(user: User, subject: str, name: str) -> None:
    identity, is_new = SocialAccount.objects.get_or_create(
        provider=settings.THROUGHLINE_OIDC_ISSUER,
        uid=subject,
        defaults={"user": user, "extra_data": {"name": name}},
    )
    if identity.user_id != user.pk:
        raise ValidationError(_("That account is linked to another login. Unlink it there first."))
    if is_new:
        identities().filter(user=user).exclude(pk=identity.pk).delete()
        audit_own("link", user, "an account at the provider")


@transaction.atomic
def unlink(user: User, actor: str) -> bool:
    if was_linked := bool(identities().filter(user=user).delete()[0]):
        audit_login(actor, "unlink", user, "the account at the provider")
    return was_linked
