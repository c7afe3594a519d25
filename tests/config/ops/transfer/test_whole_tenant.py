"""What arrives, and that it goes on working."""

import os
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from config.ops.data.tables import fields_of
from config.ops.transfer import sealed_file
from config.ops.transfer.catalogue import OUR_APPS, carried_tables, is_secret
from config.ops.transfer.exporting import Export
from config.ops.transfer.manifest import END_OF_ROWS
from config.ops.transfer.values import kind_of
from sessions_app.erasure import contacts
from sessions_app.erasure.tenants import begin_deleting
from sessions_app.models import (
    Agent,
    Attachment,
    Contact,
    Erasure,
    Event,
    Membership,
    Message,
    NamedModel,
    RemoteConversation,
    Session,
    Tenant,
    Turn,
)
from sessions_app.models.fields import Secret
from sessions_app.retention.remote_copies import copies_to_delete
from sessions_app.tenants.lending import configure_operator_model, lend
from tests.config.ops.transfer.installs import records_of, rows_of
from tests.fakes.model import Call, Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.platform import RateLimited
from tests.support.callers import Api
from tests.support.factories import AgentFactory, NamedModelFactory, make_api_key, make_staff
from tests.support.files import files_in, picture
from tests.support.server import ROOT

SAMPLES = {
    "CharField": "x",
    "TextField": "tab\t, \\N, 帐篷 🙂\r\n",
    "DateField": date(2027, 1, 2),
    "DecimalField": Decimal("0.000001"),
    "DurationField": timedelta(days=40, microseconds=1),
    "FloatField": 0.1,
    "BooleanField": True,
    "JSONField": {"a": [1]},
}


def add_neighbour(workers):
    """With rows in the tables that have integer ids."""
    neighbour = Api(make_api_key(AgentFactory(tenant__slug="neighbour").tenant), workers)
    for chat_id in ("a", "b", "c"):
        neighbour.say("tents of the neighbour", chat_id)
    neighbour.post(f"/contacts/{neighbour.get('/contacts').json()['data'][0]['id']}/memories", {"text": "x"})
    return neighbour


def converse(telegram, model, workers):
    Agent.objects.update(memory=True)
    model.script(Reply(tool_calls=[Call("remember", {"text": "Is vegan"})]), "Noted.")
    for text in ("I am vegan, and want 帐篷", "/new", "/remind in 90m water the ferns"):
        telegram.say(text)
    telegram.deliver(telegram.fake.media_message("image", picture()))
    workers.run()


def fill_the_empty_tables(tenant):
    """So that a table that is added later is tried too."""
    for table in (one for one in carried_tables() if not one.objects.exists()):
        row = table(tenant=tenant)
        for field in (one for one in fields_of(table) if one.name != "tenant"):
            if field.is_relation:
                setattr(row, field.name, field.related_model.objects.first() if not field.null else None)
            elif is_secret(field.column):
                setattr(row, field.attname, Secret.sealed("https://example.com/secret"))
            elif not (field.has_default() or kind_of(field).endswith("AutoField") or field.choices):
                sample = (
                    timezone.now() if kind_of(field) == "DateTimeField" else SAMPLES.get(kind_of(field), 1)
                )
                setattr(row, field.attname, "" if field.blank and kind_of(field) == "CharField" else sample)
        row.save()


