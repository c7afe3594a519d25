"""`manage.py cluster` as real processes."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import psycopg
import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection

from tests.fakes.model import Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.support.server import ROOT, new_install

KEY = "the-api-key-of-the-tenant-acme"


needs_shared_services = pytest.mark.skipif(
    connection.vendor != "postgresql" or not settings.REDIS_URL, reason="needs PostgreSQL and Redis"
)


@pytest.mark.parametrize("command", ["cluster", "web", "worker", "beat"])
def test_a_part_refuses_to_run_without_shared_services(command, settings):
    settings.REDIS_URL = ""
    with pytest.raises(CommandError, match="Without them, use `serve`"):
        call_command(command)


@contextmanager
def cluster(server, *counts):
    command = [sys.executable, "manage.py", "cluster", "--port", "0", *counts]
    with (server.folder / "serve.log").open("w") as log:
        server.process = subprocess.Popen(
            command, cwd=ROOT, env=server.environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        server.url = wait_for(lambda: re.search(r"serving on (http://\S+)\.", server.output), timeout=60)[1]
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.process.pid, signal.SIGKILL)
        print(server.output)


def refuses_connections(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@needs_shared_services
def test_a_cluster_replaces_a_dead_child_and_drains_on_sigterm(tmp_path):
    with new_install(tmp_path) as server, FakeOpenAI() as model:
        server.environment |= {"THROUGHLINE_LOG_FORMAT": "json", "THROUGHLINE_DRAIN_SECONDS": "3"}
        agent = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
        server.apply({"tenant": {"slug": "acme"}, "api_keys": [{"name": "t", "key": KEY}], "agents": [agent]})
        in_time = threading.Event()
        model.script(Reply("in time", hold=in_time), Reply("too late", hold=threading.Event()))

        def start_turn(chat):
            calls, body = len(model.calls), {"chat_id": chat, "text": "hi"}
            server.request("POST", "/api/v1/messages", json=body, headers={"Authorization": f"Bearer {KEY}"})
            wait_for(lambda: len(model.calls) > calls, timeout=60)

        with cluster(server, "--web", "1", "--worker", "1", "--connect", "0"):
            first = wait_for(lambda: re.search(r"Started the worker process (\d+)", server.output))[1]
            os.kill(int(first), signal.SIGKILL)
            start_turn("quick")
            start_turn("slow")

            server.process.terminate()
            wait_for(lambda: refuses_connections(server.url))
            in_time.set()
            assert server.process.wait(30) == 0

        with psycopg.connect(server.environment["DATABASE_URL"]) as database:
            turns = database.execute(
                "SELECT status, lease, due_at <= now() FROM sessions_app_turn ORDER BY id"
            )
            assert turns.fetchall() == [("completed", "", None), ("running", "", True)]
        lines = [json.loads(line) for line in server.output.partition("Ctrl-C stops it.\n")[2].splitlines()]
        assert [line["message"] for line in lines if line["level"] != "INFO"] == [
            f"The worker process {first} ended with -9."
        ]


@needs_shared_services
def test_one_worker_command_runs_several_processes_and_takes_them_with_it(tmp_path):
    command = [sys.executable, "manage.py", "worker", "--processes", "2", "--queues", "turns"]
    with new_install(tmp_path) as server, (tmp_path / "serve.log").open("w") as log:
        server.process = subprocess.Popen(command, cwd=ROOT, env=server.environment, stdout=log, stderr=log)
        wait_for(lambda: server.output.count("Starting the worker.") == 2, timeout=60)
        children = re.findall(r"Started the worker process (\d+)", server.output)

        assert (server.stop(signal.SIGTERM), len(set(children))) == (0, 2)
        for child in children:
            with pytest.raises(ProcessLookupError):
                os.kill(int(child), 0)


@needs_shared_services
def test_beat_outlasts_a_redis_that_is_down_when_it_starts(tmp_path):
    with new_install(tmp_path) as server, (tmp_path / "serve.log").open("w") as log, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        environment = server.environment | {"REDIS_URL": f"redis://127.0.0.1:{down.getsockname()[1]}/0"}
        command = [sys.executable, "manage.py", "beat"]
        server.process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log)
        wait_for(lambda: "Trying again" in server.output or server.process.poll() is not None, timeout=60)

        assert server.process.poll() is None, server.output
        server.process.kill()


def test_a_worker_needs_at_least_one_process():
    with pytest.raises(CommandError, match="at least 1"):
        call_command("worker", "--processes", "0")
