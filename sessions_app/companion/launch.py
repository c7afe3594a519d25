"""Starts the watcher, then execs Claude Code with our hooks added to its settings. After the exec, signals,
job control and the exit status are Claude Code's own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from sessions_app.backends.claude_code.version import can_turn_off_idle_compaction
from sessions_app.companion.background import WatcherConfig, WatcherProcess
from sessions_app.companion.client import KEY_VARIABLE, Client, Json
from sessions_app.companion.errors import CompanionError, Unreachable
from sessions_app.companion.pane import Pane
from sessions_app.companion.spool import Spool

HOOK_EVENTS = (
    *("SessionStart", "SessionEnd", "UserPromptSubmit", "Stop", "StopFailure"),
    *("PermissionRequest", "Notification", "PostToolUse", "PreCompact"),
)

VERSION_SECONDS = 10


def launch(claude: str, arguments: list[str], registration: Json, poll_seconds: float) -> NoReturn:
    Client.from_environment()  # checked here, where an error can still be read
    if not (program := shutil.which(claude)):
        raise CompanionError(f"Cannot find the program {claude!r}. Give its path with --claude.")
    given, arguments = _take_option(arguments, "--settings")
    own_settings = {} if given is None else read_settings(given)
    sources, _ = _take_option(arguments, "--setting-sources")
    statusline = statusline_in_files(sources)
    pane, spool = Pane.of_this_terminal(), Spool.create()
    background = WatcherProcess(
        WatcherConfig(registration, pane.id, str(spool.directory), poll_seconds, os.getpid())
    )
    # The agent's shell commands would inherit the key.
    environment = {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}

    settings = with_reporting(own_settings, statusline, spool.drop_command)
    idle_compaction_off = _is_kept_warm(background) and can_turn_off_idle_compaction(
        _version(program, environment)
    )
    if idle_compaction_off:
        settings["idleCompaction"] = False
    spool.settings_file.write_text(json.dumps(settings), encoding="utf-8")
    background.announce_launch(idle_compaction_off=idle_compaction_off)

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execve(program, [program, "--settings", str(spool.settings_file), *arguments], environment)
    except OSError as error:
        raise CompanionError(f"Cannot start {program}: {error.strerror}.") from error


def _take_option(arguments: list[str], name: str) -> tuple[str | None, list[str]]:
    """The option's last value, and the arguments without it."""
    value, others, remaining = None, [], iter(arguments)
    for argument in remaining:
        if argument == "--":
            others += [argument, *remaining]
        elif argument.startswith(f"{name}="):
            value = argument.removeprefix(f"{name}=")
        elif argument != name:
            others.append(argument)
        elif (value := next(remaining, None)) is None:
            raise CompanionError(f"{name} needs a value.")
    return value, others


def read_settings(json_or_path: str) -> Json:
    try:
        is_json = json_or_path.lstrip().startswith("{")
        settings = json.loads(json_or_path if is_json else Path(json_or_path).read_bytes())
    except (OSError, ValueError) as error:
        raise CompanionError(f"Cannot read --settings: {error}") from error
    if not isinstance(settings, dict) or not isinstance(settings.get("statusLine", {}), dict):
        raise CompanionError("--settings and its statusLine must be JSON objects.")
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(groups, list) for groups in hooks.values()):
        raise CompanionError("The hooks in --settings must map each event to a list.")
    return settings


def statusline_in_files(sources: str | None) -> Json:
    """The user's status line, which ours replaces and so must run. Claude Code merges hooks by itself."""
    config_directory = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    files = {
        "user": config_directory / "settings.json",
        "project": Path(".claude/settings.json"),
        "local": Path(".claude/settings.local.json"),
    }
    statusline: Json = {}
    for source, path in files.items():
        if sources is None or source in map(str.strip, sources.split(",")):
            with suppress(CompanionError):  # the program reports a broken file itself
                statusline |= read_settings(str(path)).get("statusLine", {})
    return statusline


def with_reporting(settings: Json, inherited_statusline: Json, drop_command: str) -> Json:
    hooks = settings.get("hooks", {})
    ours = {"hooks": [{"type": "command", "command": drop_command}]}
    statusline = inherited_statusline | settings.get("statusLine", {})
    command = drop_command
    if own := statusline.get("command"):
        repeat = "printf '%s\\n' \"$throughline_json\" |"
        command = f"throughline_json=$(cat); {repeat} {drop_command}; {repeat} (\n{own}\n)"
    return settings | {
        "hooks": hooks | {event: [*hooks.get(event, []), ours] for event in HOOK_EVENTS},
        "statusLine": statusline | {"type": "command", "command": command},
    }


def _is_kept_warm(background: WatcherProcess) -> bool:
    try:
        return background.is_kept_warm()
    except Unreachable as error:
        print(
            f"{error}\nClaude Code starts anyway; keep-warm begins once the server answers.", file=sys.stderr
        )
        return False


def _version(program: str, environment: dict[str, str]) -> str:
    try:
        return subprocess.check_output(
            [program, "--version"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=VERSION_SECONDS,
        ).decode(errors="replace")
    except (OSError, subprocess.SubprocessError):
        return ""
