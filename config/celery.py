"""The Celery app. The database says what is due; tasks only wake a worker to look."""

import os
from contextlib import suppress
from typing import Any

from celery import Celery
from celery.signals import beat_init
from kombu import Queue
from kombu.exceptions import OperationalError
from kombu.transport import TRANSPORT_ALIASES

from sessions_app.core.waking import DELIVERIES, QUEUES, SWEEPS, TURNS, WEBHOOKS

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

SWEEP_SECONDS = {
    "sessions_app.tasks.sweep_expired_sessions": 5,
    "sessions_app.tasks.sweep_turns": 2,
    "channels_app.tasks.sweep_deliveries": 1,
    "cron_app.tasks.sweep_jobs": 0.5,
    "cron_app.tasks.sweep_runs": 2,
    "sessions_app.tasks.sweep_keep_warm": 2,
    "channels_app.tasks.sweep_channels": 5,
    "sessions_app.tasks.sweep_webhooks": 2,
    "sessions_app.tasks.sweep_erasures": 5,
    "sessions_app.tasks.sweep_remote_copies": 30,
    "channels_app.tasks.sweep_previews": 2,
}
CORRECT_TIMES_TASK = "sessions_app.tasks.correct_future_times"
DELETING_TASKS = ("sessions_app.tasks.prune_old_records", "sessions_app.tasks.apply_retention")  # by age
_HOURLY = (
    CORRECT_TIMES_TASK,
    *DELETING_TASKS,
    "sessions_app.tasks.resume_tenant_deletions",
    "channels_app.tasks.review_channels",
)
REVIEW_HEALTH_TASK = "channels_app.tasks.review_health"
PULSE_TASK, PULSE_SECONDS = "sessions_app.tasks.pulse", 15
QUEUE_OF = {
    "sessions_app.tasks.answer_turn": TURNS,
    "sessions_app.tasks.resume_turn": TURNS,
    "sessions_app.tasks.check_keep_warm": TURNS,
    "channels_app.tasks.deliver_chat": DELIVERIES,
    "channels_app.tasks.remove_preview": DELIVERIES,
    "channels_app.tasks.keep_up_channel": DELIVERIES,
    "sessions_app.tasks.send_webhook": WEBHOOKS,
    "sessions_app.tasks.send_slow_webhook": WEBHOOKS,
    "sessions_app.tasks.delete_remote_copy": WEBHOOKS,
}
_STALE_AFTER_SECONDS = 60  # so that a worker which starts late skips the sweeps that piled up


def _every(seconds: float, task: str, *arguments: str, queue: str = SWEEPS) -> dict[str, Any]:
    options = {"queue": queue, "expires": max(seconds, _STALE_AFTER_SECONDS)}
    return {"task": task, "schedule": seconds, "args": arguments, "options": options}


# Not `broker_transport`, with which a rediss:// URL would lose its TLS.
TRANSPORT_ALIASES.update(dict.fromkeys(("redis", "rediss"), "config.runtime.redis_broker:Transport"))

app = Celery("throughline")
app.set_default()  # for threads that Celery did not start
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    task_queues=[Queue(name, routing_key=name) for name in QUEUES],
    task_default_queue=SWEEPS,
    task_routes={task: {"queue": queue} for task, queue in QUEUE_OF.items()},
    beat_schedule={
        **{
            task: _every(seconds, task)
            for task, seconds in (SWEEP_SECONDS | dict.fromkeys(_HOURLY, 3600)).items()
        },
        REVIEW_HEALTH_TASK: _every(60, REVIEW_HEALTH_TASK),
        **{f"pulse of {queue}": _every(PULSE_SECONDS, PULSE_TASK, queue, queue=queue) for queue in QUEUES},
    },
)
app.autodiscover_tasks()


@beat_init.connect
def sweep_at_start_up(**_: Any) -> None:
    with suppress(OperationalError):  # Redis is down, and beat must outlast that
        for entry in app.conf.beat_schedule.values():
            app.send_task(entry["task"], entry["args"], **entry["options"])
