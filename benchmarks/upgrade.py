"""Times `migrate`, by migration, on a large database of the first release."""

import argparse
import json
import os
import re
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import IO

from benchmarks.released_rows import TENANT_FILE, fill
from benchmarks.scratch import Database, scratch_database

RELEASE = "cbf0717"
ROOT = Path(__file__).parents[1]


def make_release(database: Database, messages: int) -> None:
    """The release's own code makes the tables, the tenant and, once the rows are there, the search index."""
    code = database.folder / "release"
    code.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)

    def manage(*arguments: str, given: str = "") -> None:
        command, environment = [sys.executable, "manage.py", *arguments], database.environment
        subprocess.run(command, cwd=code, env=environment, input=given, text=True, stdout=PIPE, check=True)

    manage("migrate")
    manage("apply", "-", given=json.dumps(TENANT_FILE))
    for table in ("sessions_app_session", "sessions_app_message"):
        database.execute(
            f"ALTER TABLE {table} DROP COLUMN search_terms"
            if database.is_postgres
            else f"DROP TRIGGER {table}_search_insert"
        )
    fill(database, messages)
    manage("migrate")
    database.settle()


class Meter:
    """What `migrate` and PostgreSQL have used. It needs Linux, and PostgreSQL on the same machine."""

    def __init__(self, database: Database, pid: int) -> None:
        self.database, self.pid = database, pid
        self.ticks: dict[int, int] = {}  # by process
        self.peak_mib: dict[str, float] = {}

    def read(self) -> float:
        """Returns the processor's seconds so far."""
        query = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
        servers = [pid for (pid,) in self.database.execute(query)] if self.database.is_postgres else []
        for pid in (self.pid, *servers):
            with suppress(OSError):  # it has ended
                stat, status = (Path(f"/proc/{pid}/{name}").read_text() for name in ("stat", "status"))
                self.ticks[pid] = sum(map(int, stat.rpartition(")")[2].split()[11:13]))
                if peak := re.search(r"VmHWM:\s+(\d+)", status):
                    whose = "migrate" if pid == self.pid else "a PostgreSQL process, with shared buffers"
                    self._note(f"memory of {whose}", int(peak[1]) / 1024)
        self._note("size of the database", size_in_mib(self.database))
        return sum(self.ticks.values()) / os.sysconf("SC_CLK_TCK")

    def _note(self, name: str, mib: float) -> None:
        self.peak_mib[name] = max(self.peak_mib.get(name, 0), mib)


def size_in_mib(database: Database) -> float:
    if database.is_postgres:
        return float(database.execute("SELECT pg_database_size(current_database())").fetchone()[0] / 2**20)
    return sum(file.stat().st_size for file in database.folder.glob("state.db*")) / 2**20


def steps(output: IO[bytes], meter: Meter) -> Iterator[str]:
    """The name of each step, as it ends. It reads the meter while it waits."""
    line = b""
    while True:
        while not select.select([output], [], [], 0.5)[0]:
            meter.read()
        if not (character := output.read(1)):
            break
        line += character
        if line == b"Running migrations":
            yield "(starting)"
        elif character == b"\n":
            yield from re.findall(r"Applying (\S+)\.\.\. OK", line.decode())
            line = b""
    yield "(search index, and ending)"


def measure(database: Database) -> None:
    print(f"{'':<50}{'wall s':>8}{'processor s':>13}")
    began = last_at = time.monotonic()
    command = [sys.executable, "-u", "manage.py", "migrate"]
    with subprocess.Popen(command, 0, cwd=ROOT, env=database.environment, stdout=PIPE) as process:
        assert process.stdout
        meter, used = Meter(database, process.pid), 0.0
        for name in steps(process.stdout, meter):
            now, now_used = time.monotonic(), meter.read()
            print(f"{name:<50}{now - last_at:>8.1f}{now_used - used:>13.1f}", flush=True)
            last_at, used = now, now_used
    if process.returncode:
        sys.exit("migrate failed.")
    print(f"{'All':<50}{time.monotonic() - began:>8.1f}{used:>13.1f}")
    for name, mib in meter.peak_mib.items():
        print(f"Peak {name}: {mib:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "urls", nargs="+", help="sqlite://, or a PostgreSQL URL whose role may create databases"
    )
    parser.add_argument("--messages", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for url in arguments.urls:
        with scratch_database(url) as database:
            make_release(database, arguments.messages)
            [(count,)] = database.execute("SELECT count(*) FROM sessions_app_message").fetchall()
            kind = "PostgreSQL" if database.is_postgres else "SQLite"
            print(f"{kind}, {count:,} messages in {size_in_mib(database):,.0f} MiB", flush=True)
            measure(database)


if __name__ == "__main__":
    main()
