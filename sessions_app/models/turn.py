from django.db import models
from django.db.models import Q

from sessions_app.models.base import Work
from sessions_app.models.fields import id_field
from sessions_app.models.session import Session
from sessions_app.models.usage import TokenCounts


class Turn(Work, TokenCounts):
    """One piece of agent work. While it runs, `due_at` is the end of its lease."""

    class Kind(models.TextChoices):
        HUMAN = "human"
        JOB = "job"
        SUMMARY = "summary"
        KEEP_WARM = "keep_warm"

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"
        INTERRUPTED = "interrupted"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    id = id_field("trn")
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.HUMAN)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    not_before = models.DateTimeField(null=True, blank=True, help_text="The end of the debounce.")
    lost_leases = models.PositiveSmallIntegerField(default=0)
    model = models.CharField(max_length=200, blank=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    error_code = models.CharField(max_length=32, blank=True)
    error = models.TextField(blank=True)
    notice = models.TextField(blank=True, help_text="What its user was told beside the answer.")

    class Meta(Work.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=Q(status="running") & ~Q(kind="keep_warm"),
                name="one_running_turn_per_session",
            ),
            models.UniqueConstraint(
                fields=["session", "kind"], condition=Q(status="queued"), name="one_queued_turn_per_kind"
            ),
        ]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="turn_due")]

    def __str__(self) -> str:
        return self.id

    @property
    def is_finished(self) -> bool:
        return self.status not in self.UNFINISHED