def through_sqlite(installs, file, folder, monkeypatch):
    """Imports it into a real SQLite install, and exports it from there."""
    environment = {name: one for name, one in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
    environment |= {"THROUGHLINE_HOME": str(folder), "DJANGO_SETTINGS_MODULE": "config.settings"}
    records, onward = records_of(file), installs.new_file()
    monkeypatch.setitem(sealed_file._SCRYPT, "n", 2**15)
    for arguments in (["import-tenant", installs.sealed(records)], ["export-tenant", "acme", onward]):
        subprocess.run([sys.executable, "manage.py", *arguments], cwd=ROOT, env=environment, check=True)
    return onward


def test_every_row_of_every_table_arrives_as_it_was(
    installs, telegram, api, model, workers, tenant, tmp_path, monkeypatch
):
    converse(telegram, model, workers)
    origin = {"channel": "telegram", "chat_id": "100"}
    assert api.post("/jobs", {"schedule": "every 100m", "text": "hi", "origin": origin}).status_code == 201
    first, later = (Contact.objects.create(tenant=tenant) for _ in range(2))
    first.update(merged_into=later)
    fill_the_empty_tables(tenant)
    Session.objects.update(compaction=apps.get_model("sessions_app.Compaction").objects.get())
    Erasure.objects.update(last_event=Event.objects.order_by("pk")[2].pk)
    before, file = rows_of(tenant.pk), installs.export()
    if connection.vendor == "postgresql":
        file = through_sqlite(installs, file, tmp_path / "between", monkeypatch)
    installs.switch()
    neighbour = add_neighbour(workers)
    theirs = rows_of(Tenant.objects.get().pk)

    output = installs.run("import_tenant", file)

    after = rows_of(tenant.pk)
    after["AuditEntry"] = [one for one in after["AuditEntry"] if one["action"] != "import"]
    for channel in before["Channel"]:
        channel["due_at"], channel["woken_at"] = after["Channel"][0]["due_at"], None
    for one in before["Connection"]:
        one |= {"lease_ends_at": None, "connected_at": None}
    for name, rows in before.items():
        assert rows, name
        assert after[name] == rows, name
    assert "1 of 1 files" in output
    assert rows_of(Tenant.objects.get(slug="neighbour").pk) == theirs
    neighbour.say("the sequences have moved on")


def test_the_tenant_carries_on_where_it_was(installs, telegram, api, model, workers, later):
    converse(telegram, model, workers)
    model.script(Reply("Sure.", reasoning="They are vegan."))
    telegram.say("anything else?")
    telegram.fake.script(RateLimited(60))
    telegram.say("pending", chat="200", sender="200")
    cursor = api.events()[-1]["id"]
    telegram.deliver(queued := telegram.fake.message("queued"))
    earlier, sent = model.calls[-2]["messages"], len(telegram.fake.sent)
    bases = list(Session.objects.order_by("pk").values_list("basis_digest", "stale_through"))
    file = installs.export()
    installs.switch()
    add_neighbour(workers)

    installs.run("import_tenant", file)
    telegram.deliver(queued)
    later(seconds=61)

    assert sorted(telegram.texts()[sent:]) == ["re: pending", "re: queued"]
    assert model.calls[-1]["messages"][: len(earlier)] == earlier
    assert "Is vegan" in str(earlier)
    assert files_in(model.calls[-1]) == [picture()]
    sessions = Session.objects.filter(tenant__slug="acme").order_by("pk")
    assert list(sessions.values_list("basis_digest", "stale_through")) == bases  # or reasoning is dropped
    assert [event["type"] for event in api.events(after=cursor)] == ["turn.finished"]
    assert len(api.get("/sessions", q="帐篷").json()["data"]) == 1
    later(minutes=90)
    assert telegram.texts().count("water the ferns") == 1


def test_an_erasure_under_way_is_finished(installs, telegram, api, workers, later, monkeypatch):
    telegram.say("my PIN is 4711")
    with monkeypatch.context() as patch:
        patch.setattr(contacts, "_work", lambda *args: None)
        assert api.post(f"/contacts/{Contact.objects.get(placeholder_for=None).pk}/erase").status_code == 202
    Erasure.objects.update(step="events of sessions", done_through="9" * 9)  # an id of the old install
    file = installs.export()
    installs.switch()
    add_neighbour(workers)

    installs.run("import_tenant", file)

    assert api.get("/sessions").json()["data"] == []
    later(minutes=10)
    assert Erasure.objects.get().finished_at
    assert not Message.objects.filter(content__contains="4711").exists()
    assert {one.removed_by for one in Event.objects.filter(tenant__slug="acme", type="session.created")} == {
        "erasure"
    }


def test_the_export_is_of_one_moment_and_stops_no_writer(installs, api, workers, monkeypatch):
    api.say("before")
    write_rows = Export._write_rows

    def with_traffic(export, writer, table, batch):
        if table is Session:
            workers.run_in_background().join()
        return write_rows(export, writer, table, batch)

    api.post("/messages", {"chat_id": "c1", "text": "during"})
    monkeypatch.setattr(Export, "_write_rows", with_traffic)
    file = installs.export()
    assert Message.objects.count() == 4
    installs.switch()

    installs.run("import_tenant", file)

    assert (Message.objects.count(), Turn.objects.filter(status="queued").count()) == (2, 1)


class TestWhatStaysBehind:
    @pytest.mark.parametrize("has_the_model", [True, False])
    def test_a_lent_model_travels_as_its_slug(
        self, installs, telegram, agent, tenant, workers, has_the_model
    ):
        def offer(server):
            settings = {"backend": "openai", "model": "big", "base_url": server.base_url}
            configure_operator_model({"slug": "house", "api_key": server.api_key, **settings})

        with FakeOpenAI() as old, FakeOpenAI() as new:
            offer(old)
            loan, _ = lend("house", tenant)
            Agent.objects.update(backend="named", model="house", base_url="", encrypted_api_key="")
            telegram.deliver(telegram.fake.media_message("image", picture()))
            workers.run()
            Attachment.objects.update(refused_by=loan.model_identity)
            file = installs.export()
            assert old.url not in (content := str(records_of(file)))
            assert old.api_key not in content
            installs.switch()
            if has_the_model:
                offer(new)

            output = installs.run("import_tenant", file)
            telegram.say("hello")

        assert ("The lent model house. The operator has no model 'house'" in output) != has_the_model
        assert (len(old.calls), len(new.calls)) == (1, has_the_model)
        if has_the_model:
            assert Attachment.objects.get().refused_by == NamedModel.objects.get().model_identity
        else:
            assert "no longer has the model house" in Turn.objects.latest("pk").cause

    def test_a_locked_agent_fails_until_its_secrets_are_given(
        self, installs, telegram, agent, model, tenant, configure
    ):
        NamedModelFactory(tenant=tenant, slug="spare", api_key="the-key-of-its-fallback")
        NamedModelFactory(tenant=tenant, slug="own", api_key="the-tenants-own-key")
        agent.locked, agent.fallbacks, agent.extra_headers = True, ["spare"], {"X-Team": "secret-header"}
        agent.save()
        file = installs.export()
        content = str(records_of(file))
        assert [one in content for one in (model.api_key, "secret-header", "its-fallback")] == [False] * 3
        installs.switch()

        output = installs.run("import_tenant", file)
        telegram.say("hello")

        assert "The secrets of the agent main: api_key, extra_headers." in output
        assert "The secrets of the model spare: api_key." in output
        assert NamedModel.objects.get(slug="own").api_key == "the-tenants-own-key"
        assert model.calls == []
        assert "A secret stayed behind" in Turn.objects.get().cause
        assert "Every secret" in installs.run("rotate_secrets")
        configure(agents=[{"api_key": model.api_key, "extra_headers": None}])
        assert telegram.say("again")[-1].endswith("again")

    def test_staff_are_named_and_never_joined_to_a_namesake(self, installs, agent, tenant):
        agent.update(created_by=(member := make_staff(tenant)))
        file = installs.export()
        installs.switch()
        User.objects.create(pk=member.pk, username=member.username)

        output = installs.run("import_tenant", file)

        assert f"The staff member {member.username} (owner, reads transcripts)" in output
        assert (Membership.objects.count(), Agent.objects.get().created_by) == (0, None)

    def test_hosts_and_programs_need_this_operators_leave(self, installs, api, agent, model, settings):
        agent.mcp_config = {"mcpServers": {"clock": {"command": "date"}}}
        agent.save()
        file = installs.export()
        installs.switch()
        settings.THROUGHLINE_PRIVATE_HOSTS = []

        output = installs.run("import_tenant", file)
        api.say("hello")

        assert "MCP server clock is not in THROUGHLINE_MCP_COMMANDS" in output
        assert "is a private address" in output
        assert model.calls == []

    def test_a_rehearsal_leaves_conversations_on_agents_servers(self, installs, agent, tenant):
        RemoteConversation.objects.create(tenant=tenant, agent=agent)
        file = installs.export()
        installs.switch()
        installs.run("import_tenant", file, "--suspended")
        assert not copies_to_delete().exists()
        installs.run("resume_tenant", "acme")
        assert copies_to_delete().exists()

    def test_deleting_the_old_copy_leaves_conversations_on_agents_servers(self, installs, agent, tenant):
        RemoteConversation.objects.create(tenant=tenant, agent=agent)
        assert copies_to_delete().exists()
        installs.export("--move")
        begin_deleting(tenant, "the operator")
        assert not copies_to_delete().exists()


def test_a_file_with_the_first_releases_tables_is_upgraded_by_the_migrations(installs, settings):
    migrations = [(app, "0001_initial") for app in OUR_APPS]
    old = MigrationLoader(None).project_state(migrations).apps

    def rows(name, **given):
        def value(field):
            one = given.get(field.attname, field.get_default())
            if one is None and not field.null:
                one = timezone.now()
            if one is None or kind_of(field) not in ("DateTimeField", "JSONField"):
                return one if is_secret(field.column) else field.get_prep_value(one)
            return str(one).replace("'", '"')

        table = old.get_model("sessions_app", name)
        columns = {field.column: [value(field)] for field in fields_of(table) if field.name != "tenant"}
        return {"table": table._meta.db_table, "columns": columns}

    servers = '{"mcpServers": {"sums": {"url": "https://example.com/mcp"}}}'
    manifest = {"kind": "copy", "version": "0.1", "migrations": migrations, "tenant_id": "ten_1"}
    records = [
        manifest | {"slug": "acme", "rows": 4},
        rows("Tenant", id="ten_1", slug="acme"),
        rows("Agent", id="agt_1", backend="openai", model="m1", encrypted_mcp_config=[servers, "e" * 32]),
        rows("Contact", id="con_1"),
        rows("Session", id="ses_1", agent_id="agt_1", owner_id="con_1", title="tents"),
        END_OF_ROWS,
    ]

    output = installs.run("import_tenant", installs.sealed(records))

    assert "The file is from Throughline 0.1" in output
    agent = Session.objects.get(title="tents").agent
    assert (list(agent.mcp_servers), agent.tools_allow) == (["sums"], ["*"])  # as a data migration sets it
    assert not list(settings.THROUGHLINE_HOME.glob(".upgrading-*"))
