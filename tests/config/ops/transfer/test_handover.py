"""Moving a tenant that is in use, by the manual's steps."""

import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from channels_app.models import Channel, Connection, Delivery, HeldPayload
from channels_app.platforms.registry import ADAPTERS, polled_platforms
from channels_app.platforms.wecom_bot.connection import try_credentials
from config.ops.transfer import handover
from config.ops.transfer.passphrase import VARIABLE
from sessions_app.core.errors import WrongState
from sessions_app.erasure.contacts import erase_contact
from sessions_app.erasure.tenants import begin_deleting
from sessions_app.models import Contact, InboundMessage, Tenant
from sessions_app.tenants.operating import set_suspended
from tests.channels_app.platforms.contract import bot_for, every_way_in, on
from tests.config.ops.transfer.installs import PASSPHRASE
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.support.factories import ChannelFactory
from tests.support.files import picture
from tests.support.server import ROOT, new_install

KEY = "the-api-key-of-the-tenant-acme"
KILLED_AFTER_A_FILE = """
import os, runpy, signal
from django.core.files.storage import FileSystemStorage as Storage
save = Storage._save
Storage._save = lambda *args: (save(*args), os.kill(os.getpid(), signal.SIGKILL))
runpy.run_path("manage.py", run_name="__main__")
"""


@pytest.fixture
def bot(request, make_bot):
    return bot_for(request, make_bot)


@every_way_in
def test_what_a_platform_sends_during_a_move_is_held_and_answered_when_it_ends(
    installs, bot, connector, later
):
    installs.export("--move")
    message = bot.fake.message("你好")
    for _ in range(2):
        bot.deliver(message)
    connector.until(HeldPayload.objects.exists)
    later(seconds=1)
    assert (InboundMessage.objects.count(), bot.texts()) == (0, [])

    installs.run("resume_tenant", "acme")
    later(seconds=1)

    assert (bot.texts(), HeldPayload.objects.count()) == (["re: 你好"], 0)


@on(modes=["connect"])
def test_the_new_install_opens_sockets_before_the_old_one_closes_them(
    installs, bot, connector, later, monkeypatch
):
    whole, rest = installs.export("--move"), installs.export("--rest")
    assert "is for a tenant that has arrived" in installs.refusal("resume_tenant", "acme", "--listen")
    installs.switch()
    installs.run("import_tenant", whole)
    connector.reconcile()
    assert not connector.has_listener()  # so that the move can still be called off
    monkeypatch.setattr(handover, "_CONNECT_SECONDS", 0)

    if bot.fake.platform in polled_platforms():
        installs.run("resume_tenant", "acme", "--listen")
        connector.reconcile()
        assert not connector.has_listener()  # it lacks the old install's last cursor
        installs.run("import_tenant", rest)
        bot.receive("你好")
    else:
        assert f"Not connected yet: {bot.channel.slug}." in installs.refusal(
            "resume_tenant", "acme", "--listen"
        )
        bot.receive("你好")
        connector.until(HeldPayload.objects.exists)
        assert "are open here" in installs.run("resume_tenant", "acme", "--listen")
        installs.run("import_tenant", rest)
    later(seconds=1)

    assert bot.texts() == ["re: 你好"]


def test_the_old_install_does_not_take_back_a_socket_unless_the_move_is_called_off(
    installs, make_bot, connector, clock
):
    bot = make_bot("wecom_bot", mode="connect")
    connector.until(Connection.objects.exclude(connected_at=None).exists)
    installs.export("--move")
    try_credentials(bot.channel.adapter().account)  # logs in, as the new install would
    connector.until(lambda: not connector.has_listener())

    clock.advance(seconds=5)
    connector.reconcile()
    assert not connector.has_listener()

    installs.run("resume_tenant", "acme")
    connector.reconcile()
    assert connector.has_listener()


def test_only_one_install_serves_and_held_messages_keep_their_order(
    installs, telegram, api, model, tenant, clock, later, monkeypatch
):
    whole = installs.export("--move")
    telegram.receive("one")
    response = api.get("/tenant")
    assert (response.status_code, response["Retry-After"]) == (503, "30")
    assert "in a move (leaving)" in installs.refusal("export_tenant", "acme", installs.new_file())
    rest = installs.export("--rest")
    assert telegram.post(telegram.fake.message("too late here")).status_code == 503
    assert "pass --force" in installs.refusal("resume_tenant", "acme")
    with pytest.raises(WrongState, match="being moved"):
        set_suspended(tenant, False)

    installs.switch()
    assert "no tenant here waits for it" in installs.refusal("import_tenant", rest)
    installs.run("import_tenant", whole)
    assert "pass --force" in installs.refusal("resume_tenant", "acme")
    telegram.receive("two")
    with monkeypatch.context() as patch:
        patch.setattr(handover, "finish", lambda *args: None)  # as if the command were killed there
        installs.run("import_tenant", rest)
    telegram.receive("three")
    for _ in range(2):
        later(seconds=1)

    assert [one.text for one in InboundMessage.objects.order_by("pk")] == ["one", "two", "three"]
    assert telegram.texts()[-1].endswith("three")
    assert Tenant.objects.get().move == ""
    assert "imported already" in installs.refusal("import_tenant", rest)


