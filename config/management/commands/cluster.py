import logging
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from config.database.schema import migrate
from config.ops.first_start import set_up_if_new
from config.runtime.part_command import add_address_arguments, allow_url, listen, require_shared_services
from config.runtime.process import SUPERVISOR_VARIABLE, on_stop_signal
from sessions_app.core.database import release_connection

logger = logging.getLogger(__name__)

_COUNTS = {"web": 2, "worker": 2, "beat": 1, "connect": 1}
_LOOK_EVERY_SECONDS = 0.2
_HAND_BACK_SECONDS = 2  # after its drain, a worker still has to give up its turns


class Command(BaseCommand):
    help = "Migrate, then run a cluster's processes on this machine, and start again any that ends."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        for part, count in _COUNTS.items():
            parser.add_argument(
                f"--{part}", type=int, default=count, metavar="N", help=f"processes; {count} by default"
            )

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        require_shared_services()
        if min(options[part] for part in _COUNTS) < 0:
            raise CommandError("A number of processes cannot be negative.")
        url = allow_url(host, listener := listen(host, port))
        migrate(upgrade=True)
        self.stdout.write(f"{set_up_if_new(url)}\nThroughline is serving on {url}. Ctrl-C stops it.")
        self.stdout.flush()
        release_connection()
        self._is_stopping, self._listener = False, listener
        on_stop_signal(lambda: setattr(self, "_is_stopping", True))
        self._supervise([part for part in _COUNTS for _ in range(options[part])], host)

    def _supervise(self, parts: list[str], host: str) -> None:
        children = [self._start(part, host) for part in parts]
        while not self._is_stopping:
            for index, (part, child) in enumerate(zip(parts, children, strict=True)):
                if child.poll() is not None and not self._is_stopping:
                    logger.warning("The %s process %d ended with %d.", part, child.pid, child.returncode)
                    children[index] = self._start(part, host)
            time.sleep(_LOOK_EVERY_SECONDS)
        self._listener.close()  # or new connections would hang in its backlog until the drain is over
        for child in children:
            child.terminate()
        deadline = time.monotonic() + settings.THROUGHLINE_DRAIN_SECONDS + _HAND_BACK_SECONDS
        for child in children:
            try:
                child.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                logger.warning("The process %d did not stop in time, and is killed.", child.pid)
                child.kill()

    def _start(self, part: str, host: str) -> subprocess.Popen[bytes]:
        shared = [self._listener.fileno()] if part == "web" else []
        address = ["--host", host, "--fd", str(shared[0])] if shared else []
        path = os.pathsep.join(filter(None, (str(settings.BASE_DIR), os.environ.get("PYTHONPATH"))))
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "config", part, *address],
            pass_fds=shared,
            env=os.environ | {"PYTHONPATH": path, SUPERVISOR_VARIABLE: str(os.getpid())},
        )
        logger.info("Started the %s process %d.", part, child.pid)
        return child
