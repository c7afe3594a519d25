"""Links by which a tenant's owners add their own staff."""

import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from sessions_app.core.database import one_at_a_time
from sessions_app.core.signals import key_revoked
from sessions_app.models import ApiKey, Invitation, Membership, Tenant
from sessions_app.rules.permissions import Scope
from sessions_app.scoping import all_tenants, tenant_scope
from sessions_app.tenants.api_keys import digest_of
from sessions_app.tenants.audit import audit
from sessions_app.tenants.staff import STAFF_LINE, Right, access_of

USUAL_DAYS, MOST_DAYS = 7, 30


def public_url(request: HttpRequest, path: str) -> str:
    base: str = settings.THROUGHLINE_PUBLIC_URL
    return base + path if base else request.build_absolute_uri(path)


def issue(invitation: Invitation, days: int, request: HttpRequest) -> str:
    """Saves it, and returns its link. The token follows a `#`, which no browser sends or passes on, so it
    reaches neither a proxy's log nor a Referer."""
    invitation.tenant.require_active()
    token = secrets.token_urlsafe(32)
    invitation.digest = digest_of(token)
    invitation.expires_at = timezone.now() + timedelta(days=days)
    if (key := invitation.made_with) and key.expires_at:
        invitation.expires_at = min(invitation.expires_at, key.expires_at)
    invitation.save()
    return f"{public_url(request, reverse('admin:join'))}#{token}"


def rights_in(invitation: Invitation) -> str:
    """For the audit log."""
    return f"role: {invitation.role}, reads_transcripts: {invitation.reads_transcripts}"


def require_open(digest: str) -> Invitation:
    with all_tenants():
        found = _open().filter(digest=digest).first()
    if found is None or not _is_backed(found):
        raise ValidationError(
            _("This invitation has expired, was used or was revoked, or the link is incomplete.")
        )
    return found


def login_name(tenant: Tenant, chosen: str) -> str:
    """An invitation makes logins only under its tenant's slug. Otherwise its maker could try which names
    other tenants' staff have, or take a name that the operator later adds to another tenant."""
    return f"{chosen}@{tenant.slug}"


@transaction.atomic
def accept(digest: str, user: User) -> Membership:
    """Also saves a new `user`."""
    one_at_a_time(STAFF_LINE)
    invitation = require_open(digest)
    if user.pk is None:
        if User.objects.filter(username__iexact=user.username).exists():
            raise ValidationError(_("This name is taken. Choose another."))
        user.is_staff = True
        user.save()
    with tenant_scope(invitation.tenant_id):
        rights = {"role": invitation.role, "reads_transcripts": invitation.reads_transcripts}
        membership, is_new = Membership.objects.get_or_create(
            tenant=invitation.tenant, user=user, defaults=rights
        )
        if not is_new:
            raise ValidationError(_("You are on this staff already. The link still works for someone else."))
        if not _open().filter(pk=invitation.pk).update(accepted_at=timezone.now(), accepted_by=user.username):
            raise ValidationError(_("It has just been revoked."))
        audit(f"staff {user.username}", "accept", invitation, rights_in(invitation))
    return membership


def revoke(invitation: Invitation) -> None:
    _open().filter(pk=invitation.pk).update(revoked_at=timezone.now())


def revoke_lapsed(**which: Any) -> None:
    """After a change that may have taken away an inviter's right, so that its return revives no link."""
    with all_tenants():
        for invitation in _open().filter(**which):
            if not _is_backed(invitation):
                revoke(invitation)


def _open() -> QuerySet[Invitation]:
    rows = Invitation.objects.select_related("tenant", "made_by", "made_with")
    return rows.filter(accepted_at=None, revoked_at=None, expires_at__gt=timezone.now())


def _is_backed(invitation: Invitation) -> bool:
    """Whether whoever made it could make it now."""
    if invitation.tenant.suspended_at:
        return False
    if key := invitation.made_with:
        return key.is_valid and key.allows(Scope.ALL)
    maker = invitation.made_by
    return maker is not None and access_of(maker).may(Right.MANAGE, tenant_id=invitation.tenant_id)


@receiver([post_save, post_delete], sender=Membership)
def _after_membership_changed(instance: Membership, **signal: Any) -> None:
    revoke_lapsed(tenant=instance.tenant_id)


@receiver(post_save, sender=User)
def _after_login_changed(instance: User, created: bool, **signal: Any) -> None:
    if not created:
        revoke_lapsed(made_by=instance)


@receiver(post_delete, sender=User)
def _after_login_deleted(**signal: Any) -> None:
    revoke_lapsed(made_by=None, made_with=None)


@receiver(key_revoked, sender=ApiKey)
def _after_key_revoked(key: ApiKey, **signal: Any) -> None:
    revoke_lapsed(made_with=key)
