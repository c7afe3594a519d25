"""Calling a worker. The database holds the work, so a call that is lost or repeated changes nothing."""

import logging
import time
from datetime import datetime, timedelta

from celery import current_app
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from sessions_app.scoping import all_tenants

logger = logging.getLogger(__name__)

_LONGEST_COUNTDOWN = timedelta(seconds=10)  # anything later is left to the sweep
_TIMER_SLACK = timedelta(milliseconds=10)  # a worker that came early would find nothing due
_WAKE_AGAIN_AFTER = timedelta(seconds=10)  # so that sweeps do not pile calls onto busy workers
_SWEEP_BATCH = 500
_LEAVE_BROKER_ALONE_SECONDS = 5  # after a failure, so that webhooks do not each wait for it to time out

_broker_failed_at: float | None = None


def wake(task: str, tenant_id: str, row_id: str, *, at: datetime | None = None) -> None:
    """Call a worker once the current transaction has committed."""

    def publish() -> None:
        delay = at - timezone.now() if at else timedelta()
        is_down = _broker_failed_at and time.monotonic() - _broker_failed_at < _LEAVE_BROKER_ALONE_SECONDS
        if delay <= _LONGEST_COUNTDOWN and not is_down:
            _send(
                task,
                tenant_id,
                row_id,
                (delay + _TIMER_SLACK).total_seconds() if delay > timedelta() else None,
            )

    transaction.on_commit(publish)


def wake_overdue(work: QuerySet, task: str, id_column: str) -> None:
    """The sweep: call a worker for each row of a `Work` table that is due and still waits."""
    now = timezone.now()
    with all_tenants():
        overdue = work.filter(Q(woken_at=None) | Q(woken_at__lte=now - _WAKE_AGAIN_AFTER), due_at__lte=now)
        rows = list(overdue.order_by("due_at").values_list("pk", "tenant_id", id_column)[:_SWEEP_BATCH])
        if rows:
            overdue.filter(pk__in=[pk for pk, _, _ in rows]).update(woken_at=now)
    for _, tenant_id, row_id in rows:
        if not _send(task, tenant_id, row_id):
            return


def _send(task: str, tenant_id: str, row_id: str, countdown: float | None = None) -> bool:
    global _broker_failed_at
    try:
        current_app.send_task(task, (tenant_id, row_id), countdown=countdown)
    except Exception as error:
        logger.warning("The broker did not take %s (%s); a sweep will.", task, type(error).__name__)
        _broker_failed_at = time.monotonic()
        return False
    _broker_failed_at = None
    return True
