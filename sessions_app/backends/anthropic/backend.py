"""The Messages API, on Anthropic or a compatible server."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sessions_app.backends.anthropic.reply import AnthropicReply
from sessions_app.backends.anthropic.request import build_request, thinking_budget
from sessions_app.backends.base import BackendError, Failure, ModelCall, ModelSettings, Prompt
from sessions_app.backends.connection import post_json
from sessions_app.backends.events import read_events
from sessions_app.backends.failures import Refused, error_from_exception, error_in_event
from sessions_app.backends.loose_json import as_object
from sessions_app.backends.replay import Quirk, known_quirks
from sessions_app.backends.replies.partial_reply import MAX_OUTPUT_CHARACTERS
from sessions_app.backends.streaming import (
    Api,
    RawResponse,
    Request,
    StreamedBackend,
    cancellation,
    closed_when_cancelled,
    guarded,
)

VENDOR_URL = "https://api.anthropic.com"


@dataclass(frozen=True)
class CacheRefresh:
    backend: StreamedBackend

    def __call__(self, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> ModelCall:
        return guarded(settings, lambda: self._repeat(settings, _before_last_reply(prompt), cancelled))

    def _repeat(self, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> ModelCall:
        last = self.backend.request(settings, prompt, known_quirks(settings, prompt))
        if _may_ask_for_no_output(last.body):
            try:
                return self._call(last, last.body | {"max_tokens": 0, "stream": False}, prompt, cancelled)
            except BackendError as error:
                if not _may_object_to_no_output(error):
                    raise
        return self._call(last, with_least_output(last.body), prompt, cancelled)

    def _call(
        self, last: Request, body: dict[str, Any], prompt: Prompt, cancelled: threading.Event
    ) -> ModelCall:
        if cancelled.is_set():
            raise cancellation()
        started_at = datetime.now(UTC)
        reply = AnthropicReply()
        try:
            with closed_when_cancelled(cancelled), last.api.send(last.settings, body) as response:
                events = read_events(response.iter_bytes())
                read_usage(body, events, reply, reply.add)
        except Exception as exception:
            error = error_from_exception(exception)
            if reply.characters or reply.reported_usage().total_tokens:
                error.usage = reply.usage(prompt)
            raise error from None
        return ModelCall(started_at, reply.usage(prompt))


def with_least_output(body: dict[str, Any]) -> dict[str, Any]:
    """For a streamed request. The limit is no part of the cache's key, but the thinking budget is."""
    return body | {"max_tokens": thinking_budget(body) + 1}


def read_usage(
    body: Mapping[str, Any],
    events: Iterable[Mapping[str, Any]],
    reply: AnthropicReply,
    add_to_reply: Callable[[Mapping[str, Any]], None],
) -> None:
    """Reads the reply only until its cache counts arrive. Some servers send them at the end."""
    for event in events:
        if error := error_in_event(event):
            raise error
        add_to_reply(event)
        usage = reply.reported_usage()
        if body["max_tokens"] > 1 and (usage.cache_read_tokens or usage.cache_write_tokens):
            return
        if reply.closed or event.get("type") == "message" or reply.characters > MAX_OUTPUT_CHARACTERS:
            return
    if not reply.stop_reason:
        raise BackendError(Failure.UNAVAILABLE, "The stream ended before the answer did.")


def _before_last_reply(prompt: Prompt) -> Prompt:
    """The last reply is blanked, not removed: a blank message is not sent, but its stored quirks still
    apply."""
    for position, message in reversed(list(enumerate(prompt.messages))):
        if message.role == "assistant":
            blank = replace(message, content="", reasoning="", tool_calls=())
            return replace(prompt, messages=(*prompt.messages[:position], blank))
    raise BackendError(Failure.BAD_REQUEST, "There is no earlier request to repeat.")


def _may_ask_for_no_output(body: Mapping[str, Any]) -> bool:
    return not (
        as_object(body.get("thinking")).get("type") == "enabled"
        or as_object(body.get("tool_choice")).get("type") in ("any", "tool")
        or as_object(body.get("output_config")).get("format")
        or body.get("output_format")
        or body.get("compaction")
    )


def _may_object_to_no_output(error: BackendError) -> bool:
    """Whether the error may be about `max_tokens: 0`. Compatible servers word that in many ways, and some
    answer 500. Guessing wrong is free, since a refused request is not billed."""
    rows = error.rows if isinstance(error, Refused) else []
    names_the_limit = any(Quirk.SMALL_OUTPUT_LIMIT in row.repairs for row in rows)
    return (error.failure is Failure.BAD_REQUEST or names_the_limit) and not error.usage.total_tokens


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
