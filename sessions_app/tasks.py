import time

from celery import shared_task

from sessions_app.models import Turn
from sessions_app.resets.expiry import sweep_batch
from sessions_app.scoping import tenant_scope
from sessions_app.turns.answer import answer
from sessions_app.turns.queue import ANSWER_TASK
from sessions_app.waking import wake_overdue

_SWEEP_FOR_SECONDS = 3  # less than the beat's period, so that sweeps do not overlap


@shared_task
def answer_turn(tenant_id: str, turn_id: str) -> None:
    with tenant_scope(tenant_id):
        answer(turn_id)


@shared_task
def sweep_turns() -> None:
    wake_overdue(Turn.objects.all(), ANSWER_TASK, "pk")


@shared_task
def sweep_expired_sessions() -> None:
    stop_at = time.monotonic() + _SWEEP_FOR_SECONDS
    while sweep_batch() and time.monotonic() < stop_at:
        pass
