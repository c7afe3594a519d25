"""The one HTTP client for every address that a tenant chose."""

import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpcore2
import httpx2

from sessions_app.core.once import MadeOnce
from sessions_app.core.processor import processor
from sessions_app.core.shares import current_owner
from sessions_app.outbound.deadline import DeadlineStream, connected, seconds_left
from sessions_app.outbound.effort import Throttle
from sessions_app.outbound.failing_hosts import HostCall
from sessions_app.outbound.lookups import addresses_of
from sessions_app.outbound.padding import Padding
from sessions_app.outbound.pool import Pool
from sessions_app.outbound.routing import checked_addresses, cleared_for_proxy, needs_proxy, proxies_by_scheme

QUOTING_ERRORS = (httpx2.RemoteProtocolError, httpx2.ProxyError)  # their messages may quote the response
MAX_RESPONSE_BYTES = 64 * 1024 * 1024  # of a whole stream; what is parsed at once has a far lower limit
_PIECE_BYTES = 8 * 1024


def no_cookies() -> CookieJar:
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


def capped(
    response: httpx2.Response, max_bytes: int, call: HostCall | None = None, throttle: Throttle | None = None
) -> httpx2.Response:
    """Decompressed here, so that the cap counts what will be held in memory."""
    headers = response.headers.copy()
    if encodings := headers.pop("Content-Encoding", ""):
        headers.pop("Content-Length", None)
    return httpx2.Response(
        response.status_code,
        headers=headers,
        stream=_CappedStream(response, max_bytes, call, throttle or Throttle(), encodings),
        extensions=response.extensions,
    )


class TooMuch(httpx2.ReadError):
    """The response is past a limit on its size."""


class _CappedStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(
        self,
        response: httpx2.Response,
        max_bytes: int,
        call: HostCall | None,
        throttle: Throttle,
        encodings: str,
    ) -> None:
        self._response, self._max_bytes, self._call = response, max_bytes, call
        self._throttle, self._encodings = throttle, encodings
        self._received = 0
        self._has_failed = response.is_server_error
        self._padding: Padding = response.extensions["network_stream"].get_extra_info("padding")

    def __iter__(self) -> Iterator[bytes]:
        try:
            self._require_readable()
            for chunk in self._response.iter_bytes():
                for start in range(0, len(self._counted(chunk)), _PIECE_BYTES):
                    seconds_left(late=httpx2.ReadTimeout)  # a compressed body can go long without a read
                    self._throttle.wait()
                    yield chunk[start : start + _PIECE_BYTES]
        except httpx2.RequestError:
            self._has_failed = True
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._require_readable()
        async for chunk in self._response.aiter_bytes():
            yield self._counted(chunk)

    def close(self) -> None:
        self._response.close()
        self._throttle.count()
        if self._call:
            self._call.failed() if self._has_failed else self._call.worked()

    async def aclose(self) -> None:
        await self._response.aclose()

    def _require_readable(self) -> None:
        if "," in self._encodings:  # the outer layer could open to terabytes of padding, which nothing counts
            raise TooMuch("The response is compressed more than once")

    def _counted(self, chunk: bytes) -> bytes:
        self._padding.note_content(len(chunk))
        self._received += len(chunk)
        if self._received > self._max_bytes:
            raise TooMuch(f"The response is larger than {self._max_bytes} bytes")
        return chunk


@MadeOnce
def shared_ssl_context() -> ssl.SSLContext:
    """Loading the trusted certificates costs more than a request."""
    return httpx2.create_ssl_context()


@MadeOnce
def guarded_client() -> httpx2.Client:
    """Shared by all tenants and threads, so never close or change it.

    It raises `PrivateAddress` or `HostAtRest` before connecting, follows no redirect and keeps no cookie.
    """
    return _client(is_guarded=True)


@MadeOnce
def operators_client() -> httpx2.Client:
    """As `guarded_client()`, for an address that the operator chose, private or not. It has connections of
    its own, so no tenant's request can take one over."""
    return _client(is_guarded=False)


def _client(*, is_guarded: bool) -> httpx2.Client:
    return httpx2.Client(
        transport=_ProxyAwareTransport(is_guarded=is_guarded),
        cookies=no_cookies(),
        timeout=httpx2.Timeout(15, connect=5),
        trust_env=False,
    )


class _Stream(DeadlineStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        super().__init__(stream)
        self._padding = Padding()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._padding.note_read(super().read(max_bytes, timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer:
            self._padding.note_request()
            super().write(buffer, timeout)

    def get_extra_info(self, info: str) -> Any:
        return self._padding if info == "padding" else self._stream.get_extra_info(info)


class _Sockets(httpcore2.SyncBackend):
    """Connects to the very addresses that `resolve` gave, so a second DNS answer cannot differ."""

    def __init__(self, resolve: Callable[[str, int], list[str]]) -> None:
        self._resolve = resolve

    def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *rest: Any, **more: Any
    ) -> httpcore2.NetworkStream:
        return _Stream.over(connected(host, self._resolve(host, port), port, timeout))


def _any_address(host: str, port: int) -> list[str]:
    return addresses_of(host)


class _PooledTransport(httpx2.HTTPTransport):
    def __init__(self, sockets: httpcore2.NetworkBackend, proxy: httpcore2.Proxy | None = None) -> None:
        # HTTPTransport has no argument for the socket layer, and the pool is all of its state.
        self._pool = Pool(ssl_context=shared_ssl_context(), network_backend=sockets, proxy=proxy)


class _ProxyAwareTransport(httpx2.BaseTransport):
    def __init__(self, *, is_guarded: bool) -> None:
        self._direct = _PooledTransport(_Sockets(checked_addresses if is_guarded else _any_address))
        self._takes_proxy = cleared_for_proxy if is_guarded else needs_proxy
        self._proxied = {
            scheme: _PooledTransport(_Sockets(_any_address), proxy)
            for scheme, proxy in proxies_by_scheme().items()
        }

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        proxied = self._proxied.get(request.url.scheme)
        processor.wait_for_turn(current_owner())
        call, throttle = HostCall(request.url), Throttle()  # what comes before the body can be costly too
        try:
            transport = proxied if proxied and self._takes_proxy(request.url) else self._direct
            return capped(transport.handle_request(request), MAX_RESPONSE_BYTES, call, throttle)
        except (httpx2.TimeoutException, httpx2.NetworkError, httpx2.RemoteProtocolError):
            throttle.count()
            call.failed()
            raise
