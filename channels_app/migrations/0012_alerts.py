import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import sessions_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("channels_app", "0011_moving_tenants"),
        ("sessions_app", "0022_model_calls"),
    ]

    operations = [
        migrations.AlterField(
            model_name="delivery",
            name="kind",
            field=models.CharField(
                choices=[
                    ("answer", "Answer"),
                    ("job_answer", "Job Answer"),
                    ("job_text", "Job Text"),
                    ("staff", "Staff"),
                    ("outreach", "Outreach"),
                    ("notice", "Notice"),
                    ("command_reply", "Command Reply"),
                    ("refusal", "Refusal"),
                    ("apology", "Apology"),
                    ("approval", "Approval"),
                    ("alert", "Alert"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="AlertChat",
            fields=[
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "due_at",
                    models.DateTimeField(blank=True, help_text="When a worker may take it.", null=True),
                ),
                (
                    "woken_at",
                    models.DateTimeField(
                        blank=True, help_text="When a sweep last called a worker.", null=True
                    ),
                ),
                ("lease", models.CharField(blank=True, editable=False, max_length=32)),
                (
                    "id",
                    models.CharField(
                        default=sessions_app.models.fields.NewId("alr"),
                        editable=False,
                        max_length=48,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "chat_id",
                    models.CharField(
                        help_text="The platform's id of the chat, as the chat's page shows it.",
                        max_length=255,
                        verbose_name="chat id",
                    ),
                ),
                (
                    "chat_type",
                    models.CharField(
                        blank=True,
                        choices=[("dm", "direct"), ("group", "group")],
                        help_text="Empty means the known chat's, or else direct.",
                        max_length=8,
                    ),
                ),
                ("thread_id", models.CharField(blank=True, max_length=255)),
                ("told", models.JSONField(blank=True, default=dict, editable=False)),
                ("telling", models.JSONField(blank=True, default=dict, editable=False)),
                ("delivery_id", models.CharField(blank=True, editable=False, max_length=48)),
                ("tried_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("misses", models.PositiveIntegerField(default=0, editable=False)),
                ("problem", models.TextField(blank=True, editable=False)),
                (
                    "channel",
                    models.ForeignKey(
                        help_text="The bot that sends the alerts.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="channels_app.channel",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="sessions_app.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["due_at"],
                        name="alert_chat_due",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("tenant",), name="one_alert_chat_per_tenant")
                ],
            },
        ),
    ]
