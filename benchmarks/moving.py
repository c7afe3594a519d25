"""Exports a tenant and imports it into another install, while a server there answers another tenant.

python -m benchmarks.moving sqlite:// postgres://127.0.0.1/postgres --messages 1000000
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.erasure import Server, seed
from benchmarks.install import install
from benchmarks.scratch import Database, scratch_database
from benchmarks.served import KEY

PASSPHRASE = {"THROUGHLINE_EXPORT_PASSPHRASE": "the benchmark's passphrase"}
ROOT = Path(__file__).parents[1]
MESSAGES = """
SELECT count(*) FROM sessions_app_message
WHERE tenant_id = (SELECT id FROM sessions_app_tenant WHERE slug = 'acme')"""


def command(database: Database, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    program = [sys.executable, "manage.py", *arguments]
    return subprocess.Popen(
        program, cwd=ROOT, env=database.environment | PASSPHRASE, stdout=sys.stderr, **options
    )


def measured(name: str, process: "subprocess.Popen[bytes]", server: Server | None = None) -> dict[str, Any]:
    """The command's own processor time and memory, so without PostgreSQL's."""
    start, waits, peak_kb = time.perf_counter(), [], 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        # Not `ru_maxrss`, which starts from this process's size.
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak_kb = int(found[1])
        waits += [server.say("dm", "bystander")] if server else []
        time.sleep(1 if server else 0.1)
    assert ended[1] == 0, f"The {name} failed."
    figures = {
        f"{name}_s": time.perf_counter() - start,
        f"{name}_processor_s": ended[2].ru_utime + ended[2].ru_stime,
        f"{name}_peak_mb": peak_kb * 1024 / 1e6,
    }
    if waits:
        figures |= {"other_answer_median_s": median(waits), "other_answer_slowest_s": max(waits)}
    return figures


def measure(source: Database, target: Database, messages: int) -> dict[str, Any]:
    seed(source, messages // 2)
    source.execute("DELETE FROM sessions_app_apikey")  # the other tenant has that key
    file = source.folder / "acme.export"
    figures = measured("export", command(source, "export-tenant", "acme", str(file)))
    other = {
        "tenant": {"slug": "other"},
        "agents": [{"backend": "echo"}],
        "api_keys": [{"name": "b", "key": KEY}],
    }
    assert command(target, "migrate", "-v0").wait() == 0
    command(target, "apply", "-", stdin=subprocess.PIPE).communicate(json.dumps(other).encode())
    server = Server(target)
    try:
        figures["other_answer_before_s"] = min(server.say("dm", "bystander") for _ in range(3))
        figures |= measured("import", command(target, "import-tenant", str(file)), server)
    finally:
        server.close()
    arrived = target.execute(MESSAGES).fetchone()[0]
    assert arrived == source.execute(MESSAGES).fetchone()[0]
    return {"messages": arrived, "file_mb": file.stat().st_size / 1e6} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "target"):
        parser.add_argument(name, help="sqlite://, or a PostgreSQL URL whose role may create databases")
    parser.add_argument("--messages", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with scratch_database(arguments.source) as source, scratch_database(arguments.target) as target:
        install(source)
        figures = measure(source, target, arguments.messages)
    print(json.dumps({name: round(one, 2) for name, one in figures.items()}))


if __name__ == "__main__":
    main()
