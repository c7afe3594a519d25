from datetime import UTC, datetime

import time_machine

from config.celery import app
from config.runtime.beat import PulsingScheduler


def test_beat_sleeps_until_a_sweep_is_due_and_does_not_spin(install, monkeypatch):
    sent, ticks = [], 0
    monkeypatch.setattr(PulsingScheduler, "apply_entry", lambda _, entry, producer: sent.append(entry.task))
    with time_machine.travel(datetime(2030, 1, 1, tzinfo=UTC), tick=False) as clock:
        scheduler, seconds = PulsingScheduler(app), 0
        while seconds < 10.2:
            pause = max(scheduler.tick(), 0) + 0.0001  # a tick's own time
            clock.shift(pause)
            seconds, ticks = seconds + pause, ticks + 1

    assert sent.count("cron_app.tasks.sweep_jobs") == 20
    assert ticks < 3 * len(sent)
