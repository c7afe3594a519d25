import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from sessions_app.outbound.http import guarded_client


class KeepsAlive(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.sockets.add(self.connection)
        self.send_response(200)
        self.send_header("Content-Length", "200000")
        self.end_headers()
        self.wfile.write(b"x" * 200_000)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepsAlive) as server:
        server.sockets, server.url = set(), f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()
    guarded_client.forget()


def test_requests_in_a_row_share_a_connection(site):
    for _ in range(3):
        guarded_client().get(site.url)
    assert len(site.sockets) == 1


def test_a_connection_in_use_or_left_half_read_is_not_lent(site):
    with guarded_client().stream("GET", site.url), guarded_client().stream("GET", site.url):
        pass
    assert len(guarded_client().get(site.url).content) == 200_000
    assert len(site.sockets) == 3


def test_a_connection_that_the_server_closed_is_replaced(site):
    guarded_client().get(site.url)
    next(iter(site.sockets)).shutdown(socket.SHUT_RDWR)
    assert guarded_client().get(site.url).status_code == 200


def test_other_schemes_are_refused():
    with pytest.raises(httpx2.UnsupportedProtocol):
        guarded_client().get("ftp://127.0.0.1/")
