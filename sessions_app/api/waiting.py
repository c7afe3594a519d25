"""`wait: true`: answering a request when its turn ends.

Under our ASGI application the view returns at once and leaves a `Wait` behind, which the event loop
sees through with no thread and no database connection. A plain WSGI server can only block.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from django.conf import settings
from django.db import connection
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.models import Turn
from sessions_app.scoping import tenant_scope

WAITS_KEY = "throughline.waits"  # a list in the ASGI scope
_BLOCKING_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Wait:
    tenant_id: str
    turn_id: str
    respond: Callable[[], Response]

    def look(self, *, last: bool) -> Response | None:
        """The response, if the turn has ended or this is the last look."""
        try:
            with tenant_scope(self.tenant_id):
                unfinished = Turn.objects.filter(pk=self.turn_id, status__in=Turn.UNFINISHED)
                return self.respond() if last or not unfinished.exists() else None
        finally:
            connection.close()


def respond_after(request: Request, turn: Turn, respond: Callable[[], Response]) -> Response:
    """`respond` describes the turn as it stands when called."""
    wait = Wait(turn.tenant_id, turn.pk, respond)
    waits = request.META.get("asgi.scope", {}).get(WAITS_KEY)
    if waits is not None:
        waits.append(wait)
        return Response({}, status=202)
    deadline = time.monotonic() + settings.THROUGHLINE_WAIT_SECONDS
    while (response := wait.look(last=time.monotonic() >= deadline)) is None:
        time.sleep(_BLOCKING_POLL_SECONDS)
    return response
