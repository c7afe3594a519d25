"""The Claude Code process, as a transport for the SDK.

The SDK's own transport passes on the worker's whole environment, and waits seconds before ending the process.
"""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from claude_agent_sdk import ProcessError, Transport

from sessions_app.backends.claude_code.home import WORKING_DIRECTORY
from sessions_app.backends.loose_json import parse_object

_LONGEST_LINE_BYTES = 64 * 1024 * 1024
_STDERR_BYTES_KEPT = 2000


class Program(Transport):
    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process = process
        self._input, self._output = process.stdin, process.stdout
        self._stderr_tail = asyncio.create_task(_end_of(process.stderr))

    async def connect(self) -> None:
        """It is already running."""

    def is_ready(self) -> bool:
        return self._process.returncode is None

    async def write(self, data: str) -> None:
        self._input.write(data.encode())
        await self._input.drain()

    async def end_input(self) -> None:
        self._input.close()

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        finished = False
        async for line in self._output:
            if message := parse_object(line):
                finished = finished or message.get("type") == "result"
                yield message
        status = await self._process.wait()  # its transcript is whole only once it has exited
        if not finished:  # without an error the SDK would wait a minute for its greeting
            raise ProcessError("Claude Code ended early", exit_code=status)

    async def close(self) -> None:
        self.kill()
        self._input.close()
        await self._process.wait()

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def exit_report(self) -> str:
        """Waits for the process to end. Returns its exit status and the end of its standard error."""
        return f"exit status {await self._process.wait()}. {await self._stderr_tail}".strip()


@asynccontextmanager
async def running(command: Sequence[str], environment: Mapping[str, str]) -> AsyncIterator[Program]:
    process = await asyncio.create_subprocess_exec(
        *command,
        env=environment,
        cwd=WORKING_DIRECTORY,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        limit=_LONGEST_LINE_BYTES,
        start_new_session=True,  # so that whatever it starts is killed with it
    )
    program = Program(process)
    try:
        yield program
    finally:
        await program.close()


async def _end_of(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(_STDERR_BYTES_KEPT):
        kept = (kept + chunk)[-_STDERR_BYTES_KEPT:]
    return kept.decode(errors="replace")
