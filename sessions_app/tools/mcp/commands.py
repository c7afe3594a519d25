"""The operator's list of the programs that tenants may start as MCP servers."""

import json
from typing import Any

from django.conf import settings
from django.core import checks

from sessions_app.tools.mcp.config import ENV_NAME

VARIABLE = "THROUGHLINE_MCP_COMMANDS"
_EXAMPLE = '[{"command": "npx", "args": ["-y", "some-server"], "env": ["SOME_TOKEN"]}]'


class CommandRefused(Exception):
    """The message may quote a tenant's arguments, so redact it."""


class _MalformedList(CommandRefused):
    """The message quotes nothing of the list, since tenants read it too."""


def require_listed(server: dict[str, Any]) -> None:
    wanted = {
        "command": server["command"],
        "args": server.get("args", []),
        "env": sorted(server.get("env", {})),
    }
    for entry in _entries():
        same_line = (entry["command"], entry.get("args", [])) == (wanted["command"], wanted["args"])
        if same_line and set(wanted["env"]) <= set(entry.get("env", [])):
            return
    raise CommandRefused(
        f"its command is not allowed. To allow it, the operator adds this to {VARIABLE}: "
        + json.dumps(wanted, ensure_ascii=False)
    )


def check_setting(**_: Any) -> list[checks.CheckMessage]:
    try:
        _entries()
    except _MalformedList as error:
        return [checks.Error(str(error), hint=f"For example: {_EXAMPLE}", id="throughline.E001")]
    return []


def _entries() -> list[dict[str, Any]]:
    try:
        entries = json.loads(settings.THROUGHLINE_MCP_COMMANDS.strip() or "[]")
    except ValueError as error:
        raise _MalformedList(f"{VARIABLE} is not valid JSON: {error}.") from None
    if not isinstance(entries, list):
        raise _MalformedList(f"{VARIABLE} must be a JSON list.")
    for position, entry in enumerate(entries, 1):
        if fault := _fault_in(entry):
            raise _MalformedList(f"Entry {position} of {VARIABLE} {fault}.")
    return entries


def _fault_in(entry: object) -> str | None:
    if not isinstance(entry, dict) or not set(entry) <= {"command", "args", "env"}:
        return 'must be an object with no fields but "command", "args" and "env"'
    if not isinstance(entry.get("command"), str) or not entry["command"].strip():
        return 'needs a "command"'
    if not _is_string_list(entry.get("args", [])):
        return 'must have a list of strings as "args"'
    names = entry.get("env", [])
    if not _is_string_list(names) or not all(map(ENV_NAME.fullmatch, names)):
        return 'must have a list of names, without values, as "env"'
    return None


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
