"""Calling a worker. The database holds the work, so a call that is lost or repeated changes nothing."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, wraps
from itertools import zip_longest
from typing import Any
from uuid import uuid4

from celery import current_app
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from sessions_app.core.statements import Query
from sessions_app.scoping import all_tenants

# Celery's queues. Each has its own threads in a worker, so slow work in one holds up no other.
TURNS, DELIVERIES, SWEEPS, WEBHOOKS = QUEUES = ("turns", "deliveries", "sweeps", "webhooks")

logger = logging.getLogger(__name__)

_LONGEST_COUNTDOWN = timedelta(seconds=10)  # anything later is left to the sweep
_TIMER_SLACK = timedelta(milliseconds=10)  # a worker that came early would find nothing due
_WAKE_AGAIN_AFTER = timedelta(seconds=5)  # so that sweeps do not pile calls onto busy workers
_SWEEP_BATCH = 500
_MOST_LOOKS = 10
_LEAVE_BROKER_ALONE_SECONDS = 5  # after a failure, so that webhooks do not each wait for it to time out
_LONG_BACKLOG = 50
_FEW = 10  # calls from one sweep while the workers are behind with reading the broker

_broker_failed_at: float | None = None


class Backlog:
    """The calls that this process has taken and not yet started, by task and tenant."""

    def __init__(self) -> None:
        self._rows: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._lock = threading.Lock()

    def add(self, task: str, tenant_id: str, row_id: str) -> bool:
        """False if such a call waits already, and so will do this one's work."""
        with self._lock:
            rows = self._rows[task, tenant_id]
            is_new = row_id not in rows
            rows.add(row_id)
        return is_new

    def remove(self, task: str, tenant_id: str, row_id: str) -> None:
        with self._lock:
            self._rows[task, tenant_id].discard(row_id)

    def is_long(self, task: str, tenant_id: str) -> bool:
        return len(self._rows.get((task, tenant_id), ())) >= _LONG_BACKLOG


backlog = Backlog()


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


class FairBatch:
    """The first rows of an ordered queryset, without letting one tenant's crowd out the others'."""

    def __init__(self, rows: Callable[..., QuerySet[Any, Any]], size: int) -> None:
        """`rows` gives a `values_list` that starts with the tenant's id."""
        self._rows, self._size, self.most_for_each = rows, size, size // 4
        self._first = Query(wraps(rows)(lambda *values: rows(*values)[:size]))

    def __call__(self, *values: Any) -> list[Any]:
        """The tenants take turns in the list."""
        if not (found := self._first.all(*values)):
            return []
        by_tenant: defaultdict[str, list[Any]] = defaultdict(list)
        for look in range(1, _MOST_LOOKS + 1):
            for row in found:
                if len(by_tenant[row[0]]) < self.most_for_each:
                    by_tenant[row[0]].append(row)
            if len(found) < self._size or len(by_tenant) >= self.most_for_each or look == _MOST_LOOKS:
                break
            found = list(self._rows(*values).exclude(tenant_id__in=by_tenant)[: self._size])
        return [row for one_each in zip_longest(*by_tenant.values()) for row in one_each if row]


class Sweep:
    """Calls a worker for each row of a `Work` table that is due and still waits."""

    def __init__(self, work: Callable[[Any], QuerySet], task: str, id_column: str = "pk") -> None:
        """`work` is given the time."""

        def overdue(now: Any, long_ago: Any) -> QuerySet:
            return work(now).filter(Q(woken_at=None) | Q(woken_at__lte=long_ago), due_at__lte=now)

        self._overdue, self._task = overdue, task
        self._batch = FairBatch(
            lambda now, long_ago: (
                overdue(now, long_ago).order_by("due_at").values_list("tenant_id", "pk", id_column)
            ),
            _SWEEP_BATCH,
        )

    def __call__(self) -> None:
        times = (now := timezone.now()), now - _WAKE_AGAIN_AFTER
        with all_tenants():
            # In a flood most rows have a call waiting already, and repeats would crowd out the work.
            rows = [row for row in self._batch(*times) if not backlog.is_long(self._task, row[0])]
            if len(rows) > _FEW and _waiting_in_broker(self._task) >= _LONG_BACKLOG:
                rows = rows[:_FEW]
            if rows:
                # A row that is locked is being dealt with, and one frozen worker must not stop the sweep.
                with transaction.atomic():
                    free = self._overdue(*times).filter(pk__in=[pk for _, pk, _ in rows])
                    free = free.select_for_update(skip_locked=True, no_key=True, of=("self",))
                    free.model.objects.filter(pk__in=free.values("pk")).update(woken_at=now)
        for tenant_id, _, row_id in rows:
            if not _send(self._task, tenant_id, row_id):
                return


@cache
def _queue_of(task: str) -> str:
    return str(current_app.amqp.router.route({}, task)["queue"].name)


def _waiting_in_broker(task: str) -> int:
    """0 if it cannot say."""
    broker: Any
    with suppress(Exception), current_app.pool.acquire(block=True) as broker:
        return int(broker.default_channel.queue_declare(_queue_of(task)).message_count)
    return 0


def _send(task: str, tenant_id: str, row_id: str, countdown: float | None = None) -> bool:
    global _broker_failed_at
    try:
        # `send_task` would take as long again, to route each message and to prepare for its result.
        amqp: Any = current_app.amqp
        message = amqp.create_task_message(
            str(uuid4()), task, (tenant_id, row_id), countdown=countdown, argsrepr=row_id, kwargsrepr=""
        )
        with amqp.producer_pool.acquire(block=True) as producer:
            amqp.send_task_message(producer, task, message, queue=_queue_of(task), declare=[])
    except Exception as error:
        logger.warning("The broker did not take %s (%s); a sweep will.", task, type(error).__name__)
        _broker_failed_at = time.monotonic()
        return False
    _broker_failed_at = None
    return True
