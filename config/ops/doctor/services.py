"""Checking the database, the broker, beat and the workers."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import psycopg
import redis
from django.conf import settings
from django.core.management import CommandError
from django.db import Error, connection

from config.database.schema import database_cause, require_migrated, try_connecting
from config.home import PRIVATE_HOSTS_FILE
from config.ops.data.embedded import configured_file
from config.ops.data.in_use import changed_since_served, is_served
from config.ops.doctor.findings import Finding, Verdict
from config.ops.terminal import command_line
from sessions_app.core.text import safe_cause
from sessions_app.models.pulse import BEAT, missing_pulses

_REDIS_SECONDS = 3


def check_database() -> Finding:
    file = configured_file()
    if file and not file.exists():  # connecting would make it
        remedy = f"Run `{command_line('init')}` or `{command_line('serve')}`, or set THROUGHLINE_HOME."
        return Finding(Verdict.FAILED, "database", f"There is none at {file}.", remedy)
    name = f"SQLite at {file}" if file else f"PostgreSQL database {connection.settings_dict['NAME']}"
    try:
        try_connecting()
        if not connection.introspection.table_names():
            remedy = f"Run `{command_line('init')}` or `{command_line('serve')}`, or check DATABASE_URL."
            return Finding(Verdict.FAILED, "database", f"{name} is empty.", remedy)
        require_migrated()
    except (Error, psycopg.Error) as error:
        remedy = (
            f"Check the file's owner and the free space. If it is damaged, use `{command_line('restore')}`."
            if file
            else "Start PostgreSQL, and check the host, port, user, password and name in DATABASE_URL."
        )
        return Finding(Verdict.FAILED, "database", f"Cannot use {name}: {database_cause(error)}", remedy)
    except CommandError:
        remedy = f"Back it up, then run `{command_line('migrate')}`."
        return Finding(Verdict.FAILED, "database", f"{name} lacks migrations of this version.", remedy)
    return Finding(Verdict.OK, "database", f"{name} is up to date.")


def check_broker() -> Finding:
    if not settings.REDIS_URL:
        return Finding(Verdict.OK, "broker", "Without REDIS_URL it is inside `serve`.")
    remedy = "Start Redis, and check the host, port and password in REDIS_URL."
    try:
        password = urlsplit(settings.REDIS_URL).password or ""
        client = redis.Redis.from_url(
            settings.REDIS_URL, socket_connect_timeout=_REDIS_SECONDS, socket_timeout=_REDIS_SECONDS
        )
    except ValueError:  # whose text may quote the password
        remedy = "Write it as redis://:password@host:6379/0, with the password percent-encoded."
        return Finding(Verdict.FAILED, "broker", "REDIS_URL cannot be read.", remedy)
    try:
        with client:
            client.ping()
    except redis.RedisError as error:
        cause = safe_cause(str(error), [password, unquote(password)])
        return Finding(Verdict.FAILED, "broker", f"Cannot use Redis: {cause}", remedy)
    return Finding(Verdict.OK, "broker", "Redis answers.")


def check_processes() -> Iterator[Finding]:
    """Beat, and then the workers."""
    # Check an embedded install's lock first: a pulse still looks fresh for a minute after its process ends.
    if (file := configured_file()) and not is_served(file):
        for part in (BEAT, "worker"):
            yield Finding(Verdict.FAILED, part, "`serve` is not running.", how_to_start(part))
        return
    silent = missing_pulses()
    if BEAT in silent:
        detail = "It has been silent for a minute, so resets, jobs and retries wait."
        yield Finding(Verdict.FAILED, BEAT, detail, how_to_start(BEAT))
        detail = "No sign of life, which only beat asks for."
        yield Finding(Verdict.FAILED, "worker", detail, f"Mend beat first. {how_to_start('worker')}")
        return
    yield Finding(Verdict.OK, BEAT, "It was alive within the last minute.")
    if silent:
        detail = f"None has taken work from these queues for a minute: {', '.join(silent)}."
        yield Finding(Verdict.FAILED, "worker", detail, how_to_start("worker"))
    elif file and changed_since_served(file, hosts := settings.THROUGHLINE_HOME / PRIVATE_HOSTS_FILE):
        # The server still has the old list, so it may refuse a call that succeeds from this process.
        detail = f"It started before the last change to {hosts}."
        yield Finding(Verdict.WARNING, "worker", detail, how_to_start("worker"))
    else:
        yield Finding(Verdict.OK, "worker", "Every queue was served within the last minute.")


def how_to_start(part: str) -> str:
    in_cluster = f", or in a cluster `{command_line(part)}`" if settings.REDIS_URL else ""
    return f"Start or restart `{command_line('serve')}`{in_cluster}."
