"""The Messages API, on Anthropic or a compatible server."""

from contextlib import AbstractContextManager
from typing import Any

from anthropic import Anthropic, omit

from sessions_app.backends.anthropic.refresh import CacheRefresh
from sessions_app.backends.anthropic.reply import AnthropicDraft
from sessions_app.backends.anthropic.request import build_request
from sessions_app.backends.base import ModelSettings
from sessions_app.backends.connection import client_options, request_headers
from sessions_app.backends.streaming import Api, RawResponse, StreamedBackend

VENDOR_URL = "https://api.anthropic.com"


def _client(settings: ModelSettings) -> Anthropic:
    # The SDK adds "/v1" itself, and people used to OpenAI's form write it too.
    base_url = settings.base_url.rstrip("/").removesuffix("/v1") or VENDOR_URL
    client = Anthropic(base_url=base_url, open_telemetry=False, **client_options(settings))
    client._custom_headers = {}  # filled from the environment, and no argument stops it
    return client


def _send(settings: ModelSettings, body: dict[str, Any]) -> AbstractContextManager[RawResponse]:
    return _client(settings).messages.with_streaming_response.create(
        model=body["model"],
        max_tokens=body["max_tokens"],
        messages=[],  # the SDK would walk every one; extra_body replaces them
        stream=body["stream"],
        extra_body=body,
        extra_headers=request_headers(settings, omit),
    )


MESSAGES = Api(build_request, _send, lambda _: AnthropicDraft())
attempt = StreamedBackend(lambda settings, quirks: MESSAGES)
refresh = CacheRefresh(attempt)
