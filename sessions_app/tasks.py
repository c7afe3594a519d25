"""The Celery tasks. Queued messages hold their names, so do not rename them."""

import time

from celery import shared_task
from django.db import IntegrityError

from sessions_app.conversations.resets.expiry import sweep_batch
from sessions_app.conversations.search.sql import compact_index
from sessions_app.conversations.turn_queue import ANSWER_TASK, RESUME_TASK
from sessions_app.core.log_context import logged_as
from sessions_app.core.waking import Sweep
from sessions_app.erasure.contacts import ERASE_TASK, erase_more
from sessions_app.erasure.tenants import delete_some, resume_deletions
from sessions_app.events.webhooks.queue import SEND_TASK, webhooks_with_sends_due
from sessions_app.events.webhooks.sending import send_next
from sessions_app.future_times import correct_times
from sessions_app.keep_warm.evaluation import CHECK_TASK
from sessions_app.keep_warm.nudging import check_and_refresh
from sessions_app.models import Erasure, KeepWarm, Turn
from sessions_app.models.pulse import record_pulse
from sessions_app.retention.pruning import prune
from sessions_app.retention.remote_copies import DELETE_TASK, copies_to_delete, delete_copy
from sessions_app.retention.sweep import expire_some, wake_for_each_tenant
from sessions_app.scoping import tenant_scope
from sessions_app.turns.answer import answer
from sessions_app.turns.slots import fill_free_slots

_SWEEP_FOR_SECONDS = 3  # less than the beat's period, so that sweeps do not overlap

_sweep_begun_turns = Sweep(lambda now: Turn.objects.filter(status=Turn.Status.RUNNING), RESUME_TASK)
_sweep_new_turns = Sweep(lambda now: Turn.objects.exclude(status=Turn.Status.RUNNING), ANSWER_TASK)
_sweep_keep_warm = Sweep(lambda now: KeepWarm.objects.all(), CHECK_TASK)
_sweep_erasures = Sweep(lambda now: Erasure.objects.all(), ERASE_TASK)
_sweep_remote_copies = Sweep(lambda now: copies_to_delete(), DELETE_TASK)
_sweep_webhooks = Sweep(webhooks_with_sends_due, SEND_TASK)


@shared_task
def answer_turn(tenant_id: str, turn_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(turn_id=turn_id):
        answer(turn_id)


@shared_task
def resume_turn(tenant_id: str, turn_id: str) -> None:
    """A name of its own gets it threads of its own, so that it does not wait in line a second time."""
    answer_turn(tenant_id, turn_id)


@shared_task
def sweep_turns() -> None:
    _sweep_begun_turns()
    _sweep_new_turns()
    fill_free_slots()


@shared_task
def sweep_expired_sessions() -> None:
    stop_at = time.monotonic() + _SWEEP_FOR_SECONDS
    while sweep_batch() and time.monotonic() < stop_at:
        pass


@shared_task
def check_keep_warm(tenant_id: str, session_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(session_id=session_id):
        check_and_refresh(session_id)


@shared_task
def sweep_keep_warm() -> None:
    _sweep_keep_warm()


@shared_task
def send_webhook(tenant_id: str, webhook_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(webhook_id=webhook_id):
        send_next(webhook_id, in_slow_lane=False)


@shared_task
def send_slow_webhook(tenant_id: str, webhook_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(webhook_id=webhook_id):
        send_next(webhook_id, in_slow_lane=True)


@shared_task
def sweep_webhooks() -> None:
    _sweep_webhooks()


@shared_task
def pulse(queue: str) -> None:
    record_pulse(queue)


@shared_task
def correct_future_times(was_set_back: bool = False) -> None:
    correct_times(was_set_back=was_set_back)


@shared_task
def prune_old_records() -> None:
    prune()
    compact_index()


# A worker still busy for this tenant can add a row that refers to one being deleted, so retry.
@shared_task(autoretry_for=(IntegrityError,), default_retry_delay=5)
def delete_tenant(tenant_id: str, _: str) -> None:
    with tenant_scope(tenant_id):
        delete_some(tenant_id)


@shared_task
def resume_tenant_deletions() -> None:
    resume_deletions()


@shared_task
def erase_person(tenant_id: str, erasure_id: str) -> None:
    with tenant_scope(tenant_id):
        erase_more(erasure_id)


@shared_task
def sweep_erasures() -> None:
    _sweep_erasures()


@shared_task
def delete_remote_copy(tenant_id: str, row_id: str) -> None:
    with tenant_scope(tenant_id):
        delete_copy(row_id)


@shared_task
def sweep_remote_copies() -> None:
    _sweep_remote_copies()


@shared_task
def apply_retention() -> None:
    wake_for_each_tenant()


@shared_task
def expire_content(tenant_id: str, _: str) -> None:
    with tenant_scope(tenant_id):
        expire_some(tenant_id)
