"""Running a WSGI application in one trip to a thread. The usual bridge makes another for the body, and one
for each piece of the response."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from contextvars import copy_context
from io import BytesIO
from typing import Any

from a2wsgi.wsgi import build_environ

from config.web.gateway import Event, Receive, Send


class OneTrip:
    """For a request whose body the gateway has read, and whose response is short."""

    def __init__(self, app: Callable[..., Any], threads: Executor) -> None:
        self._app, self._threads = app, threads

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        body: Any = BytesIO((await receive())["body"])
        running = self._threads.submit(copy_context().run, self._respond, build_environ(scope, body))
        for event in await asyncio.wrap_future(running):
            await send(event)

    def _respond(self, environ: Any) -> tuple[Event, Event]:
        start: Event = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]]) -> None:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.encode("latin-1")) for name, value in headers]

        with closing(self._app(environ, start_response)) as response:
            return start, {"type": "http.response.body", "body": b"".join(response)}
