"""The launch, with a script in place of Claude Code."""

import json
import subprocess
import sys
import threading

import pytest

from sessions_app.companion import launch as claude_settings
from sessions_app.companion.errors import CompanionError
from sessions_app.companion.spool import Spool
from tests.fakes.server import Response, wait_for
from tests.support.server import ROOT

STAND_IN = """#!/bin/sh
if [ "$1" = --version ]; then cat version; exit; fi
printf '%s\\n' "$@" > arguments; cp "$2" settings; env > environment; ls -ld "${2%/*}" > mode
exit 7
"""


@pytest.fixture
def launch(terminal, scripted):
    def run(*arguments, version="2.1.358 (Claude Code)"):
        program = terminal.home / "claude"
        program.write_text(STAND_IN)
        program.chmod(0o700)
        (terminal.project / "version").write_text(version)
        terminal.run_companion(scripted.url, "--claude", program, *arguments)
        terminal.wait_for_exit()
        return {path.name: path.read_text() for path in terminal.project.iterdir()}

    return run


@pytest.mark.parametrize(
    ("enabled", "version", "extra"),
    [
        (True, "2.1.290 (Claude Code)", {"idleCompaction": False}),
        (True, "2.1.289 (Claude Code)", {}),
        (True, "nightly", {}),
        (False, "2.1.290 (Claude Code)", {}),
    ],
)
def test_idle_compaction_is_off_only_with_keep_warm_and_a_known_version(
    launch, scripted, enabled, version, extra
):
    scripted.enabled = enabled
    settings = json.loads(launch(version=version)["settings"])
    del settings["hooks"], settings["statusLine"]
    assert settings == extra
    wait_for(lambda: scripted.reported("exited"))
    assert scripted.reported("idle_compaction_off") == [bool(extra)]


def test_the_program_gets_its_arguments_and_settings_but_never_the_key(launch, terminal, scripted):
    own = {"model": "opus", "hooks": {"Stop": [{"hooks": []}]}}
    ours = ("--agent", "laptop", "--title", "$(id) 'x'", "--keep-warm")
    seen = launch(*ours, "--", "--settings", json.dumps(own), "-c", "$HOME `id`", "--", "--settings")

    assert "exit status 7" in terminal.text
    assert seen["arguments"].splitlines()[2:] == ["-c", "$HOME `id`", "--", "--settings"]
    settings = json.loads(seen["settings"])
    assert (settings["model"], len(settings["hooks"]["Stop"])) == ("opus", 2)
    assert "the-tenants-key" not in "".join(seen.values())
    assert seen["mode"].startswith("drwx------")
    assert scripted.requests[0].json == {"agent": "laptop", "title": "$(id) 'x'", "keep_warm": True}
    assert scripted.requests[0].headers["Authorization"] == "Bearer the-tenants-key"


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        (Response({"detail": "No agent is called main."}, 422), "422: No agent is called main."),
        (Response(status=302, headers={"Location": "/elsewhere"}), "answered 302"),
    ],
)
def test_a_refused_registration_stops_the_launch(launch, terminal, scripted, response, shown):
    scripted.failure = lambda: response
    assert "arguments" not in launch()
    assert shown in terminal.text
    assert "exit status 1" in terminal.text
    assert len(scripted.requests) == 1


def test_a_server_that_hangs_does_not_hold_the_program_up(launch, terminal, scripted):
    release = threading.Event()
    scripted.failure = lambda: release.wait(60) and Response(status=503)
    try:
        assert "idleCompaction" not in launch()["settings"]
        assert "did not answer in 3 seconds" in terminal.text
    finally:
        release.set()


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"THROUGHLINE_URL": "127.0.0.1:8000"}, [], "Set THROUGHLINE_URL"),
        ({"THROUGHLINE_API_KEY": ""}, [], "Set THROUGHLINE_API_KEY"),
        ({}, ["--claude", "no-such-program"], "Cannot find the program 'no-such-program'"),
        ({}, ["--poll-seconds", "nan"], "'nan' is not a number from 0.1 to 60"),
        ({}, ["--", "--settings", "missing.json"], "Cannot read --settings"),
        ({}, [], "Run this inside tmux"),
    ],
)
def test_bad_input_is_named_and_django_is_never_loaded(scripted, changes, arguments, cause):
    environment = {"THROUGHLINE_URL": scripted.url, "THROUGHLINE_API_KEY": "key", "HOME": "/nonexistent"}
    command = [sys.executable, "-Ximporttime", "-m", "sessions_app.companion", "run", "--claude", "/bin/sh"]
    result = subprocess.run(
        [*command, *arguments], cwd=ROOT, env=environment | changes, capture_output=True, text=True
    )
    assert result.returncode
    assert cause in result.stderr.splitlines()[-1]
    assert "django" not in result.stderr


@pytest.mark.parametrize("text", ["{", '{"hooks": []}', '{"hooks": {"Stop": {}}}', '{"statusLine": "x"}'])
def test_malformed_settings_are_refused(text):
    with pytest.raises(CompanionError, match="--settings"):
        claude_settings.read_settings(text)


@pytest.mark.parametrize(("sources", "command"), [(None, "local"), ("user,project", "user"), ("", None)])
def test_the_statusline_comes_from_the_nearest_enabled_file(tmp_path, monkeypatch, sources, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / ".claude").mkdir()
    (tmp_path / "settings.json").write_text('{"statusLine": {"command": "user"}}')
    (tmp_path / ".claude/settings.json").write_text("broken")
    (tmp_path / ".claude/settings.local.json").write_text('{"statusLine": {"command": "local"}}')
    assert claude_settings.statusline_in_files(sources).get("command") == command


def test_hooks_and_the_users_statusline_outlive_the_watcher(tmp_path):
    gone = Spool(tmp_path / "gone")
    settings = claude_settings.with_reporting({}, {"command": "cat # mine"}, gone.drop_command)
    commands = [settings["hooks"]["UserPromptSubmit"][0]["hooks"][0], settings["statusLine"]]
    results = [
        subprocess.run(each["command"], shell=True, input=b'{"a": "%s\\n"}\n', capture_output=True)
        for each in commands
    ]
    assert [(result.returncode, result.stdout + result.stderr) for result in results] == [
        (0, b""),
        (0, b'{"a": "%s\\n"}\n'),
    ]
