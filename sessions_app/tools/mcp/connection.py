"""The MCP servers of one turn, for a worker thread. The async SDK runs on a thread of its own meanwhile."""

import hashlib
import json
import re
import threading
import time
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, unquote_plus

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import types
from mcp.types import Tool

from sessions_app.backends.base import BackendError, Failure, ToolResult, ToolSpec
from sessions_app.core.text import redact, safe_cause, storable
from sessions_app.outbound.guard import PrivateAddress
from sessions_app.tools.mcp.failures import ServerFault, describe, root_cause
from sessions_app.tools.mcp.link import MAX_TOOLS, ServerLink

_SECRET_NAME = re.compile("auth|cookie|cred|key|pass|pwd|secret|token|(?<![a-z])(pin|sig)", re.IGNORECASE)
_PUBLIC_HEADERS = ("accept", "content-type", "user-agent")
_SWITCHES = ("", "true", "false", "none", "null")
_LONGEST_PLAIN_VALUE = 7
_AFTER_SCHEME = re.compile(r"(?:bearer|basic|token|apikey)\s+(\S+)", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:([^/?#]*)@)?[^/?#]*([^?#]*)\??([^#]*)", re.IGNORECASE)
_LONG_WORD = re.compile(r"[A-Za-z0-9_+=.~-]{16,}")
_NAMED_ARGUMENT = re.compile(r"([\w-]+)(?:=|:\s+)(.+)")

MAX_NAME_CHARS = 64
_NOT_IN_A_NAME = re.compile("[^A-Za-z0-9_-]")
_DIGEST_CHARS = 8

ServerAndTool = tuple[str, str]

MAX_RESULT_CHARS = 50_000

STARTUP_SECONDS: float = 60  # `npx` may have to download the server first
CALL_SECONDS: float = 120
MAX_DESCRIPTION_CHARS = 4000
_CANCEL_POLL_SECONDS = 0.05


def secrets_in(config: dict[str, Any]) -> list[str]:
    """For `redact`: each secret of a clean config, also as it looks inside a JSON string. Not every value
    is one: `DEBUG=true` would blank each "true" in a result."""
    found = {secret for server in config.get("mcpServers", {}).values() for secret in _of_server(server)}
    found |= {json.dumps(text, ensure_ascii=escape)[1:-1] for text in found for escape in (True, False)}
    return sorted(secret for secret in found if secret.lower() not in _SWITCHES)


def _of_server(server: dict[str, Any]) -> Iterator[str]:
    for name, value in server.get("env", {}).items():
        yield from _of_pair(name, value)
    for name, value in server.get("headers", {}).items():
        if name.lower() not in _PUBLIC_HEADERS:
            yield from _of_pair(name, value)
        if name.lower() == "cookie":
            yield from (cookie.partition("=")[2].strip() for cookie in value.split(";"))
    yield from _of_url(server.get("url", ""))
    arguments = [*server.get("command", "").split(), *server.get("args", [])]
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        yield from _of_argument(previous, argument)


def _of_pair(name: str, value: str) -> Iterator[str]:
    if _SECRET_NAME.search(name) or len(value) > _LONGEST_PLAIN_VALUE:
        yield value
        yield from _AFTER_SCHEME.findall(value)
        yield from _of_url(value)


def _of_url(text: str) -> Iterator[str]:
    if not (url := _URL.match(text)):
        return
    userinfo, path, query = url.groups("")
    if userinfo:
        user, _, password = userinfo.partition(":")
        yield from (password or user, unquote(password or user))
        yield b64encode(unquote(f"{user}:{password}").encode()).decode()
    yield from filter(_looks_random, path.split("/"))
    for pair in query.split("&"):
        name, has_value, value = pair.partition("=")
        written = value if has_value else name
        yield from _of_pair(name, written)
        yield from _of_pair(name, unquote_plus(written))


def _of_argument(previous: str, argument: str) -> Iterator[str]:
    named = _NAMED_ARGUMENT.fullmatch(argument)
    name, value = named.groups() if named else ("", argument)
    flag = previous if previous.startswith("-") and not argument.startswith("-") else ""
    if _SECRET_NAME.search(f"{flag} {name}") or _looks_random(value):
        yield value
    yield from _AFTER_SCHEME.findall(value)
    yield from _of_url(value)


def _looks_random(word: str) -> bool:
    return bool(_LONG_WORD.fullmatch(word)) and sum(map(str.isdigit, word)) >= 2


class McpTools:
    """Made by `connect_servers`."""

    def __init__(self, config: dict[str, Any], cancelled: threading.Event) -> None:
        self.specs: list[ToolSpec] = []
        self._cancelled = cancelled
        self._secrets = secrets_in(config)
        self._links = {
            name: ServerLink(name, server, self._secrets)
            for name, server in sorted(config.get("mcpServers", {}).items())
        }
        self._routes: dict[str, ServerAndTool] = {}
        self._portal: BlockingPortal | None = None
        self._portal_lock = threading.Lock()  # a call handed to a loop that is ending would wait for ever

    def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Sends the call at most once. Any thread may call this, and it never raises."""
        if name not in self._routes:
            return ToolResult(safe_cause(f"There is no tool named {name}.", self._secrets), is_error=True)
        server, tool = self._routes[name]
        try:
            with self._portal_lock:
                if self._portal is None or self._cancelled.is_set():
                    raise ServerFault("the turn has ended")
                call = self._portal.start_task_soon(self._links[server].call, tool, arguments)
            if unfinished := self._wait([call], CALL_SECONDS):
                call.cancel()
            if call.cancelled():
                raise ServerFault(f"{unfinished or 'the turn has ended'}. The tool may have run")
            return as_tool_result(call.result(), self._secrets)
        except Exception as error:
            cause = f'The call to MCP server "{server}" failed: {describe(error)}'
            return ToolResult(safe_cause(cause, self._secrets), is_error=True)

    @contextmanager
    def _connected(self, reserved_names: Collection[str]) -> Iterator[None]:
        if not self._links:
            yield
            return
        with start_blocking_portal(name="mcp") as portal:
            self._portal = portal
            try:
                for link in self._links.values():
                    portal.start_task_soon(link.hold_open)
                self._await_start()
                self._name_tools(reserved_names)
                yield
            finally:
                with self._portal_lock:
                    self._portal = None
                portal.call(portal.stop, True)  # cancelling a link is what ends its server

    def _await_start(self) -> None:
        unfinished = self._wait([link.tools for link in self._links.values()], STARTUP_SECONDS)
        for name, link in self._links.items():
            if link.tools.done() and (error := link.tools.exception()):
                raise self._launch_failure(name, error)
        for name, link in self._links.items():
            if unfinished and not (link.tools.done() and not link.tools.exception()):
                raise self._launch_failure(name, ServerFault(unfinished))

    def _name_tools(self, reserved_names: Collection[str]) -> None:
        tools: dict[ServerAndTool, Tool] = {}
        for name, link in self._links.items():
            tools |= {(name, tool.name): tool for tool in link.tools.result()}
            if len(tools) > MAX_TOOLS:
                fault = ServerFault(f"with it, the servers have more than the limit of {MAX_TOOLS} tools")
                raise self._launch_failure(name, fault)
        self._routes = model_names(tools, reserved_names)
        for name, route in self._routes.items():
            description = storable(redact(tools[route].description or "", self._secrets))
            self.specs.append(ToolSpec(name, description[:MAX_DESCRIPTION_CHARS], tools[route].input_schema))

    def _wait(self, tasks: Sequence[futures.Future[Any]], seconds: float) -> str | None:
        """Waits until all are done or one has failed. Returns the reason if it stops waiting before that."""
        deadline = time.monotonic() + seconds
        while True:
            done, pending = futures.wait(tasks, _CANCEL_POLL_SECONDS, futures.FIRST_EXCEPTION)
            if not pending or any(task.exception() for task in done):
                return None
            if self._cancelled.is_set():
                return "the turn was stopped"
            if time.monotonic() >= deadline:
                return f"it did not answer within {seconds:g} seconds"

    def _launch_failure(self, server: str, error: BaseException) -> BackendError:
        is_private = isinstance(root_cause(error), PrivateAddress)
        return BackendError(
            Failure.PRIVATE_ADDRESS if is_private else Failure.LAUNCH_FAILED,
            safe_cause(f'MCP server "{server}" did not start: {describe(error)}', self._secrets),
        )


@contextmanager
def connect_servers(
    config: dict[str, Any], cancelled: threading.Event, *, reserved_names: Collection[str] = ()
) -> Iterator[McpTools]:
    """Start every server of a clean config, side by side, or raise `BackendError`. Leaving ends them all."""
    tools = McpTools(config, cancelled)
    with tools._connected(reserved_names):
        yield tools


def model_names(tools: Iterable[ServerAndTool], reserved: Collection[str]) -> dict[str, ServerAndTool]:
    """The name that the model sees for each tool. Sorted, and independent of the order of `tools`."""
    named: dict[str, ServerAndTool] = {}
    # Names that need no escaping go first, so they win any collision.
    for tool in sorted(tools, key=lambda tool: (bool(_NOT_IN_A_NAME.search("".join(tool))), tool)):
        name = plain = _NOT_IN_A_NAME.sub("_", "__".join(tool))
        attempt = 0
        while len(name) > MAX_NAME_CHARS or name in named or name in reserved:
            digest = hashlib.sha256("\0".join([*tool, str(attempt)]).encode()).hexdigest()[:_DIGEST_CHARS]
            name = f"{plain[: MAX_NAME_CHARS - _DIGEST_CHARS - 1]}_{digest}"
            attempt += 1
        named[name] = tool
    return dict(sorted(named.items()))


def as_tool_result(result: types.CallToolResult, secrets: Sequence[str]) -> ToolResult:
    parts = [_as_text(block) for block in result.content]
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    # Redacted before it is cut, or half a secret could remain.
    text = storable(redact("\n".join(filter(None, parts)), secrets))
    if len(text) > MAX_RESULT_CHARS:
        text = f"{text[:MAX_RESULT_CHARS]}\n[cut: {len(text) - MAX_RESULT_CHARS} more characters]"
    return ToolResult(text if text.strip() else "[no output]", result.is_error)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[file not shown: {block.resource.uri}]"
        case types.ResourceLink():
            return f"[link: {block.name} {block.uri}]"
        case _:
            return f"[{block.type} not shown: {block.mime_type}]"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the text already holds the structured result. Servers usually send both, and wrap a value that
    is not an object in a single field."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms.extend(structured.values())
    parsed = [_parsed(text) for text in texts]
    return bool(texts) and any(form in (texts, parsed) or form in texts or form in parsed for form in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
