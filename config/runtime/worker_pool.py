from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from celery.concurrency.base import apply_target
from celery.concurrency.thread import ApplyResult, TaskPool  # type: ignore[attr-defined]

from config.celery import QUEUE_OF
from sessions_app.conversations.turn_queue import RESUME_TASK
from sessions_app.core.lanes import Lane
from sessions_app.core.shares import on_behalf_of
from sessions_app.core.waking import DELIVERIES, SWEEPS, TURNS, WEBHOOKS, backlog

_SLOW_WEBHOOKS = "sessions_app.tasks.send_slow_webhook"
_SWEEP_THREADS = 8
SENDING_THREADS, _SENDING_RESERVE = 24, 128


class LanedPool(TaskPool):
    """Turns get the worker's threads. Each other queue has its own, so that it keeps moving when every turn
    is waiting for a model. Resumed turns, and slow receivers of webhooks, are kept apart."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(_SWEEP_THREADS, "sweeps")
        self._lanes = {
            **{name: Lane(name, self.limit, self.limit // 2) for name in (TURNS, RESUME_TASK)},
            SWEEPS: Lane("upkeep", _SWEEP_THREADS // 2, _SWEEP_THREADS),
            **{
                name: Lane(name, SENDING_THREADS, _SENDING_RESERVE)
                for name in (DELIVERIES, WEBHOOKS, _SLOW_WEBHOOKS)
            },
        }

    def on_apply(  # type: ignore[override]
        self, target: Any, args: tuple[Any, ...], kwargs: Any, callback: Any, accept_callback: Any, **_: Any
    ) -> ApplyResult:
        task, _id, request, *_rest = args
        work = partial(apply_target, target, args, kwargs, callback, accept_callback)
        if len(request["args"]) != 2:  # it is for no one tenant
            return ApplyResult(self.executor.submit(work))
        lane = self._lanes.get(task) or self._lanes[QUEUE_OF.get(task, SWEEPS)]
        tenant_id, row_id = request["args"]
        if not backlog.add(task, tenant_id, row_id):
            # Celery forgets a message only once it has been accepted and has returned.
            return ApplyResult(
                self.executor.submit(
                    apply_target, lambda: (False, None, 0), (), {}, callback, accept_callback
                )
            )

        def start() -> None:
            backlog.remove(task, tenant_id, row_id)
            work()

        with on_behalf_of(tenant_id):
            return ApplyResult(lane.submit(start))

    def on_stop(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(wait=False)  # what has not started is left to the sweeps
        super().on_stop()
        for lane in self._lanes.values():
            lane.shutdown()
