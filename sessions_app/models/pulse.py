from datetime import timedelta

from django.db import models
from django.utils import timezone

from sessions_app.core.waking import QUEUES

BEAT = "beat"
_SILENT_AFTER = timedelta(seconds=60)


class Pulse(models.Model):
    """When beat, or a worker of one queue, last showed that it was running."""

    name = models.CharField(primary_key=True, max_length=32)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


def record_pulse(name: str) -> None:
    """Beat records its own pulse, and queues a task that records one for each queue."""
    pulse = Pulse(name, timezone.now())
    Pulse.objects.bulk_create([pulse], update_conflicts=True, unique_fields=["name"], update_fields=["at"])


def missing_pulses() -> list[str]:
    """The names with no recent pulse. If beat is silent, only beat is named, since it triggers the others."""
    alive = set(Pulse.objects.filter(at__gt=timezone.now() - _SILENT_AFTER).values_list("name", flat=True))
    return [name for name in QUEUES if name not in alive] if BEAT in alive else [BEAT]
