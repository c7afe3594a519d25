from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from sessions_app.models.base import TenantOwned
from sessions_app.models.fields import Secret, id_field
from sessions_app.rules.permissions import Scope, covers


class Key(models.Model):
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("ends with", max_length=4, blank=True, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def is_valid(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or timezone.now() < self.expires_at)


def every_scope() -> list[str]:
    return [Scope.ALL.value]


class ApiKey(TenantOwned, Key):
    id = id_field("key")
    scopes = models.JSONField(default=every_scope)
    made_by_api = models.BooleanField(default=False, editable=False)

    class Meta(TenantOwned.Meta):
        verbose_name = "API key"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"],
                condition=Q(revoked_at=None),
                name="one_api_key_per_name",
                violation_error_message="Another key has this name.",
            )
        ]

    def clean(self) -> None:
        known = [scope.value for scope in Scope]
        if not (isinstance(self.scopes, list) and self.scopes and all(one in known for one in self.scopes)):
            raise ValidationError({"scopes": f"Expected a list of: {', '.join(known)}."})

    def allows(self, scope: str) -> bool:
        return covers(self.scopes, scope)


class OperatorKey(Key):
    """For the routes under /api/v1/operator, and no others."""

    id = id_field("opk")
    created_at = models.DateTimeField(default=timezone.now, editable=False)


class FirstResponse(models.Model):
    """The stored response to a POST with an Idempotency-Key."""

    digest = models.CharField(max_length=64, primary_key=True, editable=False)
    fingerprint = models.CharField(max_length=64, editable=False)
    busy_until = models.DateTimeField(null=True, blank=True)
    status = models.PositiveSmallIntegerField(null=True, blank=True)
    content_type = models.CharField(max_length=100, blank=True)
    encrypted_body = models.TextField(blank=True, editable=False)

    body = Secret(str)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.digest


class IdempotentRequest(TenantOwned, FirstResponse):
    class Meta(TenantOwned.Meta):
        indexes = [models.Index(fields=["created_at"], name="request_by_age")]


class OperatorRequest(FirstResponse):
    created_at = models.DateTimeField(default=timezone.now, db_index=True, editable=False)
