"""A WebSocket to an address that a tenant or a platform chose, past the same guard as HTTP.

The library's own client starts two threads for each connection. This one drives the library's protocol on the
caller's thread, so pings are sent and answered only while the caller keeps calling `receive`.
"""

import math
import selectors
import socket as network
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.request import getproxies

import httpcore2
import httpx2
from websockets.client import ClientProtocol
from websockets.exceptions import WebSocketException
from websockets.frames import DATA_OPCODES, OK_CLOSE_CODES, CloseCode, Frame, Opcode
from websockets.protocol import State
from websockets.sync.client import reconnect
from websockets.sync.utils import Deadline
from websockets.uri import WebSocketURI, parse_uri

from sessions_app.outbound.buffers import Buffer
from sessions_app.outbound.deadline import DeadlineStream, closed_when, connected, time_limit
from sessions_app.outbound.http import shared_ssl_context
from sessions_app.outbound.routing import checked_addresses, cleared_for_proxy

OPEN_SECONDS: float = 10
WRITE_SECONDS: float = 10
PING_SECONDS: float = 20  # between pings, and for the answer to one
MAX_MESSAGE_BYTES = 1024 * 1024  # as much as a webhook may hold
_CONNECT_SECONDS = 5  # for each address
_CLOSE_SECONDS = 2
_READ_BYTES = 16 * 1024
_GLANCE_SECONDS = 0.001
_NETWORK_ERRORS = (httpcore2.NetworkError, httpcore2.TimeoutException, httpx2.TimeoutException)
OPENING_ERRORS = (*_NETWORK_ERRORS, WebSocketException, OSError, ValueError, httpx2.InvalidURL)


class SocketClosed(Exception):
    """The server closed the socket in the normal way."""


class SocketLost(Exception):
    """The connection broke, fell silent, or broke the protocol or a limit."""

    def __init__(self, code: int | None = None) -> None:
        self.code = code  # with which the server closed it, if it did


