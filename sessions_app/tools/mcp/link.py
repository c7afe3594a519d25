"""The link to one server, from start to end. Its coroutines share one event loop."""

import json
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import anyio
from mcp import Client, ClientSession
from mcp.types import CallToolResult, Implementation, Tool

from sessions_app.tools.mcp.failures import ServerFault, describe
from sessions_app.tools.mcp.listing import ListingRepair, list_tools
from sessions_app.tools.mcp.remote import remote_transport
from sessions_app.tools.mcp.stdio import stdio_transport

MAX_MESSAGE_BYTES = 16 * 1024 * 1024


class ServerLink:
    def __init__(self, name: str, server: dict[str, Any], secrets: Sequence[str]) -> None:
        self.tools: Future[list[Tool]] = Future()  # or why the server did not start
        self._server = server
        self._repair = ListingRepair(name, secrets)
        self._session: ClientSession | None = None
        self._calls: set[anyio.CancelScope] = set()
        self._ending = "it is closed"

    async def hold_open(self) -> None:
        """Runs until it is cancelled or the server fails."""
        try:
            async with self._client() as client:
                tools = await list_tools(client.session)
                self._session = client.session
                self.tools.set_result(tools)
                await anyio.sleep_forever()
        except Exception as error:
            self._ending = describe(error)
            if not self.tools.done():
                self.tools.set_exception(error)
        finally:
            self._session = None
            for call in self._calls:
                call.cancel()

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        _require_sendable(arguments)
        if self._session:
            with anyio.CancelScope() as scope:
                self._calls.add(scope)
                try:
                    # Not `Client.call_tool`, which sends a call again after some answers.
                    result = await self._session.call_tool(tool, arguments, allow_input_required=True)
                finally:
                    self._calls.remove(scope)
                if not isinstance(result, CallToolResult):
                    raise ServerFault("it asked for further input, which is not supported")
                return result
        raise ServerFault(self._ending)

    def _client(self) -> Client:
        transport = stdio_transport if "command" in self._server else remote_transport
        # With no callbacks, the SDK offers no sampling, roots or elicitation.
        return Client(
            transport(self._server, MAX_MESSAGE_BYTES),
            client_info=Implementation(name="throughline", version="1"),
            middleware=[self._repair],
            cache=None,
            validate_tool_results=False,  # that would run a server's regular expressions in our process
        )


def _require_sendable(arguments: dict[str, Any]) -> None:
    """Failing to encode them later, inside a transport, would end the whole link."""
    try:
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError):
        raise ServerFault("the arguments cannot be written as JSON in UTF-8") from None
