"""The command line and the complete environment that Claude Code is started with."""

import json
from importlib import import_module

from sessions_app.backends.base import ModelSettings
from sessions_app.backends.claude_code.home import Home
from sessions_app.backends.claude_code.relay import Relay
from sessions_app.backends.claude_code.tools import SERVER_NAME
from sessions_app.backends.claude_code.transcript import Transcript
from sessions_app.backends.claude_code.version import can_turn_off_idle_compaction

RETRIES_PER_CALL = 2

_SDK_PROTOCOL = ("--input-format=stream-json", "--output-format=stream-json", "--verbose")
_EVERYTHING_OFF = (
    "--bare",  # also keeps the date and this machine's details out of the prompt
    "--tools=",
    "--setting-sources=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--permission-mode=dontAsk",
)
_FIXED_ENVIRONMENT = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # context that it gathers from the disk between tool calls
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",  # the relay passes only streams
    "ENABLE_TOOL_SEARCH": "false",
    "MAX_MCP_OUTPUT_TOKENS": "1000000",
}


def turns_off_idle_compaction(settings: ModelSettings) -> bool:
    """Idle compaction would replace the cached conversation just before a refresh is due."""
    return settings.keep_warm and can_turn_off_idle_compaction(_bundled_version())


def _bundled_version() -> str | None:
    try:
        return str(import_module("claude_agent_sdk._cli_version").__cli_version__)
    except (ImportError, AttributeError):  # the SDK does not promise to keep it there
        return None


def arguments(settings: ModelSettings, home: Home, transcript: Transcript, max_turns: int) -> list[str]:
    tools = {"mcpServers": {SERVER_NAME: {"type": "sdk", "name": SERVER_NAME}}}
    compaction = {"idleCompaction": False} if turns_off_idle_compaction(settings) else {}
    return [
        *_SDK_PROTOCOL,
        *_EVERYTHING_OFF,
        f"--mcp-config={json.dumps(tools)}",
        f"--allowedTools=mcp__{SERVER_NAME}",
        # In a file, since an argument is limited in size and shows in the process list.
        f"--system-prompt-file={home.system_prompt_file}",
        "--system-prompt-snapshot=off",  # or the session's first prompt would be used for ever
        f"--settings={json.dumps({'promptCacheTtl': settings.cache_ttl, **compaction})}",
        f"--max-turns={max_turns}",
        f"--{'resume' if transcript.entries else 'session-id'}={transcript.claude_session_id}",
        *([f"--model={settings.model}"] if settings.model else []),
    ]


def environment(settings: ModelSettings, home: Home, relay: Relay) -> dict[str, str]:
    # The relay enforces the timeouts, so the program's own are set to the turn's deadline.
    never = str(round(relay.deadline_seconds * 1000))
    variables = {
        **_FIXED_ENVIRONMENT,
        "HOME": str(home.path),
        "TMPDIR": str(home.path),
        "PATH": str(home.path),  # holds no program, so it finds no git to run
        "CLAUDE_CONFIG_DIR": str(home.config_directory),
        "ANTHROPIC_BASE_URL": relay.url,
        "ANTHROPIC_API_KEY": relay.token,
        # The relay refuses to be a proxy, so a request for any other host goes nowhere.
        "HTTPS_PROXY": relay.url,
        "HTTP_PROXY": relay.url,
        "NO_PROXY": relay.url.removeprefix("http://"),
        "CLAUDE_CODE_MAX_RETRIES": str(RETRIES_PER_CALL),
        "API_TIMEOUT_MS": never,
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS": never,
        "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS": never,
    }
    if settings.max_output_tokens:
        variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(settings.max_output_tokens)
    if settings.extra_body:
        variables["CLAUDE_CODE_EXTRA_BODY"] = json.dumps(dict(settings.extra_body))
    return variables
