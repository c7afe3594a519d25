"""`manage.py serve` as a real process, with a home and a database of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psycopg
import redis

from tests.fakes.server import wait_for

ROOT = Path(__file__).parents[2]

# Runs manage.py with the wall clock moved ahead by the first argument, in seconds.
TIME_TRAVELLER = """
import runpy, sys, time, time_machine
time_machine.travel(time.time() + float(sys.argv.pop(1))).start()
runpy.run_path("manage.py", run_name="__main__")
"""


class Server:
    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.process = None
        self._log = folder / "serve.log"

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")

    def manage(self, *arguments, **options):
        return subprocess.run(
            [sys.executable, "manage.py", *arguments],
            cwd=ROOT,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=60,
            **options,
        )

    def apply(self, document):
        result = self.manage("apply", "-", input=json.dumps(document))
        assert result.returncode == 0, result.stderr

    def start(self, *, seconds_ahead=0):
        entry = ["-c", TIME_TRAVELLER, str(seconds_ahead)] if seconds_ahead else ["manage.py"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, *entry, "serve", "--port", "0"],
                cwd=ROOT,
                env=self.environment,
                stdout=log,
                stderr=log,
            )

        def address():
            assert self.process.poll() is None, self.output
            return re.search(r"serving on (http://\S+)\.", self.output)

        self.url = wait_for(address, timeout=60)[1]
        assert self.request("GET", "/healthz").status_code == 200

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(30)

    def request(self, method, path, **options):
        return httpx2.request(method, self.url + path, timeout=30, trust_env=False, **options)

    def post_update(self, fake, text, **details):
        body, headers = fake.signed(fake.message(text, **details))
        response = self.request("POST", f"/hooks/acme/{fake.platform}", content=body, headers=headers)
        assert response.status_code == 200, response.text


@contextmanager
def new_install(folder):
    """On the kinds of database and broker that the tests themselves use."""
    name = f"test_serve_{uuid.uuid4().hex[:12]}"
    environment = os.environ | {"THROUGHLINE_HOME": str(folder / "home"), "THROUGHLINE_REDIS_PREFIX": name}
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    database_url = environment.pop("DATABASE_URL", "")
    if is_postgres := database_url.startswith("postgres"):
        _administer(database_url, f"CREATE DATABASE {name}")
        parts = urlsplit(database_url)
        environment["DATABASE_URL"] = f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}"
    server = Server(folder, environment)
    try:
        yield server
    finally:
        if server.process and server.process.poll() is None:
            server.stop(signal.SIGKILL)
        if is_postgres:
            _administer(database_url, f"DROP DATABASE {name} WITH (FORCE)")
        forget_redis_keys(name)


def forget_redis_keys(prefix):
    if url := os.environ.get("REDIS_URL"):
        with redis.Redis.from_url(url) as client:
            for key in client.scan_iter(f"{prefix}:*"):
                client.delete(key)


def _administer(database_url, statement):
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(statement)
