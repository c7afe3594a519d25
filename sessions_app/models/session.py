from django.db import models
from django.db.models import Q

from sessions_app.models.agent import Agent
from sessions_app.models.base import TenantOwned
from sessions_app.models.chat import TITLE_CHARS, Chat, Contact
from sessions_app.models.fields import id_field
from sessions_app.models.usage import TokenCounts
from sessions_app.resets.rules import Clocks


class Session(TenantOwned, TokenCounts):
    class Status(models.TextChoices):
        EMPTY = "empty"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"
        INTERRUPTED = "interrupted"

    class Link(models.TextChoices):
        CONTINUE = "continue"
        RESET = "reset"
        SPAWN = "spawn"

    class EndReason(models.TextChoices):
        IDLE = "idle"
        DAILY = "daily"
        MANUAL = "manual"

    id = id_field("ses")
    agent = models.ForeignKey(Agent, models.RESTRICT, related_name="sessions")
    chat = models.ForeignKey(
        Chat, models.RESTRICT, null=True, blank=True, related_name="sessions", db_index=False
    )
    number = models.PositiveIntegerField(default=1, help_text="Its place among its chat's sessions.")
    owner = models.ForeignKey(Contact, models.RESTRICT, related_name="sessions")
    title = models.CharField(max_length=TITLE_CHARS, blank=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.EMPTY)
    parent = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="children")
    link = models.CharField(max_length=16, choices=Link, blank=True)
    message_count = models.PositiveIntegerField(default=0)

    started_at = models.DateTimeField(help_text="The daily reset counts from here.")
    last_real_prompt_at = models.DateTimeField(help_text="The idle reset counts from here.")
    reset_due_at = models.DateTimeField(
        null=True, blank=True, help_text="When the sweep next applies the reset policy."
    )
    auto_reset_reason = models.CharField(
        max_length=16, blank=True, help_text="Why the session before this one was reset automatically."
    )
    reset_had_activity = models.BooleanField(default=False)

    archived_at = models.DateTimeField(null=True, blank=True)
    end_reason = models.CharField(max_length=16, choices=EndReason, blank=True)
    ended_by = models.ForeignKey(Contact, models.SET_NULL, null=True, blank=True, related_name="+")
    ended_under = models.JSONField(
        null=True, blank=True, help_text="The policy that reset it, which may have changed since."
    )

    class Meta(TenantOwned.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["chat"], condition=Q(archived_at__isnull=True), name="one_open_session_per_chat"
            ),
            models.UniqueConstraint(fields=["chat", "number"], name="one_session_per_number"),
            models.CheckConstraint(
                condition=Q(archived_at__isnull=True, end_reason="")
                | (Q(archived_at__isnull=False) & ~Q(end_reason="")),
                name="archived_sessions_have_a_reason",
            ),
        ]
        indexes = [
            models.Index(
                fields=["reset_due_at"], condition=Q(reset_due_at__isnull=False), name="session_due"
            ),
            models.Index(fields=["tenant", "created_at", "id"], name="session_list"),
        ]

    def __str__(self) -> str:
        return self.title or self.id

    @property
    def clocks(self) -> Clocks:
        return Clocks(self.started_at, self.last_real_prompt_at)

    @property
    def is_open(self) -> bool:
        return self.archived_at is None

    @property
    def was_auto_reset(self) -> bool:
        return bool(self.auto_reset_reason)
