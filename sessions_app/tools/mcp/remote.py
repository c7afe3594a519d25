"""MCP over HTTP, with the SDK's transports on our guarded client.

They follow a redirect or an SSE endpoint only within the server's origin, and start no OAuth unless asked.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp import MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from sessions_app.outbound.async_http import guarded_async_client
from sessions_app.tools.mcp.config import uses_sse
from sessions_app.tools.mcp.failures import ServerFault, root_cause

# No read timeout: an event stream is silent between calls, and each call has a limit of its own.
_TIMEOUT = httpx2.Timeout(30, connect=10, read=None)


def remote_transport(server: dict[str, Any], max_response_bytes: int) -> AbstractAsyncContextManager[Any]:
    client = guarded_async_client(
        headers=server.get("headers", {}), timeout=_TIMEOUT, max_response_bytes=max_response_bytes
    )
    return (_sse if uses_sse(server) else _streamable_http)(server["url"], client)


class _Posts:
    """Watches the statuses of a client's POSTs, which the SDK does not pass on."""

    def __init__(self, client: httpx2.AsyncClient) -> None:
        self.last_status = 0
        self._refused = anyio.Event()
        client.event_hooks["response"].append(self._note)

    async def raise_once_refused(self) -> None:
        await self._refused.wait()
        raise ServerFault(f"HTTP {self.last_status}")

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.last_status = response.status_code
            if response.is_error:
                self._refused.set()


@asynccontextmanager
async def _streamable_http(url: str, client: httpx2.AsyncClient) -> AsyncIterator[Any]:
    posts = _Posts(client)
    transport = streamable_http_client(
        url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
    )
    try:
        async with client, transport as streams:
            yield streams
    except Exception as error:
        # After a 400, the server's own message says more than the status.
        if posts.last_status > 400 and isinstance(root_cause(error), MCPError):
            raise ServerFault(f"HTTP {posts.last_status}") from error
        raise


@asynccontextmanager
async def _sse(url: str, client: httpx2.AsyncClient) -> AsyncIterator[Any]:
    posts = _Posts(client)
    transport = sse_client(url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None)
    async with transport as streams, anyio.create_task_group() as watchers:
        watchers.start_soon(posts.raise_once_refused)  # the SDK would leave the request waiting
        yield streams
        watchers.cancel_scope.cancel()
