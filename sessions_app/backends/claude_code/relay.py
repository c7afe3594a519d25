"""Claude Code's only network access: a loopback server that forwards Messages calls through the guarded
client.

Claude Code holds only a token that is valid for this turn. The agent's key and headers are added here.
"""

import hmac
import json
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

import httpx2

from sessions_app.backends.anthropic.backend import base_url_of
from sessions_app.backends.base import BackendError, Failure, ModelSettings, Usage
from sessions_app.backends.claude_code.call_log import CallLog
from sessions_app.backends.connection import post, request_headers, secrets_of
from sessions_app.backends.events import read_events
from sessions_app.backends.failures import error_from_exception, error_in_event
from sessions_app.backends.replies.partial_reply import MAX_OUTPUT_CHARACTERS
from sessions_app.backends.retries import LONGEST_WAIT_SECONDS
from sessions_app.core.shares import current_owner, on_behalf_of
from sessions_app.core.text import redact
from sessions_app.outbound.deadline import closed_when, time_limit

_MESSAGES_PATH = "/v1/messages"
_PASSED_HEADERS = ("accept", "content-type", "user-agent", "x-app", "x-claude-code-session-id")
_POLL_SECONDS = 0.02


class Relay(ThreadingTCPServer):
    # A thread that waits on a silent server ends a moment after the turn, which need not wait for it.
    daemon_threads = True

    def __init__(
        self,
        exchange: type["Exchange"],
        settings: ModelSettings,
        call_log: CallLog,
        check_budget: Callable[[Usage], None],
        deadline_seconds: float,
    ) -> None:
        super().__init__(("127.0.0.1", 0), exchange)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.token = secrets.token_urlsafe(32)
        self.settings = settings
        self.call_log = call_log
        self.check_budget = check_budget
        self.deadline_seconds = deadline_seconds
        self.one_at_a_time = threading.Lock()
        self.owner, self.has_ended = current_owner(), threading.Event()


@contextmanager
def serving(relay: Relay) -> Iterator[Relay]:
    with relay:
        threading.Thread(target=relay.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.has_ended.set()
            relay.shutdown()


class Exchange(BaseHTTPRequestHandler):
    """One request. Methods other than POST, and so a proxy's CONNECT, are refused by the base class."""

    server: Relay
    timeout = 60
    disable_nagle_algorithm = True
    replying = False

    def handle(self) -> None:
        with suppress(OSError):  # the program was ended
            super().handle()

    def do_POST(self) -> None:
        if not hmac.compare_digest(self.headers.get("x-api-key", "").encode(), self.server.token.encode()):
            self.send_error(401)
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.partition("?")[0] != _MESSAGES_PATH or self.server.call_log.fatal:
            self.send_error(404)
            return
        try:
            self.server.check_budget(self.server.call_log.usage())
            with (
                on_behalf_of(self.server.owner),
                time_limit(self.server.deadline_seconds),
                closed_when(self.server.has_ended),
            ):
                self._forward(body)
        except ConnectionError:
            raise  # the program hung up; upstream failures arrive as httpx errors instead
        except Exception as exception:
            self._fail(exception)

    def log_message(self, format: str, *args: Any) -> None:
        """The base class writes each request to standard error."""

    def _forward(self, body: bytes) -> None:
        settings = self.server.settings
        started_at = datetime.now(UTC)
        with post(settings, base_url_of(settings) + self.path, body, self._upstream_headers()) as response:
            self._pass_events(response, started_at)

    def _upstream_headers(self) -> httpx2.Headers:
        headers = httpx2.Headers(
            {
                name: value
                for name, value in self.headers.items()
                if name.lower() in _PASSED_HEADERS or name.lower().startswith("anthropic-")
            }
        )
        # The API version that the program speaks takes the key here, not as a bearer token.
        headers["x-api-key"] = self.server.settings.api_key.strip()
        keyless = ModelSettings("claude_code", extra_headers=self.server.settings.extra_headers)
        for name, value in request_headers(keyless).items():
            if name.lower() == "anthropic-beta" and name in headers:
                headers[name] += f",{value}"  # the body depends on the program's own betas
            else:
                headers[name] = value
        return headers

    def _pass_events(self, response: httpx2.Response, started_at: datetime) -> None:
        """Each event is recorded before it is passed on, so the call log is never behind the program."""
        call_log = self.server.call_log
        reply = call_log.begin_reply(started_at)
        for event in read_events(response.iter_bytes()):
            if error := error_in_event(event):
                raise error
            call_log.record(reply, event)
            if reply.stop_reason == "refusal":
                raise BackendError(Failure.CONTENT_REFUSED, "The provider stopped the answer (refusal).")
            if reply.characters + reply.kept_bytes > MAX_OUTPUT_CHARACTERS:
                call_log.end_turn(
                    BackendError(Failure.BAD_REQUEST, "The model's reply was too long to read.")
                )
                return
            self._send_event(event)
            if reply.closed:
                return
        raise BackendError(Failure.UNAVAILABLE, "The stream ended before the answer did.")

    def _send_event(self, event: dict[str, Any]) -> None:
        if not self.replying:
            self._begin(200, {"Content-Type": "text/event-stream"})
        self.wfile.write(f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode())

    def _fail(self, exception: Exception) -> None:
        error = error_from_exception(exception)
        self.server.call_log.call_failed(error)
        status, text = 502, json.dumps(_error_event(error.in_full))
        if isinstance(exception, httpx2.HTTPStatusError):
            # The program decides how to recover from the server's original error.
            status, text = exception.response.status_code, exception.response.text
        if status == 404:  # the program would ask again without streaming, and hide the cause
            self.server.call_log.end_turn(error)
        if self.replying:
            self._send_event(_error_event("The reply broke off."))
            return
        headers = {"Content-Type": "application/json"}
        if error.retry_after is not None:
            headers["Retry-After"] = str(round(min(error.retry_after, LONGEST_WAIT_SECONDS)))
        self._begin(status if status >= 400 else 400, headers)
        self.wfile.write(redact(text, secrets_of(self.server.settings)).encode(errors="replace"))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.replying = True
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _error_event(message: str) -> dict[str, Any]:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
