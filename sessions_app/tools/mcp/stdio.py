"""MCP over a process's pipes.

The SDK's own transport reads lines of any length and leaves a server's children running once it has exited.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from sessions_app.text import storable
from sessions_app.tools.mcp.failures import ServerFault
from sessions_app.tools.mcp.process import exit_status, running

Streams = tuple[MemoryObjectReceiveStream[SessionMessage], MemoryObjectSendStream[SessionMessage]]


@asynccontextmanager
async def stdio_transport(server: dict[str, Any], max_message_bytes: int) -> AsyncIterator[Streams]:
    from_server, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_server = anyio.create_memory_object_stream[SessionMessage]()
    with from_server, incoming, outgoing, to_server:
        async with running(server) as process, anyio.create_task_group() as pumps:
            pumps.start_soon(_read, process, from_server, max_message_bytes)
            pumps.start_soon(_write, process, to_server)
            yield incoming, outgoing
            pumps.cancel_scope.cancel()


async def _read(process: Process, messages: MemoryObjectSendStream[SessionMessage], max_bytes: int) -> None:
    assert process.stdout
    lines = BufferedByteReceiveStream(process.stdout)
    while True:
        try:
            line = await lines.receive_until(b"\n", max_bytes)
        except anyio.DelimiterNotFound:
            raise ServerFault(f"it sent a message larger than {max_bytes} bytes") from None
        except anyio.IncompleteRead:
            status = await exit_status(process)
            ending = "closed its output" if status is None else f"exited with status {status}"
            raise ServerFault(f"its program {ending}") from None
        try:
            message = _parse(line)
        except (ValueError, RecursionError):
            await anyio.sleep(0)  # a banner or a stray print; a flood of them must not block a timeout
            continue
        with suppress(anyio.BrokenResourceError):  # the session is closing
            await messages.send(message)


def _parse(line: bytes) -> SessionMessage:
    # Mended first: the SDK's parser refuses half a surrogate pair, which JavaScript leaves when it cuts text.
    text = storable(json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False))
    return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))


async def _write(process: Process, messages: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for outgoing in messages:
        line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):  # `_read` reports it
            await process.stdin.send(line.encode())
