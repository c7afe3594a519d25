from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from channels_app.models.channel import Channel
from channels_app.platforms.registry import ADAPTERS, is_hosted
from sessions_app.core.validation import external_id_problem
from sessions_app.models import Chat, ChatType
from sessions_app.models.base import Work
from sessions_app.models.fields import id_field


def can_notify(platform: str) -> bool:
    """The API's chats have no platform, and a web chat shows a message only at the next visit."""
    return platform in ADAPTERS and not is_hosted(platform)


class AlertChat(Work):
    """The chat that is told when the tenant's bots break. `due_at` is when they are next looked at.

    When its chat is erased or its channel deleted, the row stays without a channel, so that the admin can say
    that nobody is told any more.
    """

    id = id_field("alr")
    channel = models.ForeignKey(
        Channel, models.SET_NULL, null=True, related_name="+", help_text="The bot that sends the alerts."
    )
    chat_id = models.CharField(
        "chat id", max_length=255, help_text="The platform's id of the chat, as the chat's page shows it."
    )
    chat_type = models.CharField(
        max_length=8, choices=ChatType, blank=True, help_text="Empty means the known chat's, or else direct."
    )
    thread_id = models.CharField(max_length=255, blank=True)
    # What the chat knows, and what it will know once the last alert has arrived; see alerts/incidents.py.
    told = models.JSONField(default=dict, blank=True, editable=False)
    telling = models.JSONField(default=dict, blank=True, editable=False)
    delivery_id = models.CharField(max_length=48, blank=True, editable=False)  # that alert's first part
    tried_at = models.DateTimeField(null=True, blank=True, editable=False)
    misses = models.PositiveIntegerField(default=0, editable=False)  # alerts in a row that did not arrive
    problem = models.TextField(blank=True, editable=False)  # why the last did not, in our own words

    class Meta(Work.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_alert_chat_per_tenant")]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="alert_chat_due")]

    def __str__(self) -> str:
        """Without the chat's id, which may be a person's, and would outlast them in the audit log."""
        return self.channel.slug if self.channel else "–"

    def clean(self) -> None:
        if not (self.channel and self.chat_id):
            return
        if not can_notify(self.channel.platform):
            problem = "This channel cannot notify anyone. Choose a bot on a chat platform."
            raise ValidationError({"channel": problem})
        for name in ("chat_id", "thread_id"):
            if wrong := external_id_problem(getattr(self, name)):
                raise ValidationError({name: wrong})
        moved = Chat.objects.filter(
            tenant=self.channel.tenant_id, channel=self.channel.slug, former_external_id=self.chat_id
        )
        self.chat_id = moved.values_list("external_id", flat=True).first() or self.chat_id

    @property
    def chats(self) -> models.QuerySet[Chat]:
        """All that have its id: also its threads, and its members' own."""
        slug = self.channel.slug if self.channel else ""
        return Chat.objects.filter(tenant=self.tenant_id, channel=slug, external_id=self.chat_id)


def forget_alert_chats(alert_chats: models.QuerySet[AlertChat]) -> None:
    alert_chats.update(channel=None, chat_id="", chat_type="", thread_id="", problem="", due_at=None)
