import fcntl
import os
import re
import socket
import threading

import pytest
from django.utils import timezone

from channels_app.models import Channel
from config.ops.doctor import examination, services
from sessions_app.core.waking import QUEUES, TURNS
from sessions_app.models import Agent, Session, Tenant, Turn
from sessions_app.models.pulse import BEAT, record_pulse
from sessions_app.turns.local import LocalTurn
from tests.fakes.model import Refusal, Reply
from tests.support.server import new_install
from tests.support.terminal import run

PASSWORD = "a-password-to-keep-quiet"


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def doctor(*arguments):
    result = run("doctor", *arguments)
    assert result.code == int("FAILED" in result.out), result.err
    assert result.out.count("To mend: ") == len(re.findall("^(FAILED|warning)", result.out, re.MULTILINE))
    return result.out


def verdicts(output):
    return {subject: verdict for verdict, subject in re.findall(r"^(\w+) +([^:]+):", output, re.MULTILINE)}


def test_an_agent_is_tried_with_a_turn_that_is_booked_and_closed(agent):
    assert doctor("agents") == "ok       agent acme/main: m1 answered, for 110 tokens.\n"
    assert (Turn.objects.get().total_tokens, Session.objects.get().archived_at is None) == (110, False)


def test_an_agent_is_tried_with_the_tools_of_a_chat_too(agent, model):
    agent.update(scheduling=True)
    assert doctor("agents") == "ok       agent acme/main: m1 answered, for 220 tokens.\n"
    assert "schedule" in [tool["function"]["name"] for tool in model.calls[-1]["tools"]]
    assert Session.objects.get().total_tokens == 220

    model.respond = lambda body: Refusal(400, "m1 does not support tools") if "tools" in body else None
    assert "warning  agent acme/main: Tools are off" in doctor("agents")

    model.respond = lambda body: Refusal(500, "The template broke") if "tools" in body else None
    assert "FAILED   agent acme/main: It failed when offered the tools of a chat." in doctor("agents")


def test_what_the_turn_went_without_is_a_warning(agent, model):
    agent.update(extra_body={"temperature": 0.2})
    model.unknown_fields = ["temperature"]
    assert "warning  agent acme/main: temperature in extra_body is left out" in doctor("agents")


@pytest.mark.parametrize(
    ("refusal", "remedy"),
    [
        (Refusal(401, "Incorrect API key provided: sk-fake-openai-key"), "valid API key"),
        (Refusal(402, "Payment required"), "Add credit"),
        (Refusal(404, "No such model\x1b[2J"), "Check the model's name"),
        (Refusal(503, "Loading"), "is running"),
    ],
)
def test_each_failure_of_a_model_has_its_remedy(agent, model, refusal, remedy):
    model.respond = lambda body: refusal

    output = doctor("agents")

    assert (verdicts(output), remedy in output) == ({"agent acme/main": "FAILED"}, True)
    assert model.api_key not in output
    assert "\x1b" not in output


def test_a_repeated_flag_adds_to_the_earlier_one(agent, configure):
    configure(agents=[{"slug": slug, "backend": "echo"} for slug in "ab"])

    found = run("doctor", "agents", "--tenant", "acme", "--agent", "a", "--agent", "b").out

    assert ("acme/a:" in found, "acme/b:" in found, "acme/main" in found) == (True, True, False)


def test_a_silent_model_is_given_up(agent, model, monkeypatch):
    monkeypatch.setattr(examination, "MAX_WAIT_SECONDS", 0.5)
    model.script(Reply("too late", hold=(hold := threading.Event())))
    monkeypatch.setattr(LocalTurn, "wait_for_booking", lambda local: (hold.set(), local.join(30)))

    assert "m1 did not answer in 0.5 s" in doctor("agents")
    assert Turn.objects.get().status == "interrupted"


