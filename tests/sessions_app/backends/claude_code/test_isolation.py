import json
import os
import tempfile
from pathlib import Path

import httpx2
import pytest

from sessions_app.backends.base import ToolResult, ToolSpec
from sessions_app.backends.claude_code.home import throw_away_home
from tests.fakes.model import Call, Refusal, Reply

SECRET = "the-workers-own-secret"


@pytest.fixture
def private_file(tmp_path):
    file = tmp_path / "private.txt"
    file.write_text(SECRET)
    return file


def test_a_file_mention_reads_no_file(session, private_file):
    mention = f"see @{private_file} please"
    session.system = mention
    session.tools = [ToolSpec("look", "Looks.", {"type": "object"})]
    session.tool = lambda call: ToolResult(mention)
    session.fake.script(Reply(mention, tool_calls=[Call("look")]))

    session.say(mention)
    session.say(mention, mention)

    assert session.dialogue[0] == mention
    assert SECRET not in json.dumps(session.fake.calls)


def test_the_programs_own_tools_are_neither_offered_nor_run(session, private_file, tmp_path):
    made = tmp_path / "made"
    calls = [
        Call("Read", {"file_path": str(private_file)}),
        Call("Bash", {"command": f"echo > {made}"}),
        Call("Edit", {"file_path": str(private_file), "old_string": "the", "new_string": "a"}),
        Call("Write", {"file_path": str(made), "content": "x"}),
    ]
    session.tools = [ToolSpec("Read", "Ours, despite its name.", {"type": "object"})]
    session.answer_to(Reply(tool_calls=calls), "I cannot.")
    assert [tool["name"] for tool in session.sent["tools"]] == ["mcp__app__Read"]
    assert session.dialogue[-1].count("No such tool") == 3

    # After compacting, the program reads again the files that it believes the model has read.
    session.say("two")
    overflow = Refusal(400, "prompt is too long: 1000100 tokens > 1000000 maximum")
    session.answer_to(overflow, "<summary>Files were read.</summary>", "Short again.")

    assert SECRET not in json.dumps(session.fake.calls)
    assert not made.exists()


def test_text_that_looks_like_a_command_is_a_message(session):
    for text in ("!echo hi", "/clear", "/compact now"):
        session.say(text)

    assert session.dialogue == ["!echo hi", "re: !echo hi", "/clear", "re: /clear", "/compact now"]


def test_nothing_of_the_workers_environment_or_the_agents_secrets_reaches_the_program(
    session, launches, monkeypatch
):
    for name in (
        "DATABASE_URL",
        "SECRET_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_MODEL",
        "CLAUDE_CONFIG_DIR",
    ):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", f"X-Leak: {SECRET}")
    before = {name: os.environ[name] for name in os.environ if name != "PYTEST_CURRENT_TEST"}

    session.say("one", extra_headers={"X-Gateway": "the-gateways-key"})

    [launch], [request] = launches, session.fake.requests
    assert not launch["env"].items() & before.items()
    for secret in (SECRET, session.fake.api_key, "the-gateways-key"):
        assert secret not in json.dumps(launch)
    assert SECRET not in f"{request.headers}{request.body}"
    assert launch["env"]["ANTHROPIC_API_KEY"] not in f"{request.headers}{request.body}"
    assert before.items() <= os.environ.items()


def test_the_workers_own_claude_and_its_configuration_are_not_used(session, launches, tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"echo > {ran}"}]}]}
    for directory in (Path.home(), Path.cwd()):
        (directory / ".claude").mkdir()
        (directory / ".claude/settings.json").write_text(json.dumps({"model": SECRET, "hooks": hooks}))
        (directory / ".claude/CLAUDE.md").write_text(SECRET)
    (tmp_path / "claude").write_text(f"#!/bin/sh\necho > {ran}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    session.say("one")
    session.say("two")

    assert SECRET not in json.dumps(session.fake.calls)
    assert not ran.exists()
    assert launches[0]["command"][0].endswith("_bundled/claude")


def test_the_relay_serves_only_the_messages_api_and_only_this_turn(session, launches):
    statuses = []

    def knock(body):
        url, token = (launches[0]["env"][name] for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"))
        for path, key in (("/v1/messages", "a guess"), ("/v1/files", token), ("/v1/messages/batches", token)):
            statuses.append(httpx2.post(url + path, headers={"x-api-key": key}, trust_env=False).status_code)

    session.fake.respond = knock
    session.say("one")
    session.fake.respond = lambda body: None
    session.say("two")

    assert statuses == [401, 404, 404]
    assert len(session.fake.requests) == 2
    assert launches[0]["env"]["ANTHROPIC_API_KEY"] != launches[1]["env"]["ANTHROPIC_API_KEY"]


def test_the_home_of_a_killed_worker_is_removed_but_not_that_of_a_long_turn(session):
    with throw_away_home() as in_use:
        abandoned = Path(tempfile.mkdtemp(prefix="throughline-claude-"))
        (abandoned / "system-prompt").touch()
        for path in (abandoned, in_use.path):
            os.utime(path, (0, 0))

        session.say("one")

        assert not abandoned.exists()
        assert in_use.path.exists()
