"""The one HTTP client for every address that a tenant chose."""

import socket
from collections.abc import Iterable, Iterator
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpcore2
import httpx2
from django.conf import settings

from sessions_app.outbound.deadline import DeadlineSockets
from sessions_app.outbound.guard import check_destination

MAX_RESPONSE_BYTES = 64 * 1024 * 1024
_DEFAULT_PORTS = {"http": 80, "https": 443}
# No cap on connections: the worker's threads are the cap, and one slow host must not queue the others.
_MAX_IDLE_CONNECTIONS = 50


@cache
def guarded_client() -> httpx2.Client:
    """Shared by all tenants and threads, so never close or change it.

    It raises `PrivateAddress` before connecting, follows no redirect and keeps no cookie.
    """
    return httpx2.Client(
        transport=_ProxyAwareTransport(),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=httpx2.Timeout(15, connect=5),
        trust_env=False,
    )


def _resolve(host: str, port: int) -> list[str]:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class _GuardedSockets(DeadlineSockets):
    """Connects to the very addresses that were checked, so a second DNS answer cannot differ."""

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.NetworkStream:
        addresses = _resolve(host, port)
        check_destination(host, port, addresses, settings.THROUGHLINE_PRIVATE_HOSTS)
        failure: Exception = httpcore2.ConnectError(f"Cannot resolve {host}")
        for address in addresses:
            try:
                return super().connect_tcp(address, port, timeout, local_address, socket_options)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                failure = error
        raise failure


class _PooledTransport(httpx2.HTTPTransport):
    def __init__(self, sockets: httpcore2.NetworkBackend, proxy: httpcore2.Proxy | None = None) -> None:
        # HTTPTransport has no argument for the socket layer, and the pool is all of its state.
        self._pool = httpcore2.ConnectionPool(
            ssl_context=httpx2.create_ssl_context(),
            max_connections=None,
            max_keepalive_connections=_MAX_IDLE_CONNECTIONS,
            keepalive_expiry=5,
            network_backend=sockets,
            proxy=proxy,
        )


def _proxy_at(url: str) -> httpcore2.Proxy:
    proxy = httpx2.Proxy(url if "://" in url else f"http://{url}")
    tls = httpx2.create_ssl_context() if proxy.url.scheme == "https" else None
    return httpcore2.Proxy(str(proxy.url), auth=proxy.raw_auth, ssl_context=tls)


class _ProxyAwareTransport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._direct = _PooledTransport(_GuardedSockets())
        proxies = getproxies()
        self._proxied = {
            scheme: _PooledTransport(DeadlineSockets(), _proxy_at(url))
            for scheme in _DEFAULT_PORTS
            if (url := proxies.get(scheme))
        }

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        response = self._transport_for(request.url).handle_request(request)
        # Decompressed here, so that the cap counts what will be held in memory.
        headers = response.headers.copy()
        if headers.pop("Content-Encoding", None):
            headers.pop("Content-Length", None)
        return httpx2.Response(
            response.status_code,
            headers=headers,
            stream=_CappedStream(response),
            extensions=response.extensions,
        )

    def _transport_for(self, url: httpx2.URL) -> httpx2.BaseTransport:
        if url.scheme not in self._proxied:
            return self._direct
        host, port = url.raw_host.decode(), url.port or _DEFAULT_PORTS[url.scheme]
        if proxy_bypass(f"{host}:{port}"):
            return self._direct
        check_destination(host, port, _resolve(host, port), settings.THROUGHLINE_PRIVATE_HOSTS)
        return self._proxied[url.scheme]


class _CappedStream(httpx2.SyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        received = 0
        for chunk in self._response.iter_bytes():
            received += len(chunk)
            if received > MAX_RESPONSE_BYTES:
                raise httpx2.ReadError(f"The response is larger than {MAX_RESPONSE_BYTES} bytes")
            yield chunk

    def close(self) -> None:
        self._response.close()