def test_a_private_address_and_a_lost_key_are_told_from_bad_credentials(telegram, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    assert doctor("agents", "channels").count("private_hosts, and restart") == 2

    settings.SECRET_KEY = "another-key"
    assert doctor("agents", "channels").count("To mend: Put the earlier SECRET_KEY") == 2


def test_channels_are_tried_and_may_be_chosen(telegram, feishu, rival, settings):
    assert "FAILED   channel acme/feishu: The bot is Desk Bot. It waits for webhooks" in doctor("channels")
    settings.THROUGHLINE_PUBLIC_URL = "https://bots.example.com"
    assert "warning  channel acme/feishu: The bot is Desk Bot. The credentials work" in doctor("channels")
    feishu.say("hello")
    telegram.fake.refuse_credentials()

    output = doctor("channels")

    assert verdicts(output) == {"channel acme/feishu": "ok", "channel acme/telegram": "FAILED"}
    assert "Get valid credentials from the platform" in output
    assert not [secret for secret in telegram.fake.secrets if secret in output]
    assert verdicts(doctor("--tenant", "acme", "--channel", "Feishu")) == {"channel acme/feishu": "ok"}
    missing = run("doctor", "--tenant", "acme", "--channel", "slack")
    assert missing.err == "No channel slack to check. The tenant has: feishu, telegram."


def test_a_polling_channel_needs_its_connector(make_bot, connector):
    make_bot("telegram", mode="connect")
    assert "It gets no messages: no connector is running" in doctor("channels")

    connector.until(lambda: Channel.objects.get().health.is_working)
    assert verdicts(doctor("channels")) == {"channel acme/telegram": "ok"}


def test_what_cannot_answer_is_not_called(agent, model):
    Agent.objects.update(backend="external")
    assert verdicts(doctor("agents")) == {"agent acme/main": "skipped"}

    Tenant.objects.update(suspended_at=timezone.now())
    assert (verdicts(doctor("agents")), model.calls) == ({"tenant acme": "warning"}, [])


def test_an_install_without_a_tenant_is_pointed_to_init(install):
    assert re.search("FAILED +tenants.*\n.*init", doctor("agents"))


def test_a_cluster_is_judged_by_its_pulses(install, clock, monkeypatch):
    monkeypatch.setattr(services, "configured_file", lambda: None)
    monkeypatch.setattr("config.ops.doctor.examination.services.check_database", lambda: None)
    for name in {BEAT, *QUEUES} - {TURNS}:
        record_pulse(name)
    assert verdicts(output := doctor("beat", "worker")) == {"beat": "ok", "worker": "FAILED"}
    assert f"for a minute: {TURNS}." in output

    record_pulse(TURNS)
    assert verdicts(doctor("beat", "worker")) == {"beat": "ok", "worker": "ok"}

    clock.advance(seconds=61)
    assert verdicts(doctor("beat", "worker")) == {"beat": "FAILED", "worker": "FAILED"}


def test_a_server_that_has_just_stopped_or_has_older_private_hosts_is_noticed(install, settings, tmp_path):
    if (database := services.configured_file()) is None:
        pytest.skip("only SQLite has the lock")
    settings.THROUGHLINE_HOME = tmp_path
    for name in (BEAT, *QUEUES):
        record_pulse(name)

    assert doctor("beat", "worker").count("`serve` is not running") == 2

    with open(f"{database}-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.name, (0, 0))
        assert verdicts(doctor("worker")) == {"worker": "ok"}
        (tmp_path / "private_hosts").write_text("localhost:11434")
        assert verdicts(doctor("worker")) == {"worker": "warning"}


def test_services_that_are_down_are_named_without_their_passwords(tmp_path, closed_port):
    with new_install(tmp_path, migrated=False) as server:
        server.environment |= {
            "DATABASE_URL": f"postgres://user:{PASSWORD}@127.0.0.1:{closed_port}/bots",
            "REDIS_URL": f"redis://:{PASSWORD}@127.0.0.1:{closed_port}/0",
        }
        result = server.manage("doctor")

    assert (result.returncode, result.stderr) == (1, "CommandError: 2 failed.\n")
    assert verdicts(result.stdout) == {
        "database": "FAILED",
        "broker": "FAILED",
        "beat, worker, sign-in, agents, channels, webhooks": "skipped",
    }
    assert PASSWORD not in result.stdout


def test_an_empty_database_is_told_from_an_old_one(install, monkeypatch):
    monkeypatch.setattr("django.db.connection.introspection.table_names", list)

    assert re.search("is empty.\n.*init", doctor("database"))


def test_a_missing_database_is_not_made(tmp_path):
    with new_install(tmp_path, migrated=False) as server:
        server.environment.pop("DATABASE_URL", None)
        result = server.manage("doctor", "database")

    assert (result.returncode, "There is none at" in result.stdout) == (1, True)
    assert list(tmp_path.rglob("*.sqlite3")) == []