def test_the_export_waits_for_a_call_under_way_and_names_what_came_too_late(
    installs, telegram, api, slow_answer, monkeypatch
):
    telegram.receive("hello")
    finish = slow_answer()
    monkeypatch.setattr(handover, "time", SimpleNamespace(sleep=lambda seconds: seconds and finish()))
    output = installs.run("export_tenant", "acme", whole := installs.new_file(), "--move")
    assert "Waiting for calls under way: 1" in output
    late = InboundMessage.objects.get()
    late.pk, late.public_id, late.dedupe_digest = None, "late", None
    late.save()
    assert "and so stay here: 1" in installs.run("export_tenant", "acme", installs.new_file(), "--rest")
    installs.switch()
    installs.run("import_tenant", whole)
    assert Delivery.objects.get().plain_text == "slow answer"


@pytest.mark.parametrize("mode", ["webhook", "connect"])
def test_a_message_that_is_slow_to_read_is_held_if_a_move_has_begun_meanwhile(
    make_bot, mode, connector, clock, monkeypatch
):
    bot, parse = make_bot("telegram", mode=mode), ADAPTERS["telegram"].parse

    def slowly(*args, **kwargs):
        Tenant.objects.update(move="leaving", suspended_at=datetime.now(UTC))
        clock.advance(seconds=handover.GRACE_SECONDS)
        return parse(*args, **kwargs)

    monkeypatch.setattr(ADAPTERS["telegram"], "parse", slowly)
    bot.deliver(bot.fake.message("hello"))
    connector.until(lambda: HeldPayload.objects.exists() or InboundMessage.objects.exists())

    assert (HeldPayload.objects.count(), InboundMessage.objects.count()) == (1, 0)


def test_a_command_under_another_key_than_the_servers_loses_nothing(installs, telegram, later, settings):
    def refusal_under_another_key(*arguments):
        right, settings.SECRET_KEY = settings.SECRET_KEY, "the other install's"
        before, refusal = Tenant.objects.get().move, installs.refusal(*arguments)
        settings.SECRET_KEY = right
        assert "The secret key cannot read" in refusal
        return before, Tenant.objects.get().move

    export = ("export_tenant", "acme", installs.new_file())
    assert refusal_under_another_key(*export, "--move") == ("", "")
    installs.export("--move")
    telegram.receive("one")
    assert refusal_under_another_key(*export, "--rest") == ("leaving", "leaving")
    refusal_under_another_key("resume_tenant", "acme")
    later(seconds=1)
    later(seconds=1)
    assert telegram.texts() == ["re: one"]

    whole = installs.export("--move")
    telegram.receive("two")
    rest = installs.export("--rest")
    installs.switch()
    installs.run("import_tenant", whole)
    assert refusal_under_another_key("import_tenant", rest) == ("arrived", "arrived")
    installs.run("import_tenant", rest)
    later(seconds=1)
    assert telegram.texts() == ["re: one", "re: two"]


def test_nobody_is_erased_until_what_was_held_for_them_is_admitted(installs, telegram, api, later):
    def erasure_is_refused():
        with pytest.raises(WrongState, match="Erase them once the move has ended"):
            erase_contact(person)

    telegram.say("hello")
    person = Contact.objects.get(placeholder_for=None)
    whole = installs.export("--move")
    telegram.receive("my PIN is 4711")
    erasure_is_refused()
    rest = installs.export("--rest")
    installs.switch()
    installs.run("import_tenant", whole)
    erasure_is_refused()
    installs.run("import_tenant", rest)

    assert api.post(f"/contacts/{person.pk}/erase").status_code == 200
    later(seconds=1)
    assert "4711" not in str(installs.everything())


def test_a_channel_deleted_during_the_move_does_not_keep_back_the_others(installs, telegram, agent, later):
    spare = ChannelFactory(agent=agent, platform="webhook", slug="spare")
    whole = installs.export("--move")
    HeldPayload.objects.create(tenant=agent.tenant, channel=spare)
    telegram.receive("one")
    rest = installs.export("--rest")
    installs.switch()
    installs.run("import_tenant", whole)
    Channel.objects.filter(slug="spare").delete()

    assert "no such channel here: 1 of what was held" in installs.run("import_tenant", rest)
    later(seconds=1)
    assert telegram.texts() == ["re: one"]


