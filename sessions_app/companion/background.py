"""The watcher's process. It is Claude Code's child, and ends soon after Claude Code does."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from sessions_app.companion.client import Client, Json
from sessions_app.companion.errors import CompanionError, Refused, Unreachable
from sessions_app.companion.pane import Pane
from sessions_app.companion.remote_session import RemoteSession
from sessions_app.companion.spool import Spool
from sessions_app.companion.watcher import Watcher

LAUNCH_WAIT_SECONDS = 3
STEP_SECONDS = 1.0


@dataclass(frozen=True)
class WatcherConfig:
    registration: Json
    pane_id: str
    spool_directory: str
    poll_seconds: float
    parent_pid: int


class WatcherProcess:
    """The launcher's handle on the watcher. Only the watcher uses the network, so no call can block the
    launch."""

    def __init__(self, config: WatcherConfig) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, json.dumps(asdict(config))],
            cwd=Path(__file__).parents[2],  # not the user's project, whose files would be importable
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def is_kept_warm(self) -> bool:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], LAUNCH_WAIT_SECONDS)[0]:
            raise Unreachable(f"The server did not answer in {LAUNCH_WAIT_SECONDS} seconds.")
        answer = json.loads(self._process.stdout.readline() or '{"error": "The watcher did not start."}')
        if "error" in answer:
            raise (Refused if answer.get("refused") else Unreachable)(answer["error"])
        return bool(answer["enabled"])

    def announce_launch(self, *, idle_compaction_off: bool) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(json.dumps({"idle_compaction_off": idle_compaction_off}).encode())


def _watch(config: WatcherConfig, spool: Spool) -> None:
    session = RemoteSession(Client.from_environment(), config.registration)
    with suppress(BrokenPipeError):  # the launcher has stopped waiting
        os.write(1, f"{json.dumps(_first_answer(session))}\n".encode())
    if not (launch := sys.stdin.read()):
        return
    session.report(**json.loads(launch))
    watcher = Watcher(session, Pane(config.pane_id), spool, config.poll_seconds)
    while os.getppid() == config.parent_pid:
        watcher.step()
        time.sleep(min(STEP_SECONDS, config.poll_seconds))
    watcher.finish()


def _first_answer(session: RemoteSession) -> Json:
    try:
        return {"enabled": session.status()["enabled"]}
    except CompanionError as error:
        return {"error": str(error), "refused": isinstance(error, Refused)}
    except (LookupError, TypeError):
        return {"error": "The server's answer is not Throughline's."}


def _main() -> None:
    for from_the_terminal in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(from_the_terminal, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    config = WatcherConfig(**json.loads(sys.argv[1]))
    spool = Spool(Path(config.spool_directory))
    try:
        _watch(config, spool)
    finally:
        spool.remove()


if __name__ == "__main__":
    _main()
