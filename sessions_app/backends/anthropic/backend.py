"""The Messages API, on Anthropic or a compatible server."""

from contextlib import AbstractContextManager
from typing import Any

from sessions_app.backends.anthropic.refresh import CacheRefresh
from sessions_app.backends.anthropic.reply import AnthropicReply
from sessions_app.backends.anthropic.request import build_request
from sessions_app.backends.base import ModelSettings
from sessions_app.backends.connection import post_json
from sessions_app.backends.streaming import Api, RawResponse, StreamedBackend

VENDOR_URL = "https://api.anthropic.com"


def base_url_of(settings: ModelSettings) -> str:
    # Anthropic's own base URL has no "/v1", but people used to OpenAI's form write it.
    return settings.base_url.rstrip("/").removesuffix("/v1") or VENDOR_URL


def _send(settings: ModelSettings, body: dict[str, Any]) -> AbstractContextManager[RawResponse]:
    return post_json(
        settings, base_url_of(settings), "/v1/messages", body, {"Anthropic-Version": "2023-06-01"}
    )


MESSAGES = Api(build_request, _send, lambda _: AnthropicReply())
attempt = StreamedBackend(lambda settings, quirks: MESSAGES)
refresh = CacheRefresh(attempt)
