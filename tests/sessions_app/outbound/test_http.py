import gzip
import ssl
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat

import anyio
import httpx2
import pytest

from sessions_app.outbound import http
from sessions_app.outbound.async_http import guarded_async_client
from sessions_app.outbound.deadline import time_limit
from sessions_app.outbound.guard import PrivateAddress
from sessions_app.outbound.http import guarded_client, shared_ssl_context
from tests.fakes.raw import RawServer, dripping
from tests.fakes.server import FakeServer, Response
from tests.support.certificates import write_certificate

OK = b"HTTP/1.1 200 OK\r\n"


class Site(FakeServer):
    """Also stands for a proxy, by answering in the destination's place."""

    def __init__(self, certificate=None):
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        self.response = Response(b"ok")
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = f"https://{self.address}"

    def handle(self, request):
        return self.response


def forget_environment():
    """The clients read it once."""
    guarded_client.forget()
    shared_ssl_context.forget()


@pytest.fixture(autouse=True)
def fresh_client():
    forget_environment()
    yield
    forget_environment()


@pytest.fixture(params=["sync", "async"])
def get(request):
    """Get each URL with one client, and return the last response."""

    async def get_async(*urls):
        async with guarded_async_client(
            headers={}, timeout=httpx2.Timeout(15), max_response_bytes=http.MAX_RESPONSE_BYTES
        ) as client:
            return [await client.get(url) for url in urls][-1]

    if request.param == "async":
        return lambda *urls: anyio.run(get_async, *urls)
    return lambda *urls: [guarded_client().get(url) for url in urls][-1]


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def proxy(monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        yield proxy


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path)


@pytest.mark.parametrize("entries", [[], ["127.0.0.1:1"], ["127.1.0.0/16"]])
def test_an_unlisted_private_address_is_not_called(get, site, settings, entries):
    settings.THROUGHLINE_PRIVATE_HOSTS = entries
    with pytest.raises(PrivateAddress, match="THROUGHLINE_PRIVATE_HOSTS"):
        get(site.url)
    assert not site.requests


@pytest.mark.parametrize("entry", ["127.0.0.1", "127.0.0.1:{port}", "127.0.0.0/8"])
def test_a_listed_address_is_called(get, site, settings, entry):
    settings.THROUGHLINE_PRIVATE_HOSTS = [entry.format(port=site.port)]
    assert get(site.url).text == "ok"


def test_a_redirect_is_not_followed(get, site):
    site.response = Response(status=302, headers={"Location": f"{site.url}/next"})
    assert (get(site.url).status_code, len(site.requests)) == (302, 1)


def test_no_cookie_is_kept(get, site):
    site.response = Response(headers={"Set-Cookie": "tenant=acme"})
    get(site.url, site.url)
    assert "Cookie" not in site.requests[1].headers


def test_the_size_cap_counts_decompressed_bytes(get, site, monkeypatch):
    site.response = Response(gzip.compress(b"x" * 5000), headers={"Content-Encoding": "gzip"})
    assert get(site.url).content == b"x" * 5000
    monkeypatch.setattr(http, "MAX_RESPONSE_BYTES", 1000)
    with pytest.raises(httpx2.ReadError, match="larger than"):
        get(site.url)


def test_a_time_limit_ends_an_endless_body_and_ends_with_its_block(site):
    site.response = Response(repeat(b"."))
    with time_limit(0.1), pytest.raises(httpx2.TimeoutException):
        guarded_client().get(site.url)
    site.response = Response(b"ok")
    assert guarded_client().get(site.url).text == "ok"


@pytest.mark.parametrize(
    ("scheme", "start"),
    [("http", b"HTTP/1.1 200 OK\r\nX: "), ("http", OK + b"\r\n"), ("https", b"\x16\x03\x03\x3f\xff")],
    ids=["headers", "body", "TLS handshake"],
)
def test_a_time_limit_ends_what_drips(scheme, start):
    guarded_client()
    with RawServer(lambda _: dripping(start)) as server:
        with time_limit(0.5), pytest.raises(httpx2.TimeoutException):
            guarded_client().get(f"{scheme}://{server.address}")
        assert server.hung_up.wait(10)


