"""The socket at /ws/v1/events."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine, Mapping
from functools import partial
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import QueryDict
from rest_framework import exceptions, serializers

from channels_app.api.messages import admit_api_message
from channels_app.api.sent import Sent
from channels_app.api.socket import streams
from channels_app.api.socket.binding import chats_in_reach, read_message, sessions_in_reach
from channels_app.api.socket.news import News, send_news
from channels_app.api.socket.streams import TooSlow, Wire
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.problems import as_problem, not_found
from sessions_app.api.socket_access import (
    Identity,
    Principal,
    admit_request,
    key_identity,
    not_authenticated,
    redeem_ticket,
)
from sessions_app.core.errors import Problem
from sessions_app.core.jsonio import load_object
from sessions_app.core.log_context import warn_sparingly
from sessions_app.core.shares import Shares, on_behalf_of
from sessions_app.core.validation import Choice, ExternalId, Flag, StrictSerializer, Words
from sessions_app.events.cursor import EventCursor
from sessions_app.events.live.listening import off_loop
from sessions_app.models import Event
from sessions_app.rules.permissions import Scope
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.api_keys import find_key, find_operator_key

MAX_FOLLOWED = 100  # unanswered messages and watched sessions together
_CLOSE_SECONDS = 60  # how long a stalled client has to read up to the close frame
_CLOSE_CODES = {401: 4401, 403: 4403, 408: 4408, 413: 1009, 503: 1013}

logger = logging.getLogger(__name__)
open_sockets = Shares(settings.THROUGHLINE_MAX_CONNECTIONS, settings.THROUGHLINE_MAX_CONNECTIONS)

Stream = Callable[[], Coroutine[Any, Any, None]]


class Envelope(StrictSerializer):
    type = Choice(["message", "watch", "unwatch", "ping"])
    ref = ExternalId(required=False)


class AboutSession(StrictSerializer):
    session_id = serializers.CharField()


def send_message(principal: Principal, fields: dict[str, Any]) -> Sent:
    principal.require(Scope.MESSAGES)
    with tenant_scope(principal.tenant.pk):
        body = read_message(principal, fields)
        inbound = admit_api_message(principal.tenant, body, is_anonymous=principal.is_anonymous)
        return Sent(inbound, inbound.turn, may_read=Scope.SESSIONS_READ in principal.scopes)


def session_to_watch(principal: Principal, fields: dict[str, Any]) -> str:
    principal.require(Scope.SESSIONS_READ)
    with tenant_scope(principal.tenant.pk):
        return get_or_404(sessions_in_reach(principal).only("pk"), AboutSession.read(fields)["session_id"]).pk


class SocketQuery(StrictSerializer):
    ticket = serializers.CharField(required=False)
    events = Flag(required=False)
    after = serializers.CharField(required=False, allow_blank=True)
    type = Words(child=Choice(Event.Type.values), required=False)
    session_id = serializers.CharField(required=False)


def authorize_socket(scope: Mapping[str, Any], given: Mapping[str, str]) -> tuple[Identity, Principal]:
    identity = redeem_ticket(given["ticket"]) if "ticket" in given else _bearer(dict(scope["headers"]))
    return identity, admit_request(identity)


def open_cursor(principal: Principal, given: Mapping[str, str]) -> EventCursor | None:
    query = SocketQuery.read(given)
    asks_for_events = bool(query.keys() & {"after", "type", "session_id"})
    if not query.get("events", asks_for_events or Scope.EVENTS_READ in principal.scopes):
        return None
    principal.require(Scope.EVENTS_READ)
    cursor = EventCursor(
        principal.tenant.pk, query.get("after"), query.get("type", ()), query.get("session_id", "")
    )
    cursor.with_content = Scope.SESSIONS_READ in principal.scopes
    if principal.bound_to:
        cursor.keep_within(partial(chats_in_reach, principal))
    return cursor


def _bearer(headers: Mapping[bytes, bytes]) -> Identity:
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").strip().partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise exceptions.NotAuthenticated("Send the header Authorization: Bearer <API key>, or ?ticket=.")
    if key := find_key(secret):
        return key_identity(key)
    if find_operator_key(secret):
        raise Problem(403, "wrong_kind_of_key", "An operator key works only under /api/v1/operator.")
    raise not_authenticated("The API key is not valid.")


class Socket(AsyncWebsocketConsumer):
    channel_layer_alias = "none"  # with a layer, a Redis outage would close the socket; see `listening`

    async def refuse(self, problem: Problem) -> None:
        """Reject the handshake, with the HTTP response that REST would give if the server supports that."""
        if "websocket.http.response" not in self.scope.get("extensions", {}):
            await self.close()
            return
        response = problem.response()
        headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
        await self.base_send(
            {"type": "websocket.http.response.start", "status": problem.status, "headers": headers}
        )
        await self.base_send({"type": "websocket.http.response.body", "body": response.content})


class NoSuchSocket(Socket):
    async def connect(self) -> None:
        await self.refuse(not_found("route"))


class EventSocket(Socket):
    def __init__(self) -> None:
        super().__init__()
        self._wire = Wire(self.send)
        self._tasks: set[asyncio.Task[None]] = set()
        self._answers: set[asyncio.Task[None]] = set()
        self._watches: dict[str, asyncio.Task[None]] = {}
        self._is_open = False
        self._until_closed = contextlib.ExitStack()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with self._until_closed:
            try:
                await super().__call__(scope, receive, send)
            finally:
                self._stop_streams()

    async def connect(self) -> None:
        try:
            given = {name: ",".join(values) for name, values in QueryDict(self.scope["query_string"]).lists()}
            self._identity, principal = await off_loop(lambda: authorize_socket(self.scope, given))
            self._take_place(principal.tenant.pk)
            cursor = await off_loop(lambda: open_cursor(principal, given))
        except Exception as error:
            await self.refuse(as_problem(error))
            return
        await self.accept()
        self._is_open = True
        last_event_id = cursor.started_after if cursor else None
        news = News(principal)
        await self._wire.send("ready", scopes=sorted(principal.scopes), last_event_id=last_event_id)
        self._start(partial(streams.watch_access, self._identity, principal))
        if cursor:
            self._start(partial(streams.send_events, self._wire, cursor))
        if principal.bound_to and principal.scopes & {Scope.MESSAGES, Scope.SESSIONS_READ}:
            self._start(partial(send_news, self._wire, news))

    def _take_place(self, tenant_id: str) -> None:
        if not open_sockets.take(tenant_id):
            warn_sparingly(logger, "Refusing WebSockets of %s, which has too many open.", tenant_id)
            raise Problem(429, "too_many_sockets", "The tenant has too many sockets open.", retry_after=10)
        self._until_closed.callback(open_sockets.give_back, tenant_id)
        self._until_closed.enter_context(on_behalf_of(tenant_id))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._is_open:
            await self._run_or_close(partial(self._take_frame, bytes_data or (text_data or "").encode()))

    async def _take_frame(self, raw: bytes) -> None:
        if len(raw) > (limit := settings.THROUGHLINE_MAX_BODY_BYTES):
            raise Problem(413, "body_too_large", f"The frame is larger than the limit of {limit:,} bytes.")
        ref = None
        try:
            try:
                fields = await off_loop(lambda: load_object(raw))
                envelope = Envelope.read({name: fields.pop(name, None) for name in ("type", "ref")})
                ref = envelope.get("ref")
            finally:  # an invalid frame also counts against the rate limit
                principal = await off_loop(lambda: admit_request(self._identity))
            await self._carry_out(envelope["type"], principal, ref, fields)
        except (TooSlow, OSError):
            raise
        except Exception as error:
            problem = as_problem(error)
            if problem.status == 401 or problem.code == "tenant_suspended":
                raise
            await self._wire.send_problem(problem, ref)

    async def _carry_out(
        self, kind: str, principal: Principal, ref: str | None, fields: dict[str, Any]
    ) -> None:
        match kind:
            case "message":
                await self._message(principal, ref, fields)
            case "watch":
                await self._watch(principal, ref, fields)
            case "unwatch":
                self._unwatch(AboutSession.read(fields)["session_id"])
                await self._wire.send("ack", ref=ref)
            case "ping":
                await self._wire.send("ack", ref=ref)

    async def _message(self, principal: Principal, ref: str | None, fields: dict[str, Any]) -> None:
        self._require_room()
        sent = await off_loop(lambda: send_message(principal, fields))
        await self._wire.send("ack", ref=ref, **sent.acknowledgement)
        if not (turn := sent.turn):
            await self._wire.send("reply", ref=ref, **sent.acknowledgement)
            return

        async def answer() -> None:
            try:
                await streams.send_answer(self._wire, ref, turn.session_id, turn.pk, sent.look)
            except Problem as problem:
                if problem.status != 404:  # its session was deleted, which is no reason to close
                    raise
                await self._wire.send_problem(problem, ref)

        self._answers.add(task := self._start(answer))
        task.add_done_callback(self._answers.discard)

    async def _watch(self, principal: Principal, ref: str | None, fields: dict[str, Any]) -> None:
        session_id = await off_loop(lambda: session_to_watch(principal, fields))
        self._unwatch(session_id)
        self._require_room()
        await self._wire.send("ack", ref=ref)
        self._watches[session_id] = self._start(partial(streams.send_deltas, self._wire, ref, session_id))

    def _unwatch(self, session_id: str) -> None:
        if task := self._watches.pop(session_id, None):
            task.cancel()

    def _require_room(self) -> None:
        if len(self._answers) + len(self._watches) >= MAX_FOLLOWED:
            detail = f"A socket is at its limit of {MAX_FOLLOWED} unanswered messages and watched sessions."
            raise Problem(429, "too_many_streams", detail)

    def _start(self, stream: Stream) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(self._run_or_close(stream)))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run_or_close(self, stream: Stream) -> None:
        try:
            if self._is_open:
                await stream()
        except OSError:  # the client has left
            self._stop_streams()
        except Exception as error:
            if self._is_open:
                await self._end(as_problem(error))

    async def _end(self, problem: Problem) -> None:
        self._stop_streams()
        with contextlib.suppress(TooSlow, OSError, RuntimeError):
            if not isinstance(problem, TooSlow):
                await self._wire.send_problem(problem)
        with contextlib.suppress(OSError, RuntimeError):  # a timeout, or it has closed already
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.close(_CLOSE_CODES.get(problem.status, 1011), problem.code)

    def _stop_streams(self) -> None:
        self._is_open = False
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
