import logging
import math
import time
from typing import Any

from celery.beat import Scheduler
from django.db import Error

from config.celery import PULSE_SECONDS
from sessions_app.core.database import release_connection
from sessions_app.models.pulse import BEAT, record_pulse

logger = logging.getLogger(__name__)


class PulsingScheduler(Scheduler):
    """A scheduler that records beat's pulse. It keeps no schedule file, since a missed sweep does no harm."""

    _pulsed_at = -math.inf

    def adjust(self, n: Any, drift: float = 0) -> Any:
        """No drift: Celery's default wakes 10 ms early and spins until the time has come."""
        return super().adjust(n, drift)

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() - self._pulsed_at >= PULSE_SECONDS:
            try:
                record_pulse(BEAT)
            except Error as error:
                logger.warning("Beat could not record its pulse (%s).", type(error).__name__)
            finally:
                self._pulsed_at = time.monotonic()
                release_connection()
        return super().tick(*args, **kwargs)
