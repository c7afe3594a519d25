"""The tenant's own agent, behind a signed POST."""

import json
import threading
from collections.abc import Mapping
from typing import Any

import httpx2

from sessions_app.backends.base import BackendError, Completion, Failure, ModelSettings, Prompt
from sessions_app.backends.connection import post, request_headers
from sessions_app.backends.http.reply import AgentReply, read_typed_events
from sessions_app.backends.http.request import build_request, request_secrets
from sessions_app.backends.http.signing import signature_headers, validate_signing_secret
from sessions_app.backends.streaming import cancellation, guarded, receive, until_cancelled


def attempt(settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> Completion:
    body = guarded(settings, lambda: build_request(settings, prompt))
    secrets = request_secrets(settings, body)
    return guarded(settings, lambda: _exchange(settings, prompt, body, cancelled), secrets)


def _exchange(
    settings: ModelSettings, prompt: Prompt, body: Mapping[str, Any], cancelled: threading.Event
) -> Completion:
    content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    headers = _headers(settings, body["turn_id"], content)
    if cancelled.is_set():
        raise cancellation()
    with post(settings, settings.base_url, content, headers) as response:
        events = read_typed_events(until_cancelled(response.iter_bytes(), cancelled))
        return receive(events, AgentReply(body["state"]), settings, prompt)


def _headers(settings: ModelSettings, turn_id: str, content: bytes) -> httpx2.Headers:
    try:
        validate_signing_secret(settings.signing_secret)
    except ValueError as error:
        raise BackendError(Failure.BAD_KEY, str(error)) from None
    headers = httpx2.Headers({"Accept": "application/json, text/event-stream"})
    headers.update(request_headers(settings))
    headers["Content-Type"] = "application/json"
    headers.update(signature_headers(settings.signing_secret, turn_id, content))
    return headers