def test_a_tenant_moves_back_once_its_earlier_copy_is_deleted(installs, telegram, api, tenant, later):
    telegram.say("tents")
    whole = installs.export("--move")
    telegram.receive("one")
    rest = installs.export("--rest")
    assert "stayed when it moved away. Delete it" in installs.refusal("import_tenant", whole)
    begin_deleting(tenant, "the operator")
    assert "is being deleted" in installs.refusal("import_tenant", whole)
    later(seconds=1)

    installs.run("import_tenant", whole)
    assert "Go on with the move" in installs.refusal("import_tenant", whole)  # deleting it would lose some
    installs.run("import_tenant", rest)
    later(seconds=1)

    assert telegram.texts() == ["re: tents", "re: one"]
    assert len(api.get("/sessions", q="tents").json()["data"]) == 1


class Traffic(threading.Thread):
    """Each message is from a new person. Like WeChat, it never sends a refused webhook again later."""

    def __init__(self, hooked, polled, server):
        super().__init__()
        self.hooked, self.polled, self.server = hooked, polled, server
        self.texts, self.stopped, self.refusals = [], threading.Event(), []
        self.limit = 0

    def send_more(self):
        """A few for each step, or a slow machine would get hundreds."""
        self.limit = len(self.texts) + 8

    def run(self):
        while not self.stopped.wait(0.5):
            if len(self.texts) >= self.limit:
                continue
            self.texts.append(text := str(1000 + len(self.texts)))
            self.polled.push(self.polled.message(text, chat=text, sender=text))
            body, headers = self.hooked.signed(self.hooked.message(text, chat=text, sender=text))
            response = self.server.request("POST", "/hooks/acme/telegram", content=body, headers=headers)
            self.refusals += [response.text] * (response.status_code != 200)


def test_two_servers_hand_over_a_busy_tenant_though_the_first_import_is_killed(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with (
        FakeTelegram() as hooked,
        FakeTelegram(bot_id=7000000002) as polled,
        FakeOpenAI() as model,
        new_install(tmp_path / "old") as old,
        new_install(tmp_path / "new") as new,
    ):
        for server in (old, new):
            server.environment |= {VARIABLE: PASSPHRASE, "SECRET_KEY": f"the key of {server.name}" * 2}

        def run(server, *arguments):
            traffic.send_more()
            result = server.manage(*map(str, arguments))
            assert (result.returncode, result.stderr) == (0, "")
            return result.stdout

        def call(server, path, **body):
            headers = {"Authorization": f"Bearer {KEY}"}
            return server.request(
                "POST" if body else "GET", f"/api/v1{path}", json=body or None, headers=headers
            )

        agent = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
        agent["scheduling"] = False  # or messages would carry the time
        channels = [
            {"platform": "telegram", "access": "open", "api_base": bot.url, "credentials": bot.credentials}
            | own
            for bot, own in ((hooked, {}), (polled, {"slug": "polled", "mode": "connect"}))
        ]
        keys = [{"name": "tests", "key": KEY}]
        old.apply({"tenant": {"slug": "acme"}, "api_keys": keys, "agents": [agent], "channels": channels})
        old.start()
        new.start()
        polled.push(polled.media_message("image", picture()))
        wait_for(polled.texts, 60)
        origin = {"channel": "polled", "chat_id": "100"}
        soon = (datetime.now(UTC) + timedelta(seconds=8)).isoformat(timespec="seconds")  # during the move
        assert call(old, "/jobs", schedule=soon, text="the reminder", origin=origin).status_code == 201
        (traffic := Traffic(hooked, polled, old)).start()
        whole, rest = tmp_path / "whole", tmp_path / "rest"
        try:
            run(old, "export-tenant", "acme", whole, "--move")
            killed = [sys.executable, "-c", KILLED_AFTER_A_FILE, "import-tenant", whole]
            assert subprocess.run(killed, cwd=ROOT, env=new.environment).returncode == -signal.SIGKILL
            assert call(new, "/tenant").status_code == 503
            assert "Removing what an interrupted import left" in run(new, "import-tenant", whole)
            traffic.server, already = new, len(traffic.texts)
            traffic.send_more()
            wait_for(lambda: len(traffic.texts) > already, 60)  # the last request to the old one has ended
            run(old, "export-tenant", "acme", rest, "--rest")
            assert "The move is complete" in run(new, "import-tenant", rest)
        finally:
            traffic.stopped.set()
            traffic.join()
        assert [call(server, "/jobs").status_code for server in (old, new)] == [503, 200]
        wait_for(lambda: min(len(hooked.sent), len(polled.sent) - 2) >= len(traffic.texts), 120)
        assert (old.stop(), new.stop()) == (0, 0)

    assert traffic.refusals == []
    expected = [(text, f"re: {text}") for text in traffic.texts]
    assert sorted((one.chat, one.text) for one in hooked.sent) == expected
    assert sorted((one.chat, one.text) for one in polled.sent[1:]) == [("100", "the reminder"), *expected]
    assert len(model.calls) == 2 * len(expected) + 1
    media = Path(new.environment["THROUGHLINE_HOME"], "media")
    assert [path.read_bytes() for path in media.rglob("*") if path.is_file()] == [picture()]
