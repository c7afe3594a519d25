from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.base import apply_target
from celery.concurrency.thread import ApplyResult, TaskPool  # type: ignore[attr-defined]

SLOW_TASKS = {"sessions_app.tasks.answer_turn"}
_QUICK_THREADS = 16


class TwoLanePool(TaskPool):
    """Turns get the worker's threads. Deliveries and sweeps have their own, so that they keep moving
    when every turn is waiting for a model."""

    executor: ThreadPoolExecutor

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._quick_lane = ThreadPoolExecutor(_QUICK_THREADS)

    def on_apply(  # type: ignore[override]
        self, target: Any, args: tuple[Any, ...], kwargs: Any, callback: Any, accept_callback: Any, **_: Any
    ) -> ApplyResult:
        lane = self.executor if args[0] in SLOW_TASKS else self._quick_lane
        return ApplyResult(lane.submit(apply_target, target, args, kwargs, callback, accept_callback))

    def on_stop(self) -> None:
        self._quick_lane.shutdown(cancel_futures=True)
        super().on_stop()
