"""Answering a request when its turn ends, with one response or with a stream.

Under our ASGI application the view returns at once and leaves a `Deferred` in the scope. The event loop then
waits, holding no thread and no database connection. Under a plain WSGI server the view blocks.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, Protocol, TypeVar

from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework.response import Response

from sessions_app.api.common.base import KeyedView
from sessions_app.api.common.problems import problem_response
from sessions_app.conversations.approvals import is_behind_approval, pending_for
from sessions_app.core.database import release_connection
from sessions_app.core.errors import Problem
from sessions_app.events.live.deltas import News
from sessions_app.models import Turn
from sessions_app.scoping import tenant_scope

WAITS_KEY = "throughline.waits"  # a list in the ASGI scope
EVENT_STREAM = "text/event-stream"
KEEP_ALIVE = b": keep-alive\n\n"
KEEP_ALIVE_SECONDS = 10.0
_STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}  # or nginx holds it back
_BLOCKING_POLL_SECONDS = 0.05
_OF_UNFINISHED = ("status", "due_at", "has_open_approval", "notice", "session_id")

Outcome = TypeVar("Outcome")
AnyResponse = TypeVar("AnyResponse", bound=HttpResponse)


class Ending(Enum):
    FINISHED = auto()
    AWAITS_APPROVAL = auto()
    TIMED_OUT = auto()
    HUNG_UP = auto()
    SERVER_STOPPING = auto()


@dataclass(frozen=True)
class Meanwhile:
    """What a stream sends, and then waits on."""

    events: bytes


@dataclass(frozen=True)
class Wait(Generic[Outcome]):
    tenant_id: str
    turn_id: str
    seconds: float
    conclude: Callable[[Ending], Outcome]
    while_unfinished: Callable[[Turn], Outcome | None] = lambda turn: None

    def look(self, otherwise: Ending | None) -> Outcome | None:
        """The outcome, or None to keep waiting. `otherwise` ends the wait even if the turn is unfinished.

        A client that hung up counts as HUNG_UP even if the turn has finished.
        """
        try:
            with tenant_scope(self.tenant_id):
                unfinished = Turn.objects.filter(pk=self.turn_id, status__in=Turn.UNFINISHED)
                if otherwise is Ending.HUNG_UP:
                    return self.conclude(otherwise)
                if (turn := unfinished.only(*_OF_UNFINISHED).first()) is None:
                    return self.conclude(Ending.FINISHED)
                return self.conclude(otherwise) if otherwise else self.while_unfinished(turn)
        finally:
            release_connection()

    def poll_blocking(self) -> Iterator[Outcome | None]:
        deadline = time.monotonic() + self.seconds
        while True:
            yield (outcome := self.look(Ending.TIMED_OUT if time.monotonic() >= deadline else None))
            if not isinstance(outcome, Meanwhile | None):
                return
            time.sleep(_BLOCKING_POLL_SECONDS)


class StreamFormat(Protocol):
    """Server-sent events. It is called on the event loop, so it must not touch the database."""

    def opening(self) -> bytes: ...
    def more(self, news: News) -> bytes: ...
    def closing(self, outcome: Any) -> bytes: ...
    def failure(self, error: Exception) -> bytes: ...


@dataclass(frozen=True)
class DeferredResponse:
    wait: Wait[Any]
    on_error: Callable[[Exception], HttpResponse]


@dataclass(frozen=True)
class DeferredStream:
    wait: Wait[Any]
    session_id: str
    format: StreamFormat


Deferred = DeferredResponse | DeferredStream


def respond_after(view: KeyedView, turn: Turn, respond: Callable[[], Response]) -> Response:
    """`wait: true`. `respond` describes the turn as it stands when called. An approval that holds it up
    ends the wait, since the caller may be the one who has to decide."""
    claim, view.claim = view.claim, None
    if claim:
        claim.store_response(respond(), is_final=False)

    def respond_finally(ending: Ending) -> Response:
        response = respond()
        if claim:
            claim.store_response(response)
        return response

    def respond_if_asked(unfinished: Turn) -> Response | None:
        is_held_up = pending_for(unfinished) or is_behind_approval(unfinished)
        return respond_finally(Ending.AWAITS_APPROVAL) if is_held_up else None

    wait = Wait(turn.tenant_id, turn.pk, settings.THROUGHLINE_WAIT_SECONDS, respond_finally, respond_if_asked)
    return respond_when_over(view, wait, problem_response)


def respond_when_over(
    view: KeyedView, wait: Wait[AnyResponse], on_error: Callable[[Exception], HttpResponse]
) -> AnyResponse | Response:
    if _defer(view, DeferredResponse(wait, on_error)):
        return Response({}, status=202)
    return next(response for response in wait.poll_blocking() if response is not None)


def stream_until_over(
    view: KeyedView, wait: Wait[Any], session_id: str, format: StreamFormat
) -> HttpResponseBase:
    if _defer(view, DeferredStream(wait, session_id, format)):
        return HttpResponse(content_type=EVENT_STREAM, headers=_STREAM_HEADERS)
    return StreamingHttpResponse(_blocking_stream(wait, format), EVENT_STREAM, headers=_STREAM_HEADERS)


def stream_at_once(format: StreamFormat, outcome: Any) -> HttpResponse:
    return HttpResponse(format.opening() + format.closing(outcome), EVENT_STREAM)


def cut_short(ending: Ending, turn_id: str | None, **members: Any) -> Problem:
    """For a wait of `THROUGHLINE_COMPLETION_WAIT_SECONDS` that ended before its turn."""
    if ending is Ending.TIMED_OUT:
        limit = f"THROUGHLINE_COMPLETION_WAIT_SECONDS ({settings.THROUGHLINE_COMPLETION_WAIT_SECONDS:g})"
        return Problem(504, "turn_timeout", f"No answer within {limit}. The turn {turn_id} goes on.")
    detail = f"The server is stopping. The turn {turn_id} goes on."
    return Problem(503, "server_stopping", detail, retry_after=5, **members)


def _defer(view: KeyedView, deferred: Deferred) -> bool:
    waits = view.request.META.get("asgi.scope", {}).get(WAITS_KEY)
    if waits is not None:
        waits.append(deferred)
    return waits is not None


def _blocking_stream(wait: Wait[Any], format: StreamFormat) -> Iterator[bytes]:
    """Under WSGI no event loop listens for deltas, so the answer is sent in one piece."""
    release_connection()
    yield format.opening()
    sent_at = time.monotonic()
    try:
        for outcome in wait.poll_blocking():
            if isinstance(outcome, Meanwhile):
                yield outcome.events
            elif outcome is not None:
                yield format.closing(outcome)
            elif time.monotonic() - sent_at >= KEEP_ALIVE_SECONDS:
                sent_at = time.monotonic()
                yield KEEP_ALIVE
    except Exception as error:
        yield format.failure(error)
