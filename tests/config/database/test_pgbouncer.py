"""The product behind a real PgBouncer in transaction mode, with nothing set but its address."""

import json
import os
import shutil
from contextlib import contextmanager, suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.faults.services import Service
from tests.support.server import new_install

PROGRAM = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
KEY = "the-api-key-of-the-tenant-acme"
TIMEOUT = "SHOW idle_in_transaction_session_timeout"
# As if each transaction got another server connection, so that no reliance on a session passes by luck.
FORGETFUL = {"server_reset_query": "DISCARD ALL", "server_reset_query_always": 1}

REPORT = f"""
import json
from django.contrib.auth.models import Permission
from django.db import connection, transaction
from sessions_app.scoping import all_tenants
from sessions_app.core.statements import Query

def ask(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]

named = Query(lambda name: Permission.objects.filter(codename=name))
with all_tenants():
    found = {{"statements": [named.get("add_user").codename for _ in range(3)], "zone": ask("SHOW TimeZone")}}
found["streamed"] = len(list(Permission.objects.iterator(5))) == Permission.objects.count()
for _ in range(2):
    with transaction.atomic():
        found["timeout"] = ask("{TIMEOUT}")
        found["prepared"] = ask("SELECT count(*) FROM pg_prepared_statements")
        rows = Permission.objects.iterator(5)
        next(rows)
        found["cursors"] = ask("SELECT count(*) FROM pg_cursors")
        rows.close()
print(json.dumps(found))
"""
WORKING = {"statements": ["add_user"] * 3, "zone": "UTC", "streamed": True, "timeout": "10s", "cursors": 1}

pytestmark = [
    pytest.mark.skipif(
        not (PROGRAM and os.environ.get("DATABASE_URL", "").startswith("postgres")),
        reason="needs PgBouncer and PostgreSQL",
    ),
]


class PgBouncer(Service):
    def __init__(self, folder, database_url, settings):
        super().__init__(folder)
        with psycopg.connect(database_url) as direct:
            names = ("host", "port", "dbname", "user", "password")
            target = {name: value for name in names if (value := getattr(direct.info, name))}
        own = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
        }
        if os.geteuid() == 0:  # which PgBouncer refuses to be
            own["user"] = "nobody"
        lines = ["[databases]", "pooled = " + " ".join(f"{name}='{value}'" for name, value in target.items())]
        lines += ["[pgbouncer]", "pool_mode = transaction"]
        lines += [f"{name} = {value}" for name, value in (own | settings).items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        self.command = [PROGRAM, folder / "pgbouncer.ini"]
        self.url = f"postgres://anyone@127.0.0.1:{self.port}/pooled"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True


@contextmanager
def pooled(server, **settings):
    with PgBouncer(server.folder / "pgbouncer", server.environment["DATABASE_URL"], settings) as pooler:
        server.environment["DATABASE_URL"] = pooler.url
        yield pooler


@pytest.fixture
def server(tmp_path, request):
    """Its database has another time zone than ours, so each session has to be told."""
    with new_install(tmp_path, migrated="empty" not in request.node.name) as server:
        url = server.environment["DATABASE_URL"]
        with psycopg.connect(url) as direct:
            direct.execute(f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} SET TimeZone = 'Asia/Tokyo'")
        yield server


def report_of(server):
    result = server.manage("shell", "--verbosity", "0", "--command", REPORT)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_an_empty_database_is_set_up_and_serves_a_conversation_and_an_export(server):
    with pooled(server, **FORGETFUL), FakeTelegram() as telegram, FakeOpenAI() as model:
        server.start()
        agent = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
        channel = {"platform": "telegram", "api_base": telegram.url, "credentials": telegram.credentials}
        server.apply(
            {
                "tenant": {"slug": "acme"},
                "api_keys": [{"name": "tests", "key": KEY}],
                "agents": [{"slug": "main", "scheduling": False, **agent}],
                "channels": [{"access": "open", **channel}],
            }
        )
        for count, text in enumerate(["one", "two", "/new"], start=1):
            server.post_update(telegram, text)
            wait_for(lambda count=count: len(telegram.sent) == count, timeout=40)
        assert telegram.texts()[:2] == ["re: one", "re: two"]
        assert "Session reset" in telegram.texts()[2]

        def get(path):
            return server.request("GET", f"/api/v1{path}", headers={"Authorization": f"Bearer {KEY}"}).json()

        [user] = get("/channel-users")["data"]
        export = get(f"/contacts/{user['contact_id']}/export")
        assert [one["text"] for one in export["inbound_messages"]] == ["one", "two", "/new"]
        assert server.stop() == 0
        assert "Traceback" not in server.output, server.output


def test_a_silent_transaction_is_still_timed_and_nothing_needs_a_session(server):
    with pooled(server, **FORGETFUL):
        assert report_of(server) == WORKING | {"prepared": 0}


def test_nothing_is_left_behind_for_the_poolers_next_client(server):
    with psycopg.connect(server.environment["DATABASE_URL"]) as direct:
        usual = direct.execute(TIMEOUT).fetchone()
    with pooled(server, default_pool_size=1) as pooler, psycopg.connect(pooler.url) as neighbour:
        report_of(server)
        assert neighbour.execute(TIMEOUT).fetchone() == usual
        assert neighbour.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


def test_a_direct_connection_keeps_its_plans(server):
    assert report_of(server) == WORKING | {"prepared": 1}
