from django.db import models

from sessions_app.models.base import TenantOwned
from sessions_app.models.chat import Chat, Contact
from sessions_app.models.fields import ExactJSONField, id_field
from sessions_app.models.session import Session
from sessions_app.models.turn import Turn


class InboundMessage(TenantOwned):
    """What a chat sent us and what became of it. Within a chat, ids are in order of arrival."""

    class State(models.TextChoices):
        WAITING = "waiting"
        IN_HISTORY = "in_history"
        COMMAND = "command"
        REFUSED = "refused"
        CANCELLED = "cancelled"

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="inbound_messages")
    dedupe_digest = models.CharField(max_length=64, null=True, blank=True, unique=True, editable=False)
    sender = models.ForeignKey(Contact, models.SET_NULL, null=True, blank=True, related_name="+")
    sender_external_id = models.CharField("sender's user id", max_length=255, blank=True)
    text = models.TextField(blank=True)
    label = models.TextField(blank=True)
    external_id = models.CharField("platform's message id", max_length=255, blank=True)
    thread_id = models.CharField(max_length=255, blank=True)
    state = models.CharField(max_length=16, choices=State)
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, blank=True, related_name="inbound_messages")
    notice = models.TextField(blank=True, help_text="The reset notice that it brought about.")
    reply = models.TextField(blank=True, help_text="Our own answer, to a command or as a refusal.")

    def __str__(self) -> str:
        return self.text[:40]


class Message(TenantOwned):
    """A session's history. Rows are only ever added, so each model request extends the last."""

    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"
        TOOL = "tool"
        NOTE = "note"  # what the chat was sent outside any turn

    id = id_field("msg")
    session = models.ForeignKey(Session, models.CASCADE, related_name="messages", db_index=False)
    number = models.PositiveIntegerField(
        help_text="Its place in the conversation, inherited messages counted."
    )
    turn = models.ForeignKey(Turn, models.SET_NULL, null=True, blank=True, related_name="messages")
    role = models.CharField(max_length=16, choices=Role)
    sender = models.ForeignKey(Contact, models.SET_NULL, null=True, blank=True, related_name="+")
    label = models.TextField(blank=True, help_text="Shown to the model before the content: who spoke.")
    content = models.TextField(blank=True)
    tool_calls = ExactJSONField(default=list, blank=True)
    tool_call_id = models.TextField(blank=True)
    is_error = models.BooleanField(default=False)
    reasoning = models.TextField(blank=True)
    replay = ExactJSONField(default=dict, blank=True, editable=False)

    class Meta(TenantOwned.Meta):
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="one_message_per_number")]

    def __str__(self) -> str:
        return self.content[:40]


class ChatNote(TenantOwned):
    """Something that a chat was sent outside any turn. It waits to enter the history with the next one."""

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="notes")
    label = models.TextField()
    text = models.TextField()

    def __str__(self) -> str:
        return self.text[:40]
