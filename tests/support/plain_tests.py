"""Lets CI's second pass leave out the tests to which PostgreSQL, Redis and the extras make no difference.

A test is plain if it ran without a skip, and used no database, cache, broker or child process that could find
them. That is observed, not declared, so a new test needs no mark.

The tests of one vendor's protocol count as plain too, once they have passed. What they store, the contract
suites store in the second pass for every platform, and the tests of turns for every kind of answer.
"""

import sys
from pathlib import Path

import pytest
from django.core.cache import CacheHandler
from kombu import Connection
from pytest_django import DjangoDbBlocker

_PLATFORMS = ("dingtalk", "discord", "feishu", "slack", "telegram", "tencent")
_PROVIDERS = ("anthropic", "openai", "refusals", "responses")
_ONE_VENDORS = (
    *(f"tests/channels_app/platforms/{name}/" for name in _PLATFORMS),
    *(f"tests/sessions_app/backends/test_{name}" for name in _PROVIDERS),
)
_LEAD_TO_SERVICES = {"THROUGHLINE_HOME", "DATABASE_URL", "REDIS_URL"}


def pytest_addoption(parser):
    parser.addoption("--note-plain", type=Path, metavar="FILE", help="Add the plain tests' ids to FILE.")
    parser.addoption("--skip-plain", type=Path, metavar="FILE", help="Leave out the tests that FILE lists.")


def pytest_configure(config):
    if path := config.getoption("--note-plain"):
        config.pluginmanager.register(Noting(path))


def pytest_collection_modifyitems(config, items):
    if path := config.getoption("--skip-plain"):
        plain = set(path.read_text(encoding="utf-8").split("\n"))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in plain])
        items[:] = [item for item in items if item.nodeid not in plain]


class Noting:
    def __init__(self, path):
        self._path, self._is_plain, self._has_passed = path, False, False
        self._service_fixtures = set()
        self._watch(DjangoDbBlocker, "unblock")  # without which no test reaches the database
        self._watch(CacheHandler, "__getitem__")
        self._watch(Connection, "_ensure_connection")
        self._watch(Connection, "channel")
        sys.addaudithook(self._watch_children)

    def _watch(self, owner, name):
        real = getattr(owner, name)

        def watched(*args, **kwargs):
            self._is_plain = False
            return real(*args, **kwargs)

        setattr(owner, name, watched)

    def _watch_children(self, event, args):
        if event == "subprocess.Popen" and (args[3] is None or _LEAD_TO_SERVICES & set(args[3])):
            self._is_plain = False

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        """What a fixture uses counts for every test that shares it, not only for the first."""
        before, self._is_plain = self._is_plain, True
        try:
            return (yield)
        finally:
            if not self._is_plain and fixturedef.scope != "function":
                self._service_fixtures.add(fixturedef.argname)
            self._is_plain &= before

    def pytest_runtest_logreport(self, report):
        self._has_passed &= report.passed

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._is_plain = self._has_passed = True
        result = yield
        is_plain = self._is_plain and not self._service_fixtures & set(item.fixturenames)
        if self._has_passed and (is_plain or item.nodeid.startswith(_ONE_VENDORS)):
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"{item.nodeid}\n")
        return result
