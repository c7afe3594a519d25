import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from celery.concurrency.base import apply_target
from celery.concurrency.thread import ApplyResult, TaskPool  # type: ignore[attr-defined]
from django.db import connections

from config.celery import QUEUE_OF
from sessions_app.core.waking import DELIVERIES, TURNS, WEBHOOKS, backlog

# Work on a connection is nearly all of a task's computing. More of it at once would only take the
# interpreter, and the pool, from the other tenants.
_CONNECTIONS_FOR_EACH = 2

_SLOW_WEBHOOKS = "sessions_app.tasks.send_slow_webhook"
_SWEEP_THREADS = 8
SENDING_THREADS, _SENDING_FOR_ONE_TENANT = 32, 24


@dataclass
class _Share:
    running: int = 0
    waiting: deque[tuple[Future[Any], Callable[[], Any]]] = field(default_factory=deque)
    gate: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_CONNECTIONS_FOR_EACH))


class Lane:
    """Threads that tenants share fairly. In order of arrival, one tenant's flood would be everyone's wait. A
    free thread goes to the tenant that has the fewest, and none has more than `most_for_each`."""

    def __init__(self, name: str, threads: int, most_for_each: int) -> None:
        self._executor, self._free, self._most = ThreadPoolExecutor(threads, name), threads, most_for_each
        self._shares: dict[str, _Share] = {}
        self._lock = threading.Lock()

    def submit(self, tenant_id: str, work: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            if tenant_id not in self._shares:
                self._shares[tenant_id] = _Share()
            self._shares[tenant_id].waiting.append((future, work))
            self._start_next()
        return future

    def close(self) -> None:
        """What has not started is left to the sweeps."""
        with self._lock:
            self._most = 0

    def join(self) -> None:
        self._executor.shutdown()

    def _start_next(self) -> None:
        if not self._free:
            return
        ready = [
            (name, one) for name, one in self._shares.items() if one.waiting and one.running < self._most
        ]
        if ready:
            tenant_id, share = min(ready, key=lambda pair: pair[1].running)
            self._shares[tenant_id] = self._shares.pop(tenant_id)  # to the back, for ties
            self._free, share.running = self._free - 1, share.running + 1
            self._executor.submit(self._run, tenant_id, share, *share.waiting.popleft())

    def _run(self, tenant_id: str, share: _Share, future: Future[Any], work: Callable[[], Any]) -> None:
        try:
            if future.set_running_or_notify_cancel():
                with connections["default"].behind(share.gate):  # type: ignore[attr-defined]
                    future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        finally:
            with self._lock:
                self._free, share.running = self._free + 1, share.running - 1
                if not (share.running or share.waiting):
                    del self._shares[tenant_id]
                self._start_next()


class LanedPool(TaskPool):
    """Turns get the worker's threads. Each other queue has its own, so that it keeps moving when every turn
    is waiting for a model. Slow receivers of webhooks are kept apart from the rest."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = ThreadPoolExecutor(_SWEEP_THREADS, "sweeps")
        self._lanes = {TURNS: Lane(TURNS, self.limit, self.limit)} | {
            name: Lane(name, SENDING_THREADS, _SENDING_FOR_ONE_TENANT)
            for name in (DELIVERIES, WEBHOOKS, _SLOW_WEBHOOKS)
        }

    def on_apply(  # type: ignore[override]
        self, target: Any, args: tuple[Any, ...], kwargs: Any, callback: Any, accept_callback: Any, **_: Any
    ) -> ApplyResult:
        task, _id, request, *_rest = args
        work = partial(apply_target, target, args, kwargs, callback, accept_callback)
        lane = self._lanes.get(task) or self._lanes.get(QUEUE_OF.get(task, ""))
        if lane is None:
            return ApplyResult(self.executor.submit(work))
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

        return ApplyResult(lane.submit(tenant_id, start))

    def on_stop(self) -> None:
        for lane in self._lanes.values():
            lane.close()
        super().on_stop()
        for lane in self._lanes.values():
            lane.join()