class WebSocket:
    def __init__(self, stream: DeadlineStream, target: WebSocketURI, buffer: Buffer) -> None:
        self._stream, self._buffer = stream, buffer
        # With no compression, or one read could open to many messages.
        self._protocol = ClientProtocol(target, max_size=MAX_MESSAGE_BYTES)
        self._messages: deque[str | bytes] = deque()
        self._unfinished, self._is_text = bytearray(), False
        self.bell: network.socket | None = None  # `receive` stops waiting once it can be read
        self._ping_at, self._give_up_at = time.monotonic() + PING_SECONDS, math.inf

    def receive(self, seconds: float) -> str | bytes | None:
        """The next message, or None if one read of up to `seconds` did not complete one. Raises `NoRoom`."""
        if not self._messages:
            self._require_open()
            self._buffer.resize(len(self._protocol.reader.buffer) + len(self._unfinished))
            with _lost_if_broken(), time_limit(seconds + WRITE_SECONDS):
                try:  # TLS may hold bytes that waiting on the socket would not show, so a read comes first
                    self._read(_GLANCE_SECONDS if self.bell else seconds)
                except httpcore2.ReadTimeout:
                    self._wait_with_bell(seconds)
                self._keep_alive()
                self._flush()
        return self._messages.popleft() if self._messages else None

    @property
    def has_unread(self) -> bool:
        return bool(self._messages)

    def send(self, message: str | bytes) -> None:
        self._require_open()
        if isinstance(message, str):
            self._protocol.send_text(message.encode(errors="replace"))
        else:
            self._protocol.send_binary(message)
        with _lost_if_broken(), time_limit(WRITE_SECONDS):
            self._flush()

    def stop_pings(self) -> None:
        """For a protocol with heartbeats of its own, whose server need not answer ours."""
        self._ping_at = self._give_up_at = math.inf

    def _wait_with_bell(self, seconds: float) -> None:
        if self.bell:
            with selectors.DefaultSelector() as selector:
                for one in (self.bell, self._stream.get_extra_info("socket")):
                    selector.register(one, selectors.EVENT_READ)
                selector.select(seconds)

    def _shake_hands(self) -> None:
        request = self._protocol.connect()
        request.headers["User-Agent"] = "Throughline"
        self._protocol.send_request(request)
        self._flush()
        while self._protocol.state is State.CONNECTING and not self._protocol.handshake_exc:
            self._read(None)
        if self._protocol.handshake_exc:
            raise self._protocol.handshake_exc

    def _say_goodbye(self, code: int) -> None:
        """Waits for the server's own goodbye, since hanging up at once could lose what we last sent."""
        if self._protocol.state is State.OPEN and time.monotonic() < self._give_up_at:
            self._protocol.send_close(code)
            with suppress(*_NETWORK_ERRORS), time_limit(_CLOSE_SECONDS):
                self._flush()
                for _ in range(4):  # a flood is not read to its end
                    if self._protocol.close_rcvd or not (received := self._stream.read(_READ_BYTES)):
                        return
                    self._protocol.receive_data(received)

    def _require_open(self) -> None:
        if self._protocol.state is not State.OPEN:
            goodbye = self._protocol.close_rcvd
            is_normal = goodbye and goodbye.code in OK_CLOSE_CODES and not self._protocol.parser_exc
            raise SocketClosed if is_normal else SocketLost(goodbye.code if goodbye else None)

    def _read(self, seconds: float | None) -> None:
        if received := self._stream.read(_READ_BYTES, seconds):
            self._protocol.receive_data(received)
        else:
            self._protocol.receive_eof()
        for event in self._protocol.events_received():
            if isinstance(event, Frame):
                self._take(event)

    def _take(self, frame: Frame) -> None:
        if frame.opcode is Opcode.PONG:
            self._give_up_at = math.inf
        elif frame.opcode in DATA_OPCODES:
            if frame.opcode is not Opcode.CONT:
                self._is_text = frame.opcode is Opcode.TEXT
            self._unfinished += frame.data
            if frame.fin:
                whole, self._unfinished = self._unfinished, bytearray()
                self._messages.append(whole.decode() if self._is_text else bytes(whole))
                self._give_up_at = math.inf  # the pong may be behind a backlog

    def _keep_alive(self) -> None:
        if (now := time.monotonic()) >= self._give_up_at:
            raise SocketLost
        if now >= self._ping_at and self._protocol.state is State.OPEN:
            self._protocol.send_ping(b"")
            self._ping_at = now + PING_SECONDS
            self._give_up_at = min(self._give_up_at, self._ping_at)

    def _flush(self) -> None:
        if outgoing := b"".join(self._protocol.data_to_send()):
            self._stream.write(outgoing)


@contextmanager
def _lost_if_broken() -> Iterator[None]:
    try:
        yield
    except (*_NETWORK_ERRORS, UnicodeDecodeError) as error:
        raise SocketLost from error


@contextmanager
def guarded_websocket(
    url: str, stopped: threading.Event, close_code: int = CloseCode.NORMAL_CLOSURE
) -> Iterator[WebSocket]:
    """Opening raises `Stopped`, `PrivateAddress` or one of `OPENING_ERRORS`, which may quote the URL. It
    follows no redirect."""
    target = parse_uri(url)
    with ExitStack() as stack:
        with time_limit(OPEN_SECONDS), closed_when(stopped):
            stream = stack.enter_context(closing(_stream_to(url, target)))
            if target.secure:
                stream = stack.enter_context(closing(stream.start_tls(shared_ssl_context(), target.host)))
            socket = WebSocket(stream, target, stack.enter_context(closing(Buffer())))
            socket._shake_hands()
        stack.callback(socket._say_goodbye, close_code)
        yield socket


def _stream_to(url: str, target: WebSocketURI) -> DeadlineStream:
    scheme = "https" if target.secure else "http"
    proxy = getproxies().get(scheme)
    if proxy and cleared_for_proxy(httpx2.URL(scheme=scheme, host=target.host, port=target.port)):
        tunnel = reconnect(url, proxy=proxy if "://" in proxy else f"http://{proxy}")
        return DeadlineStream.over(tunnel.open_socket(Deadline(OPEN_SECONDS)))
    addresses = checked_addresses(target.host, target.port)
    return DeadlineStream.over(connected(target.host, addresses, target.port, _CONNECT_SECONDS))
