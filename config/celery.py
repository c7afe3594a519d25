"""The Celery app. The database says what is due; tasks only wake a worker to look."""

import os
from typing import Any

from celery import Celery
from celery.signals import beat_init

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

SWEEP_SECONDS = {
    "sessions_app.tasks.sweep_expired_sessions": 5,
    "sessions_app.tasks.sweep_turns": 2,
    "channels_app.tasks.sweep_deliveries": 1,
    "cron_app.tasks.sweep_jobs": 0.5,
    "cron_app.tasks.sweep_runs": 2,
}

app = Celery("throughline")
app.set_default()  # for threads that Celery did not start
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_schedule = {task: {"task": task, "schedule": every} for task, every in SWEEP_SECONDS.items()}
app.autodiscover_tasks()


@beat_init.connect
def sweep_at_start_up(**_: Any) -> None:
    for task in SWEEP_SECONDS:
        app.send_task(task)
