"""What only the operator does to a tenant."""

import secrets

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from sessions_app.core.errors import WrongState
from sessions_app.core.signals import tenant_resumed
from sessions_app.models import Membership, Tenant
from sessions_app.models.keep_warm import recheck_caches
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.invitations import revoke_lapsed


@transaction.atomic
def set_suspended(tenant: Tenant, is_suspended: bool) -> None:
    moving = Tenant.objects.filter(pk=tenant.pk).exclude(move__in=("", Tenant.Move.CATCHING_UP))
    if not is_suspended and moving.exists():  # two installs would poll its bots and fire its jobs
        raise WrongState("tenant_moving", "The tenant is being moved. Only `resume-tenant` can end that.")
    since = (tenant.suspended_at or timezone.now()) if is_suspended else None
    if not Tenant.objects.filter(pk=tenant.pk, deleting_since=None).update(suspended_at=since):
        raise WrongState("tenant_being_deleted", "The tenant is being deleted.")
    tenant.suspended_at = since
    recheck_caches(tenant.pk)
    revoke_lapsed(tenant=tenant)
    if not is_suspended:
        with tenant_scope(tenant.pk):
            tenant_resumed.send(Tenant, tenant=tenant)


@transaction.atomic
def add_staff(
    tenant: Tenant,
    username: str,
    role: str,
    *,
    reads_transcripts: bool = False,
    email: str = "",
    password: str = "",
) -> tuple[Membership, str | None]:
    """Also returns the password, if one had to be generated. A user who exists only gains the membership."""
    user, generated = User.objects.filter(username=username).first(), None
    if user is None:
        generated = None if password else secrets.token_hex(12)
        user = _new_user(username, email, password or generated or "")
    elif password:
        raise ValidationError({"password": "This user exists, and keeps their own. Leave it out."})
    let_log_in(user)
    rights = {"role": role, "reads_transcripts": reads_transcripts}
    membership, _ = Membership.objects.update_or_create(tenant=tenant, user=user, defaults=rights)
    return membership, generated


def let_log_in(user: User) -> None:
    if not user.is_staff:
        user.is_staff = True
        user.save(update_fields=["is_staff"])


def _new_user(username: str, email: str, password: str) -> User:
    user = User(username=username, email=email, is_staff=True)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from None
    user.full_clean(exclude=["password"])
    user.set_password(password)
    user.save()
    return user
