"""`guarded_client()` for libraries that need an async client."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import anyio
import httpcore2
import httpx2
from anyio import to_thread
from anyio.lowlevel import RunVar

from sessions_app.outbound.deadline import closed_when
from sessions_app.outbound.effort import Throttle
from sessions_app.outbound.http import capped, no_cookies, shared_ssl_context
from sessions_app.outbound.padding import Padding
from sessions_app.outbound.routing import checked_addresses, cleared_for_proxy, proxies_by_scheme

Result = TypeVar("Result")

_READ_BYTES = 8 * 1024  # in chunks of one byte, even this much is slow to parse
_FREE_SECONDS = 0.1  # of the processor, for each event loop; it covers starting a turn's MCP servers


def guarded_async_client(
    *, headers: Mapping[str, str], timeout: httpx2.Timeout, max_response_bytes: int
) -> httpx2.AsyncClient:
    """A new client, since connections belong to one event loop. The caller closes it. All that the loop's
    thread computes counts against the current tenant."""
    return httpx2.AsyncClient(
        transport=_ProxyAwareTransport(max_response_bytes),
        headers=headers,
        cookies=no_cookies(),
        timeout=timeout,
        trust_env=False,
    )


async def _on_a_thread(look_up: Callable[..., Result], *args: Any) -> Result:
    given_up = threading.Event()
    try:
        return await to_thread.run_sync(closed_when(given_up)(look_up), *args, abandon_on_cancel=True)
    finally:
        given_up.set()


_loop_throttle = RunVar[Throttle]("throttle")  # one for each event loop


async def _rest_if_costly() -> None:
    if (throttle := _loop_throttle.get(None)) is None:
        _loop_throttle.set(throttle := Throttle(_FREE_SECONDS))
    if seconds := throttle.seconds_to_rest():
        await anyio.sleep(seconds)


class _Stream(httpcore2.AsyncNetworkStream):
    def __init__(self, stream: httpcore2.AsyncNetworkStream) -> None:
        self._stream, self._padding = stream, Padding()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        await _rest_if_costly()
        return self._padding.note_read(await self._stream.read(min(max_bytes, _READ_BYTES), timeout))

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._padding.note_request()
        await self._stream.write(buffer, timeout)

    async def start_tls(self, *args: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        return _Stream(await self._stream.start_tls(*args, **options))

    def get_extra_info(self, info: str) -> Any:
        return self._padding if info == "padding" else self._stream.get_extra_info(info)

    async def aclose(self) -> None:
        await self._stream.aclose()


class _Sockets(httpcore2.AnyIOBackend):
    async def connect_tcp(self, *args: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        return _Stream(await super().connect_tcp(*args, **options))


class _GuardedSockets(_Sockets):
    """Connects to the very addresses that were checked, so a second DNS answer cannot differ."""

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *rest: Any, **more: Any
    ) -> httpcore2.AsyncNetworkStream:
        failure: Exception = httpcore2.ConnectError(f"Cannot resolve {host}")
        for address in await _on_a_thread(checked_addresses, host, port):
            try:
                return await super().connect_tcp(address, port, timeout, *rest, **more)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                failure = error
        raise failure


class _PooledTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, sockets: httpcore2.AsyncNetworkBackend, proxy: httpcore2.Proxy | None = None) -> None:
        # AsyncHTTPTransport has no argument for the socket layer, and the pool is all of its state.
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=shared_ssl_context(),
            max_connections=6,  # a client serves one MCP server, which can ask for any number of replies
            # Below the five seconds after which common servers hang up: a request may not be sent twice.
            keepalive_expiry=2,
            network_backend=sockets,
            proxy=proxy,
        )


class _ProxyAwareTransport(httpx2.AsyncBaseTransport):
    def __init__(self, max_response_bytes: int) -> None:
        self._max_response_bytes = max_response_bytes
        self._direct = _PooledTransport(_GuardedSockets())
        self._proxied = {
            scheme: _PooledTransport(_Sockets(), proxy) for scheme, proxy in proxies_by_scheme().items()
        }

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._proxied.get(request.url.scheme)
        if not transport or not await _on_a_thread(cleared_for_proxy, request.url):
            transport = self._direct
        return capped(await transport.handle_async_request(request), self._max_response_bytes)

    async def aclose(self) -> None:
        for transport in (self._direct, *self._proxied.values()):
            await transport.aclose()
