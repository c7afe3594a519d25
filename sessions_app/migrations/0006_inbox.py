"""Chats get their person's name and their place in the inbox."""

from typing import Any

from django.db import migrations, models
from django.db.models import F, Max, Min, OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce

from sessions_app.migrations._operations import update_each

_FROM_STAFF = Q(label__startswith="your human colleague ") | Q(label__startswith="a human colleague of yours")


def fill_in(apps: Any, schema_editor: Any) -> None:
    chats, inbound, sessions, messages = (
        apps.get_model("sessions_app", name).objects
        for name in ("Chat", "InboundMessage", "Session", "Message")
    )
    owned = (
        sessions.filter(chat=OuterRef("pk"), owner__placeholder_for=None)
        .order_by("-number")
        .values("owner__name")
    )
    private = chats.exclude(chat_type="group", member_id="")
    private.update(person_name=Coalesce(Subquery(owned[:1]), Value("")))
    # For all chats at once: asked for one chat's last, PostgreSQL reads backwards through everyone's.
    last = (
        inbound.filter(sender__isnull=False).order_by().values("chat").annotate(last=Max("pk")).values("last")
    )
    wrote = inbound.filter(pk__in=last).exclude(chat__chat_type="group", chat__member_id="")
    update_each(chats.model, "person_name", wrote.values_list("chat", "sender__name"))
    private.filter(Q(person_name=F("external_id")) | Q(person_name=F("member_id"))).update(person_name="")
    for chat in chats.exclude(paused_at=None):
        notes = messages.filter(_FROM_STAFF, session__chat=chat, role="note", created_at__gt=chat.paused_at)
        answered = notes.order_by("created_at").last()
        left = inbound.filter(
            chat=chat,
            state="while_paused",
            created_at__gte=(answered.created_at if answered else chat.paused_at),
        )
        chat.waiting_since = left.aggregate(first=Min("created_at"))["first"]
        chat.save(update_fields=["waiting_since"])


class Migration(migrations.Migration):
    dependencies = [
        ("sessions_app", "0005_submissions"),
    ]

    operations = [
        migrations.AddField(
            model_name="chat",
            name="asked_by",
            field=models.CharField(
                blank=True, choices=[("user", "User"), ("agent", "Agent")], editable=False, max_length=8
            ),
        ),
        migrations.AddField(
            model_name="chat",
            name="person_name",
            field=models.CharField(blank=True, editable=False, max_length=255),
        ),
        migrations.AddField(
            model_name="chat",
            name="taken_over_by",
            field=models.CharField(blank=True, editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="chat",
            name="waiting_since",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="ask_for_person",
            field=models.BooleanField(
                default=False,
                help_text="Users get the command /human, and agents a tool. Either pauses the bot in that chat and puts it in the inbox, so turn this on only if someone watches the inbox.",
                verbose_name="let chats ask for a person",
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="asks_for_person",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AlterField(
            model_name="event",
            name="type",
            field=models.CharField(
                choices=[
                    ("session.created", "Session Created"),
                    ("session.reset", "Session Reset"),
                    ("session.archived", "Session Archived"),
                    ("turn.requested", "Turn Requested"),
                    ("turn.finished", "Turn Finished"),
                    ("message.received_while_paused", "Message While Paused"),
                    ("chat.person_requested", "Person Requested"),
                    ("chat.person_request_ended", "Person Request Ended"),
                    ("delivery.failed", "Delivery Failed"),
                    ("delivery.held", "Delivery Held"),
                    ("job.ran", "Job Ran"),
                    ("budget.warning", "Budget Warning"),
                    ("budget.exhausted", "Budget Exhausted"),
                    ("keep_warm.nudge", "Keep Warm Nudge"),
                    ("keep_warm.stopped", "Keep Warm Stopped"),
                    ("webhook.test", "Webhook Test"),
                ],
                max_length=48,
            ),
        ),
        migrations.AlterField(
            model_name="webhooksend",
            name="event_type",
            field=models.CharField(
                choices=[
                    ("session.created", "Session Created"),
                    ("session.reset", "Session Reset"),
                    ("session.archived", "Session Archived"),
                    ("turn.requested", "Turn Requested"),
                    ("turn.finished", "Turn Finished"),
                    ("message.received_while_paused", "Message While Paused"),
                    ("chat.person_requested", "Person Requested"),
                    ("chat.person_request_ended", "Person Request Ended"),
                    ("delivery.failed", "Delivery Failed"),
                    ("delivery.held", "Delivery Held"),
                    ("job.ran", "Job Ran"),
                    ("budget.warning", "Budget Warning"),
                    ("budget.exhausted", "Budget Exhausted"),
                    ("keep_warm.nudge", "Keep Warm Nudge"),
                    ("keep_warm.stopped", "Keep Warm Stopped"),
                    ("webhook.test", "Webhook Test"),
                ],
                max_length=48,
            ),
        ),
        migrations.AddIndex(
            model_name="chat",
            index=models.Index(
                condition=models.Q(("paused_at__isnull", False)),
                fields=["tenant", "waiting_since"],
                name="chat_inbox",
            ),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop),
    ]
