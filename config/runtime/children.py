"""Running several of our own commands as child processes, and starting again any that ends."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence

from django.conf import settings

from config.runtime.process import SUPERVISOR_VARIABLE, on_stop_signal
from sessions_app.core.database import release_connection

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_HAND_BACK_SECONDS = 2  # after its drain, a worker still has to give up its turns


def supervise(commands: Sequence[Sequence[str]], listener: socket.socket | None = None) -> None:
    """Run the commands until a stop signal arrives. The `web` processes inherit `listener`."""
    release_connection()
    stop_signals: list[bool] = []
    on_stop_signal(lambda: stop_signals.append(True))
    children = [_start(command, listener) for command in commands]
    while not stop_signals:
        for index, (command, child) in enumerate(zip(commands, children, strict=True)):
            if child.poll() is not None and not stop_signals:
                logger.warning("The %s process %d ended with %d.", command[0], child.pid, child.returncode)
                children[index] = _start(command, listener)
        time.sleep(_POLL_SECONDS)
    if listener:
        listener.close()  # or new connections would hang in its backlog until the drain is over
    _stop(children)


def _start(command: Sequence[str], listener: socket.socket | None) -> subprocess.Popen[bytes]:
    path = os.pathsep.join(filter(None, (str(settings.BASE_DIR), os.environ.get("PYTHONPATH"))))
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "config", *command],
        pass_fds=[listener.fileno()] if listener and command[0] == "web" else [],
        env=os.environ | {"PYTHONPATH": path, SUPERVISOR_VARIABLE: str(os.getpid())},
    )
    logger.info("Started the %s process %d.", command[0], child.pid)
    return child


def _stop(children: Sequence[subprocess.Popen[bytes]]) -> None:
    for child in children:
        child.terminate()
    deadline = time.monotonic() + settings.THROUGHLINE_DRAIN_SECONDS + _HAND_BACK_SECONDS
    for child in children:
        try:
            child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            logger.warning("The process %d did not stop in time, and is killed.", child.pid)
            child.kill()
