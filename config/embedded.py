"""Web, a Celery worker and beat in one process."""

import logging
import os
import signal
import socket
import threading
from types import FrameType
from typing import Any

import uvicorn
from celery.beat import EmbeddedService
from celery.worker import state as worker_state

from config.asgi import application, gateway
from config.celery import app
from sessions_app.turns.leases import keeper

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 8  # container managers commonly kill after ten


def _stop_worker() -> None:
    worker_state.should_stop = 0  # type: ignore[assignment]  # an exit code; None means go on


class _WebServer(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        gateway.is_closing = True
        _stop_worker()
        super().handle_exit(sig, frame)


def run(listener: socket.socket) -> int:
    """Serve until SIGINT or SIGTERM, and return the exit code."""
    web = _WebServer(
        uvicorn.Config(
            application, lifespan="off", log_config=None, log_level="warning", timeout_graceful_shutdown=5
        )
    )
    # uvicorn raises the signal again once it has stopped, which must not kill the worker's tasks.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, web.handle_exit)

    def work() -> None:
        try:
            app.WorkController(without_gossip=True, without_mingle=True, without_heartbeat=True).start()
        finally:
            web.should_exit = True  # better to stop than to acknowledge messages that nobody answers

    worker = threading.Thread(target=work, name="worker", daemon=True)
    beat: Any = EmbeddedService(app, thread=True, scheduler_cls=app.conf.beat_scheduler)  # not its default
    worker.start()
    beat.start()
    web.run([listener])

    was_asked = gateway.is_closing
    _stop_worker()
    beat.stop()
    worker.join(_DRAIN_SECONDS)
    if worker.is_alive():
        logger.info("Leaving %d unfinished turns for the next start.", keeper.hand_back())
        logging.shutdown()
        os._exit(0)  # a normal exit would wait for the threads that are in model calls
    return 0 if was_asked else 1
