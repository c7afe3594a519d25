"""The product's real processes on a scratch database. Linux only, for /proc."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import redis

from benchmarks.outside import Caller, Outside
from benchmarks.scratch import Database


class Rig:
    def __init__(self, database: Database, redis_url: str) -> None:
        self.database, self.outside, self._redis_url = database, Outside(), redis_url
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # The platform's limit of 30 sends a second would be measured in place of ours.
        self._environment = database.environment | {"REDIS_URL": redis_url, "THROUGHLINE_PACE_SENDS": "off"}

    def pace_sends(self) -> None:
        del self._environment["THROUGHLINE_PACE_SENDS"]

    def apply(self, document: dict[str, Any]) -> None:
        command = [sys.executable, "manage.py", "apply", "-"]
        subprocess.run(
            command,
            input=json.dumps(document).encode(),
            env=self._environment,
            check=True,
            capture_output=True,
        )

    def start(self, part: str, *arguments: str, sockets: tuple[int, ...] = ()) -> None:
        entry = ["-m", "benchmarks.bare"] if part == "bare" else ["manage.py", part]
        self.processes[part] = subprocess.Popen(
            [sys.executable, *entry, *arguments],
            env=self._environment | {"PGAPPNAME": part},
            pass_fds=sockets,
            stdout=subprocess.DEVNULL,
        )

    async def serve(self, part: str) -> Caller:
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            port, fd = listener.getsockname()[1], listener.fileno()
            if part not in ("serve", "cluster"):
                self.start(part, f"--fd={fd}" if part == "web" else str(fd), sockets=(fd,))
                return Caller(port)
        self.start(part, f"--port={port}")
        await until(lambda: _is_listening(port) or self.processes[part].poll() is not None)
        if self.processes[part].returncode is not None:
            raise RuntimeError(f"`{part}` did not start; see its message above.")
        return Caller(port)

    async def everything(self) -> Caller:
        """One process of each part on PostgreSQL, or `serve` on SQLite."""
        if not self.database.is_postgres:
            return await self.serve("serve")
        self.start("worker")
        self.start("beat")
        return await self.serve("web")

    async def ask(self, caller: Caller, tenant: str, chat: int) -> float:
        """Returns the seconds from the webhook to the answer at the platform."""
        start = time.perf_counter()
        self.outside.answered[chat].clear()
        await caller.post(tenant, chat)
        await self.outside.answered[chat].wait()
        return time.perf_counter() - start

    async def pause_worker(self) -> None:
        """Once it has recorded its last send. Stopped sooner, it would keep that chat locked."""
        await until(lambda: not self.count("channels_app_delivery WHERE due_at IS NOT NULL"))
        self.processes["worker"].send_signal(signal.SIGSTOP)

    def resume_worker(self) -> None:
        self.processes["worker"].send_signal(signal.SIGCONT)

    def status(self, part: str, field: str) -> int:
        return _status(self.processes[part].pid, field)

    def megabytes(self, part: str, field: str = "VmRSS") -> int:
        return round(self.status(part, field) * 1024 / 1e6)

    def megabytes_of_each(self, field: str) -> list[int]:
        """Of the processes that were started, and of their children."""
        parents = [process.pid for process in self.processes.values()]
        children = [child for pid in parents for child in _children(pid)]
        return [round(_status(pid, field) * 1024 / 1e6) for pid in parents + children]

    def cpu_seconds(self, part: str) -> float:
        fields = Path(f"/proc/{self.processes[part].pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def count(self, rows: str) -> int:
        return int(self.database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])

    def close(self) -> None:
        for process in self.processes.values():
            children = _children(process.pid) if process.poll() is None else []
            process.kill()
            for child in children:
                os.kill(child, signal.SIGKILL)
            process.wait()
        if self._redis_url:
            with redis.Redis.from_url(self._redis_url) as client:
                for key in client.scan_iter(f"{self._environment['THROUGHLINE_REDIS_PREFIX']}:*"):
                    client.delete(key)


async def until(condition: Callable[[], object], every: float = 0.1) -> None:
    while not condition():
        await asyncio.sleep(every)


async def steadily(per_second: float, count: int, act: Callable[[int], Awaitable[float]]) -> list[float]:
    """On a fixed timetable, so that a slow answer does not put off the next message."""
    start, acts = time.perf_counter(), []
    for number in range(count):
        await asyncio.sleep(start + number / per_second - time.perf_counter())
        acts.append(asyncio.ensure_future(act(number)))
    return await asyncio.gather(*acts)


def spread(seconds: list[float]) -> dict[str, int]:
    ordered = sorted(seconds)
    shares = {"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1}
    return {name: round(1000 * ordered[round(share * (len(ordered) - 1))]) for name, share in shares.items()}


def _status(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1])


def _children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
