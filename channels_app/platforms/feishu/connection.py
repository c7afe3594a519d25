"""The WebSocket mode, which Feishu's console calls a persistent connection.

We keep the socket alive with pings, join events that arrive in several frames, and acknowledge each event.
"""

import logging
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl

from channels_app.platforms import transport
from channels_app.platforms.base import Account, Link, Malformed, PlatformError
from channels_app.platforms.feishu.api import FeishuApi
from channels_app.platforms.feishu.frames import CONTROL, DATA, Frame, decode, encode
from channels_app.platforms.payload import dig, read_object
from channels_app.platforms.sockets import Socket, open_socket

_DEFAULT_INTERVAL_SECONDS = 120
_LONGEST_INTERVAL_SECONDS = 24 * 3600
_MAX_UNANSWERED_PINGS = 2

MAX_HELD_BYTES = 8 * 1024 * 1024
MAX_UNFINISHED_EVENTS = 32
_MAX_PIECES = 1024
_MAX_ID_CHARS = 255
_COUNT = re.compile("[0-9]{1,9}")

logger = logging.getLogger(__name__)


def hold_socket(account: Account, link: Link) -> None:
    endpoint = FeishuApi(account, transport.CHECK_TIMEOUT_SECONDS).socket_endpoint()
    url = dig(endpoint, str, "URL") or ""
    if not url.startswith(("wss://", "ws://") if account.api_base.startswith("http://") else "wss://"):
        raise PlatformError("Feishu gave no secure address for the socket.")
    ping = encode(ping_frame(_service_of(url)))
    heartbeat, pieces = Heartbeat(), Pieces()
    heartbeat.configure(endpoint.get("ClientConfig"))
    with open_socket(url, link) as socket:
        for raw in socket.frames():
            if isinstance(raw, bytes):
                heartbeat.note_frame()
                if event := _read(raw, heartbeat, pieces):
                    _hand_over(*event, link, socket)
            if heartbeat.take_ping(time.monotonic()):
                socket.send(ping)


class Heartbeat:
    def __init__(self) -> None:
        self._interval = _DEFAULT_INTERVAL_SECONDS
        self._pinged_at = float("-inf")
        self._unanswered = 0

    def configure(self, client_config: Any) -> None:
        """The server sends one with the endpoint, and may send another in any pong."""
        interval = dig(client_config, int, "PingInterval") or 0
        if 0 < interval <= _LONGEST_INTERVAL_SECONDS:
            self._interval = interval

    def note_frame(self) -> None:
        self._unanswered = 0

    def take_ping(self, now: float) -> bool:
        """Whether a ping is due, which then counts as sent. Raises `PlatformError`."""
        if now - self._pinged_at < self._interval:
            return False
        if self._unanswered >= _MAX_UNANSWERED_PINGS:
            raise PlatformError("Feishu has stopped answering pings.")
        self._pinged_at = now
        self._unanswered += 1
        return True


@dataclass
class _Unfinished:
    pieces: dict[int, bytes] = field(default_factory=dict)
    size: int = 0


class Pieces:
    """Joins frames. Over a limit, the oldest unfinished event is dropped, and Feishu sends it again."""

    def __init__(self) -> None:
        self._events: dict[tuple[str, int], _Unfinished] = {}

    def add(self, frame: Frame) -> bytes | None:
        """The whole payload, if this frame completes it. Raises `Malformed`."""
        total = _count(frame.headers.get("sum", "1"))
        if total <= 1:
            return frame.payload
        index, message_id = _count(frame.headers.get("seq", "")), frame.headers.get("message_id", "")
        if not (index < total <= _MAX_PIECES and 0 < len(message_id) <= _MAX_ID_CHARS):
            raise Malformed("The frame's sum, seq or message_id is out of range.")
        event = self._events.setdefault((message_id, total), _Unfinished())
        event.size += len(frame.payload) - len(event.pieces.get(index, b""))
        event.pieces[index] = frame.payload
        if len(event.pieces) == total:
            del self._events[message_id, total]
            return b"".join(event.pieces[number] for number in range(total))
        while self._holds_too_much():
            del self._events[next(iter(self._events))]
        return None

    def _holds_too_much(self) -> bool:
        events = self._events.values()
        return len(events) > MAX_UNFINISHED_EVENTS or sum(event.size for event in events) > MAX_HELD_BYTES


def _count(header: str) -> int:
    if not _COUNT.fullmatch(header):
        raise Malformed("The frame's sum or seq is not a count.")
    return int(header)


def ping_frame(service: int) -> Frame:
    return Frame(service=service, method=CONTROL, headers={"type": "ping"})


def acknowledgement(frame: Frame, milliseconds: int) -> Frame:
    return replace(frame, headers={**frame.headers, "biz_rt": str(milliseconds)}, payload=b'{"code": 200}')


def _service_of(url: str) -> int:
    service = dict(parse_qsl(url.partition("?")[2])).get("service_id", "")
    if not re.fullmatch("[0-9]{1,10}", service):
        raise PlatformError("The socket's address from Feishu has no service_id.")
    return int(service)


def _read(raw: bytes, heartbeat: Heartbeat, pieces: Pieces) -> tuple[Frame, bytes] | None:
    """An event's last frame and whole content, once there is one."""
    try:
        frame = decode(raw)
        kind = (frame.method, frame.headers.get("type"))
        if kind == (CONTROL, "pong") and frame.payload:
            heartbeat.configure(read_object(frame.payload, "The pong"))
        elif kind == (DATA, "event") and (content := pieces.add(frame)) is not None:
            return frame, content
    except Malformed as error:
        logger.warning("Skipped a frame from Feishu. %s", error)
    return None


def _hand_over(frame: Frame, content: bytes, link: Link, socket: Socket) -> None:
    began_at = time.monotonic()
    try:
        payload = read_object(content, "The event")
    except Malformed as error:
        # Acknowledged all the same, since a redelivery would be no more readable.
        logger.warning("Skipped an event from Feishu. %s", error)
    else:
        link.receive([payload])
    socket.send(encode(acknowledgement(frame, round((time.monotonic() - began_at) * 1000))))
