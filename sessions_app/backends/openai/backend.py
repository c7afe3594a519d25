"""OpenAI and Azure through the Responses API, and any compatible server through Chat Completions."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from sessions_app.backends.base import ModelSettings
from sessions_app.backends.connection import post_json
from sessions_app.backends.openai import request as chat_request
from sessions_app.backends.openai.reply import ChatReply
from sessions_app.backends.openai.responses import request as responses_request
from sessions_app.backends.openai.responses.reply import ResponsesReply
from sessions_app.backends.openai.responses.request import translate
from sessions_app.backends.replay import Quirk, Quirks
from sessions_app.backends.streaming import Api, RawResponse, StreamedBackend

VENDOR_URL = "https://api.openai.com/v1"
# These serve other APIs too, under other paths.
_AZURE_DOMAINS = (".services.ai.azure.com", ".cognitiveservices.azure.com", ".openai.azure.us")


def choose_api(settings: ModelSettings, quirks: Quirks) -> Api:
    url = urlsplit(settings.base_url)
    is_azure = (url.hostname or "").endswith(_AZURE_DOMAINS) and url.path.rstrip("/").endswith("/openai/v1")
    has_responses = chat_request.is_openai(settings) or is_azure or Quirk.RESPONSES_API in quirks
    if has_responses and Quirk.NO_RESPONSES_API not in quirks and translate(settings.extra_body) is not None:
        return RESPONSES
    return CHAT_COMPLETIONS


def _send(path: str, settings: ModelSettings, body: dict[str, Any]) -> AbstractContextManager[RawResponse]:
    return post_json(settings, settings.base_url or VENDOR_URL, path, body | {"stream": True})


CHAT_COMPLETIONS = Api(chat_request.build_request, partial(_send, "/chat/completions"), ChatReply)
RESPONSES = Api(responses_request.build_request, partial(_send, "/responses"), lambda _: ResponsesReply())
attempt = StreamedBackend(choose_api)
