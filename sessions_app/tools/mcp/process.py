"""The life of a `command` server's process."""

import os
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

import anyio
from anyio.abc import Process

from sessions_app.tools.mcp.commands import require_listed
from sessions_app.tools.mcp.failures import ServerFault

EXIT_GRACE_SECONDS = 1.0  # after its input ends, and again after SIGTERM
_INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "TZ", "USER")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


@asynccontextmanager
async def running(server: dict[str, Any]) -> AsyncIterator[Process]:
    require_listed(server)
    # Looked up on our PATH, so that a tenant's `env` cannot choose the program.
    program = shutil.which(server["command"])
    if program is None:
        raise ServerFault(f"there is no program {server['command']}")
    with TemporaryDirectory(prefix="throughline-mcp-", ignore_cleanup_errors=True) as directory:
        with anyio.CancelScope(shield=True):  # cancelled halfway, a start would leave no process to end
            process = await anyio.open_process(
                [os.path.abspath(program), *server.get("args", [])],
                env=_inherited_environment() | server.get("env", {}),
                cwd=directory,
                stderr=subprocess.DEVNULL,  # it may hold secrets that we do not know and so cannot redact
                start_new_session=True,
            )
        try:
            yield process
        finally:
            with anyio.CancelScope(shield=True):
                await _end(process)


async def exit_status(process: Process) -> int | None:
    """None if it is still running after the grace period."""
    # Not `process.wait()`, which also waits for any child that holds the pipes.
    with anyio.move_on_after(EXIT_GRACE_SECONDS):
        while process.returncode is None:
            await anyio.sleep(0.005)
    return process.returncode


def _inherited_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or (name.upper() in _PROXY_VARIABLES and "@" not in value)
    }


async def _end(process: Process) -> None:
    assert process.stdin
    with anyio.move_on_after(EXIT_GRACE_SECONDS), suppress(OSError, anyio.BrokenResourceError):
        await process.stdin.aclose()
    if await exit_status(process) is None:
        _signal_group(process, signal.SIGTERM)
        await exit_status(process)
    _signal_group(process, signal.SIGKILL)  # also after a clean exit, which can leave children behind
    with anyio.move_on_after(EXIT_GRACE_SECONDS):
        await process.aclose()


def _signal_group(process: Process, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
