"""The relay's side of a cache refresh. Claude Code never gets the reply, so it runs no tool and makes no
further request."""

import json
from datetime import datetime
from typing import Any

import httpx2

from sessions_app.backends.anthropic.refresh import read_usage, with_least_output
from sessions_app.backends.base import Failure
from sessions_app.backends.claude_code.relay import Exchange
from sessions_app.backends.events import read_events
from sessions_app.backends.failures import error_from_exception
from sessions_app.backends.loose_json import as_objects


def _as_refresh(body: dict[str, Any]) -> dict[str, Any]:
    """The program's request for a nudge, changed only in what is no part of the cached prefix."""
    _move_marker_to_last_reply(body["messages"])
    return with_least_output(body)


def _move_marker_to_last_reply(messages: list[dict[str, Any]]) -> None:
    """A cache marker on the nudge would create an entry that no real turn can read, and later refreshes would
    keep that entry alive instead of the useful one."""
    marker = None
    for message in reversed(messages):
        for block in reversed(as_objects(message["content"])):
            if message["role"] != "assistant":
                marker = block.pop("cache_control", marker)
            elif block["type"] == "text":  # a thinking block takes no marker
                if marker:
                    block["cache_control"] = marker
                return


class RefreshExchange(Exchange):
    def do_POST(self) -> None:
        with self.server.one_at_a_time:  # a second request waits, then finds that the turn has ended
            super().do_POST()

    def _forward(self, body: bytes) -> None:
        self._request = _as_refresh(json.loads(body))
        super()._forward(json.dumps(self._request).encode())

    def _pass_events(self, response: httpx2.Response, started_at: datetime) -> None:
        call_log = self.server.call_log
        reply = call_log.begin_reply(started_at)
        events = read_events(response.iter_bytes())
        read_usage(self._request, events, reply, lambda event: call_log.record(reply, event))
        call_log.end_refresh(reply)

    def _fail(self, exception: Exception) -> None:
        error = error_from_exception(exception)
        # The program may leave out what a server refuses, as it did for the request that was cached.
        if error.failure is not Failure.BAD_REQUEST or self.server.call_log.usage().total_tokens:
            self.server.call_log.end_turn(error)
        super()._fail(exception)
