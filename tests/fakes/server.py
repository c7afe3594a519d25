"""The HTTP server under every fake."""

import json
import selectors
import socket
import threading
import time
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is a dict or list (sent as JSON), bytes, or an iterator of bytes (streamed)."""

    body: dict | list | bytes | Iterable[bytes] = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class HangUp(Exception):
    """Raised by a handler or a stream to drop the connection there and then."""


def wait_for(condition, timeout=20):
    """Return the first true value of `condition()`. For what other threads and processes do."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class FakeServer:
    """Serves `handle` on a free loopback port inside a `with` block, and records every request."""

    def __init__(self):
        self.requests = []
        self._crashes = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def handle(self, request):
        raise NotImplementedError

    def __enter__(self):
        self._bell, rung = socket.socketpair()
        self._listening = threading.Thread(target=self._server.serve_until, args=(rung,), daemon=True)
        self._listening.start()
        return self

    def __exit__(self, *_):
        self._bell.close()
        self._listening.join()
        self._server.server_close()
        assert not self._crashes, self._crashes[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False
    timeout = 0

    def serve_until(self, rung):
        """`serve_forever` polls for its end, which either slows every test's end or keeps a core busy."""
        with rung, selectors.DefaultSelector() as selector:
            for one in (self, rung):
                selector.register(one, selectors.EVENT_READ)
            while rung not in [key.fileobj for key, _ in selector.select()]:
                self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        fake = self.server.fake
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, target.path, dict(parse_qsl(target.query)), self.headers, body)
        fake.requests.append(request)
        self.close_connection = True  # a kept connection could outlive its fake and serve the next test
        try:
            self.send(fake.handle(request))
        except (HangUp, ConnectionError):
            pass
        except Exception:
            fake._crashes.append(traceback.format_exc())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = serve

    def send(self, response):
        body, headers = response.body, {"Connection": "close", **response.headers}
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        whole = isinstance(body, bytes)
        headers |= {"Content-Length": len(body)} if whole else {"Transfer-Encoding": "chunked"}
        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if whole:
            self.wfile.write(body)
            return
        for chunk in filter(None, body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
