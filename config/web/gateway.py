"""The slow parts of an HTTP request, done on the event loop so that they hold no thread:
receiving the body, waiting for a turn, and streaming its answer."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from channels_app.inbound.webhooks import HAND_OVER_KEY, WEBHOOK_PATH
from sessions_app.api.common import waiting
from sessions_app.api.common.bodies import body_limit
from sessions_app.api.common.waiting import (
    WAITS_KEY,
    Deferred,
    DeferredResponse,
    DeferredStream,
    Ending,
    Wait,
)
from sessions_app.core.log_context import logged_as
from sessions_app.events.live.deltas import watching
from sessions_app.events.live.listening import off_loop
from sessions_app.events.live.turn_ends import TurnEndPoller

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[..., Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

_CHECK_SECONDS = 2  # for a client that has left, or a server that is stopping


class Gateway:
    def __init__(self, app: App, for_webhooks: App | None = None) -> None:
        self._app, self._for_webhooks = app, for_webhooks or app
        self._poller = TurnEndPoller()
        self.is_closing = False  # once set, waiting requests are answered early

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        body = await _read_body(receive, body_limit(scope["path"]))
        if body is None:
            return
        waits: list[Deferred] = []
        held_back: list[Event] = []
        handed_over: list[bool] = []

        async def replay_body() -> Event:
            return {"type": "http.request", "body": body}

        async def send_unless_waiting(event: Event) -> None:
            if waits or handed_over:
                held_back.append(event)
            else:
                await send(event)

        headers = _with(scope["headers"], {b"content-length": b"%d" % len(body)})
        scope = {**scope, "headers": headers}
        if WEBHOOK_PATH.fullmatch(scope["path"]):
            await self._for_webhooks({**scope, HAND_OVER_KEY: handed_over}, replay_body, send_unless_waiting)
            if handed_over:
                await self._app(scope, replay_body, send)
            return
        await self._app({**scope, WAITS_KEY: waits}, replay_body, send_unless_waiting)
        if not waits:
            return
        deferred, headers = waits[0], held_back[0]["headers"]
        hung_up = asyncio.ensure_future(receive())
        try:
            async with self._poller.watching(deferred.wait.turn_id) as maybe_finished:
                pending = _PendingRequest(self, deferred.wait, maybe_finished, hung_up)
                with logged_as(tenant_id=deferred.wait.tenant_id, turn_id=deferred.wait.turn_id):
                    if isinstance(deferred, DeferredStream):
                        await _stream(deferred, pending, headers, send)
                    else:
                        await _respond(deferred, pending, headers, send)
        finally:
            hung_up.cancel()


class _PendingRequest:
    """A wait under way. It goes to the database only when it has a reason to."""

    def __init__(
        self, gateway: Gateway, wait: Wait[Any], maybe_finished: asyncio.Event, hung_up: asyncio.Future[Event]
    ) -> None:
        self._gateway, self._wait, self._hung_up = gateway, wait, hung_up
        self._maybe_finished, self._deadline = maybe_finished, time.monotonic() + wait.seconds

    async def outcome_so_far(self) -> Any:
        cut_off = self._cut_off()
        if not (cut_off or self._maybe_finished.is_set()):
            return None
        self._maybe_finished.clear()
        return await off_loop(lambda: self._wait.look(cut_off))

    async def outcome(self) -> Any:
        while (outcome := await self.outcome_so_far()) is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._maybe_finished.wait(), self.check_within)
        return outcome

    def _cut_off(self) -> Ending | None:
        if self._hung_up.done():
            return Ending.HUNG_UP
        if self._gateway.is_closing:
            return Ending.SERVER_STOPPING
        return Ending.TIMED_OUT if time.monotonic() >= self._deadline else None

    @property
    def check_within(self) -> float:
        return min(_CHECK_SECONDS, self._deadline - time.monotonic())


async def _respond(
    deferred: DeferredResponse, pending: _PendingRequest, headers: Headers, send: Send
) -> None:
    try:
        response = await pending.outcome()
    except Exception as error:
        response = deferred.on_error(error)
    own = {name.lower().encode(): value.encode() for name, value in response.items()}
    if isinstance(response, Response):
        body, own[b"content-type"] = JSONRenderer().render(response.data), b"application/json"
    else:
        body = response.content
    headers = _with(headers, own | {b"content-length": b"%d" % len(body)})
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _stream(deferred: DeferredStream, pending: _PendingRequest, headers: Headers, send: Send) -> None:
    async def write(events: bytes) -> None:
        await send({"type": "http.response.body", "body": events, "more_body": True})

    headers = [(name, value) for name, value in headers if name.lower() != b"content-length"]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await write(deferred.format.opening())
    try:
        closing = deferred.format.closing(await _relay_deltas(deferred, pending, write))
    except Exception as error:
        closing = deferred.format.failure(error)
    await send({"type": "http.response.body", "body": closing})


async def _relay_deltas(
    deferred: DeferredStream, pending: _PendingRequest, write: Callable[[bytes], Awaitable[None]]
) -> Any:
    """Returns the wait's outcome."""
    wait, written_at = deferred.wait, time.monotonic()
    async with watching(deferred.session_id, wait.turn_id) as watch:
        while True:
            events = b"".join(map(deferred.format.more, await watch.read(pending.check_within)))
            if events or time.monotonic() - written_at >= waiting.KEEP_ALIVE_SECONDS:
                await write(events or waiting.KEEP_ALIVE)
                written_at = time.monotonic()
            if isinstance(outcome := await pending.outcome_so_far(), waiting.Meanwhile):
                await write(outcome.events)
            elif outcome is not None:
                return outcome


async def _read_body(receive: Receive, limit: int) -> bytes | None:
    """Stops just past the limit, which the view then refuses. None if the client left."""
    body = bytearray()
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            return None
        body += event.get("body", b"")
        if not event.get("more_body") or len(body) > limit:
            return bytes(body)


def _with(headers: Headers, replacements: dict[bytes, bytes]) -> Headers:
    return [
        *((name, value) for name, value in headers if name.lower() not in replacements),
        *replacements.items(),
    ]
