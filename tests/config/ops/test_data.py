"""Backup, restore, the move to PostgreSQL and key rotation, by real processes."""

import io
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import httpx2
import psycopg
import pytest

from sessions_app.core.encryption import decrypt, encrypt
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.support.server import ROOT, Server, new_install

KEY = "the-api-key-of-the-tenant-acme"
DATABASE = "throughline.sqlite3"
ON_POSTGRES = os.environ.get("DATABASE_URL", "").startswith("postgres")

# Starting takes longer than refusing, so one process runs several commands.
SEVERAL = """
import json, sys, django
from django.core.management import CommandError, call_command
django.setup()
for arguments in json.loads(sys.argv[1]):
    try:
        call_command(*arguments, stdout=sys.stderr)
        print("done")
    except CommandError as error:
        print(*str(error).split())
"""


def expect(install, *cases):
    """Each case is a command's arguments, and then a pattern for its refusal, or "done"."""
    result = subprocess.run(
        [sys.executable, "-c", SEVERAL, json.dumps([case[:-1] for case in cases], default=str)],
        cwd=ROOT,
        env=install.environment | {"DJANGO_SETTINGS_MODULE": "config.settings"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    for case, outcome in zip(cases, result.stdout.splitlines(), strict=True):
        assert re.search(case[-1], outcome), (case, outcome)


def home_of(install):
    return Path(install.environment["THROUGHLINE_HOME"])


def with_variables(install, **variables):
    return Server(install.folder, install.environment | variables)


def call(install, path, **body):
    method, headers = "POST" if body else "GET", {"Authorization": f"Bearer {KEY}"}
    response = install.request(method, f"/api/v1{path}", json=body or None, headers=headers)
    assert response.is_success, response.text
    return response.json()


@pytest.fixture
def telegram():
    with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def tenant_file(telegram, tmp_path):
    token = {"bot_token": telegram.credentials["bot_token"]}
    channel = {"platform": "telegram", "mode": "connect", "api_base": telegram.url, "credentials": token}
    document = {
        "tenant": {"slug": "acme"},
        "api_keys": [{"name": "tests", "key": KEY}],
        "agents": [{"backend": "echo", "scheduling": False}],
        "channels": [channel | {"admins": [100]}],
    }
    (path := tmp_path / "acme.json").write_text(json.dumps(document))
    return path


def chat(telegram, text):
    telegram.push(telegram.message(text))
    wait_for(lambda: f"Echo (no model): {text}" in telegram.texts() and not telegram.unacknowledged)


def archive_of(path, name, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../elsewhere" * (kind != tarfile.REGTYPE)
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    return path


@pytest.mark.skipif(ON_POSTGRES, reason="for embedded installs")
def test_a_running_install_is_backed_up_restored_and_given_a_new_key(tmp_path, telegram, tenant_file):
    backup, cut = tmp_path / "backup.tar.gz", tmp_path / "cut.tar.gz"
    with new_install(tmp_path) as old, new_install(tmp_path / "new", migrated=False) as new:
        expect(old, ("apply", tenant_file, "done"))
        (home_of(old) / "media/a").mkdir(parents=True)
        (home_of(old) / "media/a/photo").write_bytes(b"pixels")
        (home_of(old) / "private_hosts").write_bytes(
            b"\xef\xbb\xbf# ours\r\nlocalhost:11434  # the model\r\n"
        )
        old.start()
        chat(telegram, "one")
        assert old.manage("backup", backup).returncode == 0
        expect(
            with_variables(old, SECRET_KEY="another"),
            ("rotate_secrets", "running `serve` lacks this SECRET_KEY"),
            ("restore", backup, "in use by a running `serve`"),
            ("backup", backup, "exists already"),
            ("move_to_postgres", "Set DATABASE_URL"),
        )
        old.stop(signal.SIGKILL)
        assert backup.stat().st_mode & 0o777 == 0o600

        cut.write_bytes(backup.read_bytes()[:-4])
        expect(
            new,
            ("restore", archive_of(tmp_path / "1", "media/../../escaped"), "unsafe"),
            ("restore", archive_of(tmp_path / "2", str(tmp_path / "escaped")), "unsafe"),
            ("restore", archive_of(tmp_path / "3", "media/link", tarfile.SYMTYPE), "unsafe"),
            ("restore", archive_of(tmp_path / "4", DATABASE, tarfile.LNKTYPE), "unsafe"),
            ("restore", archive_of(tmp_path / "5", DATABASE), "not a Throughline database"),
            ("restore", cut, "damaged"),
            ("restore", tmp_path / "missing", "No such file"),
            ("restore", backup, "done"),
            ("restore", backup, "already holds data"),
        )
        assert not list(tmp_path.rglob("escaped"))
        assert (home_of(new) / "media/a/photo").read_bytes() == b"pixels"
        assert (home_of(new) / "private_hosts").read_text() == "localhost:11434\n"
        assert [path.name for path in home_of(new).glob("*secret_key*")] == ["secret_key"]

        old_key = (home_of(new) / "secret_key").rename(tmp_path / "old_key").read_text()
        rotation = with_variables(new, SECRET_KEY_FALLBACKS=old_key).manage("rotate_secrets")
        assert "encrypted_cursor: 1 encrypted again" in rotation.stdout, rotation.stderr

        with closing(sqlite3.connect(home_of(new) / DATABASE)) as database:
            assert database.execute("SELECT count(*) FROM sessions_app_message").fetchone() == (2,)
            (token,) = database.execute(
                "SELECT max(encrypted_credentials) FROM channels_app_channel"
            ).fetchone()
        assert telegram.credentials["bot_token"] in decrypt(
            token, [(home_of(new) / "secret_key").read_text()]
        )


def altered(source, path, statement, *parameters):
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(path)) as copy:
        original.backup(copy)
        copy.execute(statement, parameters)
        copy.commit()
    return "move_to_postgres", "--from", path


@pytest.mark.skipif(not ON_POSTGRES, reason="needs PostgreSQL")
def test_an_install_moves_to_postgres_and_carries_on(tmp_path, telegram, tenant_file, request):
    with (
        new_install(tmp_path) as moved,
        httpx2.Client(trust_env=False, timeout=30) as browser,
    ):
        # One migration to make shows as much as all of them, which take seconds.
        with psycopg.connect(moved.environment["DATABASE_URL"]) as target:
            target.execute("DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
        embedded, source = with_variables(moved, DATABASE_URL="", REDIS_URL=""), home_of(moved) / DATABASE
        embedded.start()
        request.addfinalizer(embedded.process.kill)
        embedded.apply(json.loads(tenant_file.read_text()))
        browser.get(login := f"{embedded.url}/admin/login/")
        form = {"username": "admin", "password": re.search(r"Password +(\S+)", embedded.output)[1]}
        browser.post(login, data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        chat(telegram, "marmalade 你好")
        before = call(embedded, "/sessions")["data"]
        call(embedded, "/jobs", schedule="every 10m", text="Tea time", session_id=before[0]["id"])
        expect(
            moved,
            ("move_to_postgres", "in use by a running `serve`"),
            ("backup", tmp_path / "backup", "pg_dump"),
            ("restore", tmp_path / "backup", "pg_restore"),
        )
        embedded.stop(signal.SIGKILL)
        # Ids that the target would not give by itself, and a row that depends on them.
        with closing(sqlite3.connect(source)) as database:
            database.executescript("""
                UPDATE django_content_type SET id = id + 500;
                UPDATE auth_permission SET content_type_id = content_type_id + 500;
                UPDATE sqlite_sequence SET seq = 9000 WHERE name = 'sessions_app_event';
                INSERT INTO django_admin_log (action_time, object_repr, action_flag, change_message, user_id,
                    content_type_id) SELECT '2025-01-02 03:04:05.678901', '', 1, '', 1, id
                    FROM django_content_type WHERE model = 'agent';""")
        stored = source.read_bytes()

        def broken(name, *change):
            return altered(source, tmp_path / name, *change)

        foreign = ("UPDATE channels_app_channel SET encrypted_credentials = ?", encrypt("{}"))
        expect(
            moved,
            ("move_to_postgres", "--from", tmp_path / "missing", "There is no database"),
            ("move_to_postgres", "--from", tenant_file, "not a database"),
            (*broken("1", "DELETE FROM django_migrations WHERE app = 'cron_app'"), "behind on migrations"),
            (*broken("2", *foreign), "cannot read the secrets"),
            (*broken("3", "UPDATE auth_user SET email = ?", "x" * 300), "auth_user, row 1, column email"),
            (*broken("4", "DELETE FROM sessions_app_contact"), "refers to a missing one"),
            ("move_to_postgres", "done"),  # so the failures left nothing behind
            ("move_to_postgres", "already holds data"),
        )
        assert source.read_bytes() == stored

        moved.start(seconds_ahead=660)
        assert call(moved, "/sessions?q=marmalade")["data"][0]["created_at"] == before[0]["created_at"]
        chat(telegram, "again")
        wait_for(lambda: any("Tea time" in text for text in telegram.texts()))
        assert [session["id"] for session in call(moved, "/sessions?q=again")["data"]] == [before[0]["id"]]
        assert browser.get(f"{moved.url}/admin/").status_code == 200
        with psycopg.connect(moved.environment["DATABASE_URL"]) as target:
            assert target.execute("""
                SELECT model, (action_time AT TIME ZONE 'UTC')::text,
                    (SELECT max(id) > 9000 FROM sessions_app_event)
                FROM django_admin_log JOIN django_content_type kind ON kind.id = content_type_id
            """).fetchall() == [("agent", "2025-01-02 03:04:05.678901", True)]
