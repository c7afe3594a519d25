"""The slow parts of an HTTP request, done on the event loop so that they hold no thread:
receiving the body, and waiting for a turn."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings
from rest_framework.renderers import JSONRenderer

from sessions_app.api.problems import problem_response
from sessions_app.api.waiting import WAITS_KEY, Wait
from sessions_app.turns.announce import listening_for_end

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

_LOOK_ANYWAY_SECONDS = 2  # an announcement can be lost


class Gateway:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app
        self.is_closing = False  # once set, waiting requests get their 202 early

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        body = await _read_body(receive)
        if body is None:
            return
        waits: list[Wait] = []
        held_back: list[Event] = []

        async def replay_body() -> Event:
            return {"type": "http.request", "body": body}

        async def send_unless_waiting(event: Event) -> None:
            if waits:
                held_back.append(event)
            else:
                await send(event)

        headers = _with(scope["headers"], {b"content-length": b"%d" % len(body)})
        await self._app({**scope, "headers": headers, WAITS_KEY: waits}, replay_body, send_unless_waiting)
        if waits:
            await self._see_through(waits[0], held_back[0]["headers"], receive, send)

    async def _see_through(self, wait: Wait, headers: Headers, receive: Receive, send: Send) -> None:
        hung_up = asyncio.ensure_future(receive())
        try:
            response = await self._wait(wait, hung_up)
            status, content_type, body = (
                response.status_code,
                "application/json",
                JSONRenderer().render(response.data),
            )
        except Exception as error:
            problem = problem_response(error)
            status, content_type, body = problem.status_code, problem["Content-Type"], problem.content
        finally:
            hung_up.cancel()
        headers = _with(
            headers, {b"content-length": b"%d" % len(body), b"content-type": content_type.encode()}
        )
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _wait(self, wait: Wait, hung_up: asyncio.Future[Event]) -> Any:
        deadline = time.monotonic() + settings.THROUGHLINE_WAIT_SECONDS
        async with listening_for_end(wait.turn_id) as worth_a_look:
            while True:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(
                        worth_a_look.wait(), min(_LOOK_ANYWAY_SECONDS, deadline - time.monotonic())
                    )
                worth_a_look.clear()
                last = time.monotonic() >= deadline or hung_up.done() or self.is_closing
                if (response := await asyncio.to_thread(wait.look, last=last)) is not None:
                    return response


async def _read_body(receive: Receive) -> bytes | None:
    """Stops just past the limit, which the view then refuses. None if the client left."""
    body = bytearray()
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            return None
        body += event.get("body", b"")
        if not event.get("more_body") or len(body) > settings.THROUGHLINE_MAX_BODY_BYTES:
            return bytes(body)


def _with(headers: Headers, replacements: dict[bytes, bytes]) -> Headers:
    return [
        *((name, value) for name, value in headers if name.lower() not in replacements),
        *replacements.items(),
    ]
