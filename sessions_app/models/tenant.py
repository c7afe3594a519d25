from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from sessions_app.clock import zone_name
from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import SLUG_CHARS, id_field, validate_slug


class Tenant(models.Model):
    id = id_field("ten")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    slug = models.CharField(max_length=SLUG_CHARS, unique=True, validators=[validate_slug])
    name = models.CharField(max_length=200, blank=True)
    timezone = models.CharField(max_length=64, default="UTC", help_text="Such as Asia/Shanghai.")
    language = models.CharField(
        max_length=16,
        choices=settings.LANGUAGES,
        default="en",
        help_text="Of the notices and command replies that chat users get.",
    )

    def __str__(self) -> str:
        return self.name or self.slug

    def clean(self) -> None:
        try:
            self.timezone = zone_name(self.timezone)
        except ValidationError as error:
            raise ValidationError({"timezone": error}) from None


class Membership(TenantOwned):
    """Lets a staff member see a tenant in the admin."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership_per_user")]

    def __str__(self) -> str:
        return f"{self.user} at {self.tenant}"


class ApiKey(TenantOwned):
    id = id_field("key")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("ends with", max_length=4, blank=True, editable=False)

    class Meta(TenantOwned.Meta):
        verbose_name = "API key"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_api_key_per_name")]

    def __str__(self) -> str:
        return self.name
