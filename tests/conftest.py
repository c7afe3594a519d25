import gc
import ipaddress
import math
import os
import socket

import pytest
from django.core.cache.backends.locmem import LocMemCache
from hypothesis import HealthCheck, settings

from tests.support.server import forget_redis_keys, share_template

pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.live",
    "tests.support.memory",
    "tests.support.outage",
    "tests.support.plain_tests",
]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # as in a serving process


def pytest_configure():
    share_template()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest test goes first. At the end, the other workers would stand idle while it ran."""
    result = yield
    items.sort(key=lambda item: not item.nodeid.startswith("tests/upgrade/"))
    return result


def pytest_collection_finish():
    """Each walk over all that was imported would take long enough to upset a test's time limits."""
    gc.freeze()


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    """What the process remembers of earlier tests, whose fakes may even have had the same ports."""
    for name, at_start in {
        "sessions_app.api.common.rate_limits._cache_failed_at": -math.inf,
        "sessions_app.core.log_context._warned_at": {},
        "sessions_app.core.waking._broker_failed_at": None,
        "sessions_app.outbound.effort._paid_off_at": {},
        "sessions_app.outbound.failing_hosts._streaks": {},
    }.items():
        monkeypatch.setattr(name, at_start)
    # Not `cache.clear()`, which would empty a Redis that others use.
    LocMemCache("", {}).clear()
    forget_redis_keys(f"{os.environ['THROUGHLINE_REDIS_PREFIX']}:1")  # the cache's keys, of version 1


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Fail any look-up or connection that would leave this machine."""
    real_getaddrinfo, real_connect = socket.getaddrinfo, socket.socket.connect

    def require_loopback(host):
        try:
            local = host == "localhost" or ipaddress.ip_address(host).is_loopback
        except ValueError:
            local = False
        if not local:
            pytest.fail(f"the test tried to reach {host!r}")

    def getaddrinfo(host, *args, **kwargs):
        require_loopback(host)
        return real_getaddrinfo(host, *args, **kwargs)

    def connect(sock, address):
        if isinstance(address, tuple):
            require_loopback(address[0])
        return real_connect(sock, address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", connect)