@pytest.mark.parametrize(
    ("start", "for_ever", "cause"),
    [
        (OK, b"X: y\r\n", "buffer too long"),
        (b"", b"HTTP/1.1 102 %s\r\n\r\n" % (b"x" * 1000), "without content"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1;%s\r\nx\r\n" % (b"x" * 9000), "without content"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X: y\r\n", "buffer too long"),
        (OK + b"Content-Encoding: gzip\r\n\r\n", gzip.compress(b""), "without content"),
        (OK + b"Content-Encoding: gzip, gzip\r\n\r\n", gzip.compress(gzip.compress(b"")), "more than once"),
    ],
    ids=["headers", "interim responses", "chunk extensions", "trailers", "empty gzip", "gzip in gzip"],
)
def test_a_flood_that_is_not_content_is_hung_up_on(get, start, for_ever, cause):
    with RawServer(lambda _: chain([start], repeat(for_ever * 100))) as server:
        with pytest.raises(httpx2.TransportError, match=cause):
            get(f"http://{server.address}")
        assert server.hung_up.wait(10)


def test_a_long_body_is_no_flood_and_nor_are_many_responses_on_one_connection(get):
    body = b"x" * 2**20
    headers = OK + b"X: %s\r\nContent-Length: 0\r\n\r\n" % body[:60_000]
    long = OK + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    answers = iter([headers] * 6 + [long])
    with RawServer(lambda _: [next(answers)], keeps_answering=True) as server:
        assert get(*[f"http://{server.address}"] * 7).content == body
        assert server.connections == 1


def test_a_time_limit_holds_through_a_proxy(site, proxy):
    proxy.response = Response(repeat(b"."))
    with time_limit(0.1), pytest.raises(httpx2.TimeoutException):
        guarded_client().get(site.url)


def test_the_proxy_need_not_be_listed(get, site, proxy, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = [site.address]
    get(site.url)
    assert (proxy.requests[0].headers["Host"], site.requests) == (site.address, [])


def test_a_listed_proxy_does_not_open_the_destination(get, site, proxy, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = [proxy.address]
    with pytest.raises(PrivateAddress, match=site.address):
        get(site.url)
    assert proxy.requests == site.requests == []


def test_https_is_tunnelled_with_the_proxys_password(get, site, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"user:word@{proxy.address}")
    proxy.response = Response(status=403)
    with pytest.raises(httpx2.ProxyError):
        get(f"https://{site.address}")
    (request,) = proxy.requests
    assert (request.method, request.headers["Host"]) == ("CONNECT", site.address)
    assert request.headers["Proxy-Authorization"] == f"Basic {b64encode(b'user:word').decode()}"


def test_no_proxy_goes_direct_and_is_still_guarded(get, site, proxy, monkeypatch, settings):
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.1")
    get(site.url)
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    with pytest.raises(PrivateAddress):
        get(site.url)
    assert (len(site.requests), proxy.requests) == (1, [])


def test_a_certificate_is_trusted_only_through_ssl_cert_file(get, certificate, monkeypatch):
    with Site(certificate) as site:
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            get(site.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        forget_environment()
        assert get(site.url).text == "ok"


@pytest.mark.parametrize("shared", [guarded_client, shared_ssl_context])
def test_threads_that_start_together_load_the_certificates_once(shared, monkeypatch):
    """Each load takes about a megabyte, and a thousand bots start polling at once."""
    loads, load, together = [], httpx2.create_ssl_context, threading.Barrier(20)
    monkeypatch.setattr(httpx2, "create_ssl_context", lambda: loads.append(time.sleep(0.05)) or load())

    def ask(_):
        together.wait()
        return shared()

    with ThreadPoolExecutor(20) as pool:
        got = set(pool.map(ask, range(20)))

    assert (len(got), len(loads)) == (1, 1)
