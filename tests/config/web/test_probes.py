import asyncio
import shutil
import socket
import threading

import httpx2
import pytest
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper

from config.asgi import application
from config.web import probes, readiness
from tests.support.unscoped import Client


def probe(path, **headers):
    return Client().get(path, headers={"Host": "10.1.2.3:8000"} | headers)


def refuse(*args):
    raise OperationalError("no route to db.internal")


@pytest.fixture(autouse=True)
def fresh_readiness(monkeypatch):
    monkeypatch.setattr(probes, "_readiness", readiness.Readiness())
    monkeypatch.setattr(readiness, "DEADLINE_SECONDS", 20)  # a busy machine is not a server that is down


@pytest.fixture
def redis_down(install, settings):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.REDIS_URL = url = f"redis://127.0.0.1:{deaf.getsockname()[1]}"
        settings.CACHES = {
            "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url}
        }
        yield


@pytest.mark.parametrize("path", ["/healthz", "/healthz/", "/readyz", "/readyz/"])
def test_probes_answer_at_any_address_and_over_plain_http(install, settings, path):
    settings.SECURE_SSL_REDIRECT = True
    response = probe(path)
    assert (response.status_code, response.json()["status"]) == (200, "ok")


def test_without_the_database_the_process_is_alive_but_not_ready(scrape, monkeypatch):
    monkeypatch.setattr(CursorWrapper, "_execute", refuse)
    alive, ready = probe("/healthz"), probe("/readyz")
    metrics = probe("/metrics", Authorization="Bearer the-token")
    monkeypatch.undo()

    assert (alive.status_code, ready.status_code, metrics.status_code) == (200, 503, 503)
    assert ready.json()["database"] == "down"
    assert "db.internal" not in ready.text + metrics.text


def test_the_process_is_alive_while_readiness_probes_wait_for_the_database(install, monkeypatch):
    database_answers = threading.Event()
    monkeypatch.setattr(readiness, "record_pulse", lambda name: database_answers.wait(30))

    async def ask():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(application), base_url="http://a"
        ) as http:
            waiting = [asyncio.create_task(http.get("/readyz")) for _ in range(10)]
            alive = await asyncio.create_task(http.get("/healthz"))
            answered_before = sum(one.done() for one in waiting)
            database_answers.set()
            await asyncio.gather(*waiting)
            return alive.status_code, answered_before

    assert asyncio.run(ask()) == (200, 0)


def test_without_redis_it_is_not_ready_unless_that_check_is_excluded(redis_down):
    response = probe("/readyz")
    assert response.status_code == 503
    assert response.json() == {"status": "down", "database": "ok", "redis": "down"}
    assert probe("/readyz?exclude=redis").json() == {"status": "ok", "database": "ok"}


def test_a_frozen_server_is_down_by_the_deadline_and_is_asked_once(install, settings, monkeypatch):
    monkeypatch.setattr(readiness, "DEADLINE_SECONDS", 0.2)
    earlier = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        settings.REDIS_URL = url = f"redis://127.0.0.1:{frozen.getsockname()[1]}"
        settings.CACHES = {
            "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url}
        }

        assert [probe("/readyz?exclude=database").json()["redis"] for _ in range(3)] == ["down"] * 3
        monkeypatch.setattr(readiness, "DEADLINE_SECONDS", 20)
        assert probe("/readyz?exclude=redis&exclude=database").status_code == 200
        assert len([one for one in set(threading.enumerate()) - earlier if one.name == "readiness"]) == 1


def test_a_database_that_takes_no_writes_is_down(install, monkeypatch):
    execute = CursorWrapper._execute
    monkeypatch.setattr(
        CursorWrapper,
        "_execute",
        lambda self, sql, *more: (refuse if "INSERT" in sql else execute)(self, sql, *more),
    )
    assert probe("/readyz").json()["database"] == "down"


def test_a_full_disk_is_down(install, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    response = probe("/readyz")
    assert (response.status_code, response.json()["disk"]) == (503, "down")


@pytest.mark.parametrize(
    ("token", "sent"), [("", ""), ("", "Bearer "), ("right", ""), ("right", "Bearer wrong"), ("right", "é")]
)
def test_metrics_need_the_token_and_are_closed_without_one(settings, token, sent):
    settings.THROUGHLINE_METRICS_TOKEN = token
    response = probe("/metrics", Authorization=sent)
    assert response.status_code == 401
    assert "THROUGHLINE_METRICS_TOKEN" in response.json()["detail"]
