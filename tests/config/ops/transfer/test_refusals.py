"""Each refusal names its cause, and leaves the install as it was."""

import base64
import errno
import io
import unicodedata
from pathlib import Path

import pytest
from django.core.files.storage import FileSystemStorage

from channels_app.models import Channel
from config.ops.transfer import importing, passphrase, sealed_file
from config.ops.transfer.unfinished import UnfinishedTenant
from sessions_app import tasks
from sessions_app.models import Agent, ApiKey, Attachment, Chat, Event, OperatorKey, Tenant, Turn
from tests.config.ops.transfer.installs import PASSPHRASE, records_of
from tests.support.callers import Api
from tests.support.factories import AgentFactory, ChannelFactory, TenantFactory, make_api_key
from tests.support.files import picture
from tests.support.unscoped import unscoped

# As the first version of `export-tenant` sealed it. Every later one must open it.
FORMAT_1 = """
VGhyb3VnaGxpbmUgdGVuYW50CgABjjTvapP9t2a4o+qkoCep+bULsOjggtKvg32K+ETgRTJYy1NDAAAAKB8HZxnW7+kXH7Dpyoyp
Ml6DZBkyonanbUyT5WYGnn+XK6tXBhfT8hQAAAAWPbJ++KVnfebFZVdU1lqm2Y3sz1K90wAAABGPxs0lDIV6zGfts5aeWHq7BQ==
"""


@pytest.fixture
def acme(installs, telegram, api, workers):
    telegram.deliver(telegram.fake.media_message("image", picture()))
    workers.run()
    telegram.receive("queued")


@pytest.fixture
def file(acme, installs, workers):
    """Acme's export, in an install that has another tenant."""
    file = installs.export()
    installs.switch()
    Api(make_api_key(AgentFactory(tenant__slug="neighbour").tenant), workers).say("hello")
    return file


@pytest.fixture
def refused(installs):
    def run(*arguments):
        before, refusal = installs.everything(), installs.refusal("import_tenant", *arguments)
        assert installs.everything() == before
        return refusal

    return run


def test_the_first_format_opens(tmp_path):
    (file := tmp_path / "file").write_bytes(base64.b64decode(FORMAT_1))
    assert records_of(file) == [{"slug": "acme"}, b"bytes"]


