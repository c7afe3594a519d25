"""Staff's second factors, and the invitations by which they join a tenant."""

import base64

from django.conf import settings
from django.db import models
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice

from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import Secret, id_field, short_id
from sessions_app.models.key import ApiKey
from sessions_app.models.tenant import Membership


class SecondFactor(TOTPDevice):
    """A login's authenticator app. It belongs to no tenant. A new app gets a new row, and so a new id.

    django-otp would keep the key in the clear, so its column `key` stays empty.
    """

    encrypted_seed = models.TextField(editable=False)

    seed = Secret(str)  # in base 32, as apps take it

    @property
    def bin_key(self) -> bytes:
        return base64.b32decode(self.seed)


class Invitation(TenantOwned):
    """A link that adds one person to a tenant's staff. Only its hash is stored."""

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REVOKED = "revoked"
        EXPIRED = "expired"

    id = id_field("inv")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    note = models.CharField(max_length=200, blank=True, help_text="Whom it is for. They do not see this.")
    role = models.CharField(
        max_length=16,
        choices=Membership.Role,
        default=Membership.Role.VIEWER,
        help_text="Viewers only read. Operators act on chats, users and jobs. Owners also change settings.",
    )
    reads_transcripts = models.BooleanField(
        default=False, help_text="May see, search and export what was said."
    )
    made_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    made_with = models.ForeignKey(ApiKey, models.SET_NULL, null=True, editable=False, related_name="+")
    expires_at = models.DateTimeField(editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)
    accepted_at = models.DateTimeField(null=True, editable=False)
    accepted_by = models.CharField(max_length=150, blank=True, editable=False)

    def __str__(self) -> str:
        return self.note or short_id(self.pk)

    @property
    def state(self) -> str:
        if self.accepted_at:
            return self.State.ACCEPTED
        if self.revoked_at:
            return self.State.REVOKED
        return self.State.OPEN if timezone.now() < self.expires_at else self.State.EXPIRED
