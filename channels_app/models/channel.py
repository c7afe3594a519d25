import re
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from rest_framework import serializers

from channels_app.platforms.base import Account, Adapter
from channels_app.platforms.registry import ADAPTERS
from sessions_app.models import Agent, Chat, Contact
from sessions_app.models.base import TenantOwned
from sessions_app.models.chat import NAME_CHARS
from sessions_app.models.fields import SLUG_CHARS, Secret, id_field, validate_slug
from sessions_app.outbound.urls import validate_base_url
from sessions_app.validation import ExternalIds, unknown_keys

API_SERVER = "api_server"  # the slug and the platform of the channel that every tenant has


def platform_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in [*ADAPTERS, API_SERVER]]


class Channel(TenantOwned):
    """One bot account on one platform."""

    class GroupSessions(models.TextChoices):
        PER_THREAD = "per_thread", "shared, each thread its own"
        SHARED = "shared", "shared, threads included"
        PER_MEMBER = "per_member", "one per member and thread"

    class GroupControl(models.TextChoices):
        ANYONE = "anyone"
        ADMINS = "admins"

    id = id_field("chn")
    slug = models.CharField(
        max_length=SLUG_CHARS,
        blank=True,
        validators=[validate_slug],
        help_text="Empty means the platform's name.",
    )
    platform = models.CharField(max_length=32, choices=platform_choices)
    agent = models.ForeignKey(Agent, models.RESTRICT, null=True, blank=True, related_name="channels")
    enabled = models.BooleanField(default=True)
    mode = models.CharField(max_length=16, choices=[("webhook", "webhook")], default="webhook")
    access = models.CharField(max_length=16, choices=[("open", "open")], default="open")
    group_sessions = models.CharField(max_length=16, choices=GroupSessions, default=GroupSessions.PER_THREAD)
    group_control = models.CharField(
        max_length=16,
        choices=GroupControl,
        default=GroupControl.ANYONE,
        help_text="Who may change a shared group's session with a command.",
    )
    admins = models.JSONField(default=list, blank=True, help_text='The platform\'s user ids: ["123", "456"].')
    api_base = models.CharField(
        "API base",
        max_length=500,
        blank=True,
        validators=[validate_base_url],
        help_text="Empty means the platform's own.",
    )
    encrypted_credentials = models.TextField(blank=True, editable=False)
    bot_id = models.CharField(max_length=255, blank=True, editable=False)
    bot_name = models.CharField(max_length=255, blank=True, editable=False)
    bot_checked_at = models.DateTimeField(null=True, blank=True, editable=False)
    menu_digest = models.CharField(max_length=64, blank=True, editable=False)
    menu_tried_at = models.DateTimeField(null=True, blank=True, editable=False)

    credentials = Secret(dict)

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "slug"], name="one_channel_per_slug")]

    def __str__(self) -> str:
        return self.slug

    def clean(self) -> None:
        self.slug = self.slug or self.platform
        try:
            self.admins = ExternalIds().run_validation(self.admins or [])
        except serializers.ValidationError:
            raise ValidationError({"admins": "Expected a list of user ids."}) from None
        if (self.slug == API_SERVER) != (self.platform == API_SERVER):
            raise ValidationError({"slug": f"The slug and the platform {API_SERVER} go together."})
        if self.platform in ADAPTERS and not self.agent_id:
            raise ValidationError({"agent": "A channel needs an agent."})

    def adapter(self) -> Adapter:
        kind = ADAPTERS[self.platform]
        return kind(Account(self.pk, (self.api_base or kind.default_api_base).rstrip("/"), self.credentials))

    def session_thread(self, chat_type: str, thread_id: str) -> str:
        """The thread part of a chat's address: none where one session spans a group's threads."""
        return "" if chat_type == "group" and self.group_sessions == self.GroupSessions.SHARED else thread_id

    def lets_control(self, chat: Chat, user_id: str) -> bool:
        return not chat.is_shared or self.group_control == self.GroupControl.ANYONE or user_id in self.admins

    @classmethod
    def of(cls, chat: Chat) -> "Channel":
        return cls.objects.get(tenant_id=chat.tenant_id, slug=chat.channel)

    @property
    def webhook_url(self) -> str:
        """Only the path, unless THROUGHLINE_PUBLIC_URL is set."""
        if self.platform == API_SERVER:
            return ""
        return f"{settings.THROUGHLINE_PUBLIC_URL}/hooks/{self.tenant.slug}/{self.slug}"


def validate_credentials(platform: str, given: dict[str, Any]) -> None:
    """No message repeats a value."""
    wanted = ADAPTERS[platform].credentials if platform in ADAPTERS else ()
    problems = [
        f"{name}: {errors[0]}" for name, errors in unknown_keys(given, [one.name for one in wanted]).items()
    ]
    for credential in wanted:
        value = given.get(credential.name)
        if not value:
            if credential.required:
                problems.append(f"{credential.name}: Required for {platform}.")
        elif not isinstance(value, str) or not re.fullmatch(credential.pattern, value):
            problems.append(f"{credential.name}: Expected {credential.looks_like}.")
    if problems:
        raise ValidationError({"credentials": problems})


class ChannelUser(TenantOwned):
    """A sender as one channel knows them."""

    id = id_field("usr")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="users", db_index=False)
    external_id = models.CharField("user id", max_length=255)
    name = models.CharField(max_length=NAME_CHARS, blank=True)
    contact = models.ForeignKey(Contact, models.CASCADE, related_name="channel_users")

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["channel", "external_id"], name="one_user_per_id")]

    def __str__(self) -> str:
        return self.name or self.external_id