def test_a_damaged_cut_or_foreign_file(installs, file, refused, monkeypatch):
    whole, other = file.read_bytes(), installs.new_file()
    assert b"acme" not in whole

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]

    for content, cause in [
        (b"", "was not made by `export-tenant`"),
        (b"SQLite format 3\0" * 9, "was not made by `export-tenant`"),
        *((whole[:size], "it is cut short") for size in (30, len(whole) // 2, len(whole) - 21)),
        (flipped(25), "its header has changed"),
        *((flipped(at), "has changed") for at in (70, len(whole) - 1)),
        (whole + b"\n", "something was added at its end"),
    ]:
        other.write_bytes(content)
        assert cause in refused(other)
    assert "No such file" in refused(installs.new_file())
    with monkeypatch.context() as patch:
        patch.setattr(sealed_file, "FORMAT", 2)
        newer = installs.sealed([])
    assert "has format 2, and this version reads up to 1" in refused(newer)
    newer = installs.rewritten(
        file, lambda manifest, *_: manifest["migrations"].append(["cron_app", "0099_x"])
    )
    assert "cron_app.0099_x. Upgrade this install first" in refused(newer)


def test_the_passphrase(installs, file, refused, monkeypatch):
    monkeypatch.setenv(passphrase.VARIABLE, "short")
    assert "The passphrase is not the one" in refused(file)
    assert "at least 12 characters" in installs.refusal("export_tenant", "neighbour", installs.new_file())
    monkeypatch.delenv(passphrase.VARIABLE)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "Set THROUGHLINE_EXPORT_PASSPHRASE" in refused(file)

    typed = [PASSPHRASE, "another passphrase", unicodedata.normalize("NFD", PASSPHRASE) + "\r"]
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr(passphrase, "getpass", lambda question: typed.pop(0))
    assert "differ" in installs.refusal("export_tenant", "neighbour", installs.new_file())
    assert "Imported acme" in installs.run("import_tenant", file)


def test_a_slug_bot_key_or_tenant_that_is_here_already(installs, file, refused, telegram, api):
    namesake = TenantFactory(slug="acme")
    assert "The slug acme is in use here" in refused(file)
    assert "cannot be a slug" in refused(file, "--slug", "a/b")
    namesake.delete()

    bot = {"platform": "telegram", "api_base": telegram.fake.url, "credentials": telegram.fake.credentials}
    rival = ChannelFactory(agent=Agent.objects.get(), **bot)
    assert "in use here, by the channel telegram of the tenant neighbour" in refused(file)
    rival.delete()

    [keys] = [one for one in records_of(file)[1:-3] if one["table"] == ApiKey._meta.db_table]
    taken = OperatorKey.objects.create(name="ours", digest=keys["columns"]["digest"][0])
    assert "The API key 'tests' has the same value" in refused(file)
    taken.delete()

    assert "suspended until" in installs.run("import_tenant", file, "--slug", "trial", "--suspended")
    assert api.get("/tenant").status_code == 403
    assert "here already, as trial" in refused(file)
    installs.run("resume_tenant", "trial")
    assert api.get("/tenant").json()["slug"] == "trial"


def test_an_install_that_shares_the_media_folder_leaves_the_others_files_alone(
    installs, acme, refused, settings
):
    file, shared = installs.export(), settings.MEDIA_ROOT
    installs.switch()
    settings.MEDIA_ROOT = shared
    assert "Two installs cannot share one" in refused(file)
    assert installs.everything()[1]


def test_an_import_under_another_key_than_the_servers(installs, file, refused, settings):
    ChannelFactory(agent=Agent.objects.get(), platform="webhook", credentials={"secret": "s" * 32})
    settings.SECRET_KEY = "the other install's"
    assert "cannot read this install's secrets" in refused(file)


def test_rows_and_files_that_no_export_would_hold(installs, file, refused):
    theirs = Chat.objects.get()

    def setting(table, column, value):
        return lambda _, tables, __: tables[table._meta.db_table][column].__setitem__(0, value)

    def adding(table, **columns):
        record = {"table": table, "columns": {name: [one] for name, one in columns.items()}}
        return lambda _, __, records: records.insert(-3, record)

    def with_a_mark(manifest, tables, records):
        mark = {"id": 1, "created_at": "2027-01-01", "erasure_id": "ers_1", "kind": "own_chat", "hides": True}
        adding("sessions_app_erasuremark", row_id=theirs.pk, **mark)(manifest, tables, records)

    for change, cause in [
        (lambda _, __, records: records[-2].update(file="../secret_key"), "outside the tenant's folder"),
        (lambda manifest, *_: manifest.update(tenant_id="../.."), "what no export does"),
        (lambda manifest, *_: manifest.update(tenant_id=theirs.tenant_id), "here already, as neighbour"),
        (lambda _, __, records: records.pop(), "what no export does"),
        (setting(Attachment, "stored_name", f"attachments/{theirs.tenant_id}/a/b"), "outside the tenant's"),
        (setting(Attachment, "model_copy", '{"stored_name": "/a"}'), "outside the tenant's folder"),
        (setting(Attachment, "id", ".."), "does not fit sessions_app_attachment.id"),
        (setting(Chat, "agent_id", theirs.agent_id), "agent_id refers to a row that is not in the file"),
        (setting(Chat, "id", theirs.pk), "refuses a row of sessions_app_chat"),
        (setting(Turn, "due_at", "soon"), "does not fit sessions_app_turn.due_at"),
        (setting(Channel, "observed", "[]"), "does not fit channels_app_channel.observed"),
        (setting(Tenant, "timezone", "Mars/Olympus"), "settings are not valid here"),
        (with_a_mark, "names another tenant's row"),
        (adding("auth_user", username="root", is_superuser=True), "'auth_user', which is no tenant's table"),
        (adding("sessions_app_membership", user_id=1), "which is no tenant's table"),
    ]:
        assert cause in refused(installs.rewritten(file, change))


def test_a_full_disk(installs, file, refused, monkeypatch, tmp_path):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FileSystemStorage, "_save", full)
    assert refused(file) == "No space left on device."
    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr(sealed_file.os, "fsync", full)
    refusal = installs.refusal("export_tenant", "neighbour", path := installs.new_file())
    assert (refusal, sorted(tmp_path.iterdir())) == (f"Cannot write {path}: No space left on device.", before)


def test_workers_leave_half_a_tenant_alone_and_remove_it_once_it_is_abandoned(
    installs, file, later, clock, monkeypatch
):
    def die(*args, **kwargs):
        raise SystemExit

    monkeypatch.setattr(importing, "_complete", die)
    monkeypatch.setattr(UnfinishedTenant, "discard", lambda self: None)
    clock.advance(days=31)
    with pytest.raises(SystemExit):
        installs.run("import_tenant", file)
    half = Tenant.objects.get(name="Unfinished import of acme")
    turns, events = Turn.objects.filter(tenant=half).values(), Event.objects.filter(tenant=half).values()
    before = list(turns.all()), list(events.all())

    for task in (tasks.prune_old_records, tasks.resume_tenant_deletions):
        unscoped(task)
    later(minutes=11)

    assert (list(turns.all()), list(events.all())) == before
    assert "cannot be served" in installs.refusal("resume_tenant", half.slug, "--force")
    assert installs.everything()[1]
    unscoped(tasks.resume_tenant_deletions)
    later(seconds=1)
    assert ([one.slug for one in Tenant.objects.all()], installs.everything()[1]) == (["neighbour"], [])


def test_an_export_that_cannot_be_whole(installs, acme, settings):
    def refusal(*flags, path=None):
        return installs.refusal("export_tenant", "acme", path or installs.new_file(), *flags)

    assert "There is no tenant 'nobody'" in installs.refusal("export_tenant", "nobody", installs.new_file())
    assert "exists already" in refusal("--move", path=installs.export())
    assert "There is no folder" in refusal("--move", path=installs.new_file() / "file")
    assert "Export it with --move first" in refusal("--rest")
    assert Tenant.objects.get().suspended_at is None
    Path(settings.MEDIA_ROOT, Attachment.objects.get().stored_name).unlink()
    assert "is not in the media folder" in refusal()
    settings.SECRET_KEY = "another key"
    assert "The secret key cannot read a secret in sessions_app_agent" in refusal()
    assert " and 1 files" in installs.run("export_tenant", "acme", installs.new_file(), "--allow-unreadable")
