"""One attempt at a streamed call: what the back ends that speak HTTP have in common."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

from sessions_app.backends.base import BackendError, Completion, Failure, ModelSettings, Prompt
from sessions_app.backends.connection import check_credentials, secrets_of
from sessions_app.backends.events import read_events
from sessions_app.backends.failures import Refused, error_from_exception, error_in_event
from sessions_app.backends.partial_reply import MAX_OUTPUT_CHARACTERS, PartialReply
from sessions_app.backends.preview import Preview
from sessions_app.backends.refusals import repairs_in
from sessions_app.backends.repairs import CONCESSIONS, repaired_prompt, repaired_settings
from sessions_app.backends.replay import Quirk, Quirks, known_quirks, replay_to_store
from sessions_app.core.text import safe_cause
from sessions_app.outbound.deadline import time_limit

CANCEL_GRACE_SECONDS = 1.0
SHORTEST_DEADLINE_SECONDS = 600.0
_SILENCES_PER_DEADLINE = 5

Result = TypeVar("Result")


class RawResponse(Protocol):
    def iter_bytes(self) -> Iterator[bytes]: ...


@dataclass(frozen=True)
class Api:
    build_body: Callable[[ModelSettings, Prompt, Quirks], dict[str, Any]]
    send: Callable[[ModelSettings, dict[str, Any]], AbstractContextManager[RawResponse]]
    new_reply: Callable[[ModelSettings], PartialReply]


@dataclass(frozen=True)
class Request:
    """Two requests are equal if the server would receive the same thing."""

    api: Api
    body: dict[str, Any]
    headers: Mapping[str, str] = field(repr=False)
    settings: ModelSettings = field(compare=False)


@dataclass(frozen=True)
class StreamedBackend:
    choose_api: Callable[[ModelSettings, Quirks], Api]

    def __call__(self, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> Completion:
        return guarded(settings, lambda: self._call_repairing(settings, prompt, cancelled))

    def request(self, settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> Request:
        settings = repaired_settings(settings, quirks)
        api = self.choose_api(settings, quirks)
        body = api.build_body(settings, repaired_prompt(prompt, quirks), quirks)
        return Request(api, body, settings.extra_headers, settings)

    def _call_repairing(
        self, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event
    ) -> Completion:
        quirks = known_quirks(settings, prompt)
        bearer_refusal = ""
        while not cancelled.is_set():
            try:
                request = self.request(settings, prompt, quirks)
                with request.api.send(request.settings, request.body) as response:
                    events = read_events(until_cancelled(response.iter_bytes(), cancelled))
                    completion = receive(events, request.api.new_reply(settings), settings, prompt)
            except Exception as exception:
                error = error_from_exception(exception)
                repair = self._repair(error, settings, prompt, quirks)
                if repair is None:
                    if bearer_refusal and error.failure is Failure.BAD_KEY:  # either may hold the true cause
                        error.detail = f"{bearer_refusal} With the key in x-api-key: {error.detail}"
                    raise error from None
                if repair is Quirk.KEY_IN_X_API_KEY:
                    bearer_refusal = error.detail
                quirks |= {repair}
            else:
                concessions = [
                    sentence
                    for quirk, sentence in CONCESSIONS.items()
                    if quirk in quirks and self._differ(settings, prompt, quirks, quirks - {quirk})
                ]
                replay = replay_to_store(settings, completion.replay, quirks)
                return replace(completion, replay=replay, concessions=tuple(concessions))
        raise cancellation()

    def _repair(
        self, error: BackendError, settings: ModelSettings, prompt: Prompt, quirks: Quirks
    ) -> Quirk | None:
        if not isinstance(error, Refused) or error.usage.total_tokens:
            return None
        repairs = repairs_in(error.rows, settings.backend, quirks)
        return next((one for one in repairs if self._differ(settings, prompt, quirks, quirks | {one})), None)

    def _differ(self, settings: ModelSettings, prompt: Prompt, one: Quirks, other: Quirks) -> bool:
        # No repair touches media, so storage need not be read again.
        light = replace(prompt, messages=[replace(message, media=()) for message in prompt.messages])
        return self.request(settings, light, one) != self.request(settings, light, other)


def guarded(settings: ModelSettings, call: Callable[[], Result], more_secrets: Iterable[str] = ()) -> Result:
    """Run `call` within an attempt's deadline. What it raises becomes a `BackendError` without secrets."""
    deadline = max(SHORTEST_DEADLINE_SECONDS, settings.timeout_seconds * _SILENCES_PER_DEADLINE)
    try:
        check_credentials(settings)
        with time_limit(deadline):
            return call()
    except Exception as exception:
        error = error_from_exception(exception)
    # Raised out here so that no traceback leads back to the unredacted original.
    raise error.reworded(safe_cause(error.detail, [*secrets_of(settings), *more_secrets]))


def receive(
    events: Iterable[Mapping[str, Any]], reply: PartialReply, settings: ModelSettings, prompt: Prompt
) -> Completion:
    prompt.follow(preview := Preview(reply, settings))
    try:
        _fill(reply, events)
        preview.learn()
        return reply.completion(prompt)
    except Exception as exception:
        error = error_from_exception(exception)
        model_worked = reply.characters or reply.stop_reason or reply.reported_usage().total_tokens
        if model_worked or error.failure is Failure.CANCELLED:
            error.usage = reply.usage(prompt)
        raise error from None


def _fill(reply: PartialReply, events: Iterable[Mapping[str, Any]]) -> None:
    try:
        for event in events:
            if error := error_in_event(event):
                raise error
            reply.add(event)
            if reply.characters > MAX_OUTPUT_CHARACTERS:
                reply.stop_reason, reply.closed = reply.stop_reason or "too long", True
            if reply.closed:
                return
    except Exception:
        # If the answer is complete, losing the usage that follows it is no reason to retry.
        if not reply.stop_reason:
            raise


def until_cancelled(chunks: Iterable[bytes], cancelled: threading.Event) -> Iterator[bytes]:
    """After a cancel, reads on briefly: an answer that finishes in that time reports its real usage."""
    give_up_at = None
    for chunk in chunks:
        yield chunk
        if cancelled.is_set():
            give_up_at = give_up_at or time.monotonic() + CANCEL_GRACE_SECONDS
            if time.monotonic() >= give_up_at:
                raise cancellation()


def cancellation() -> BackendError:
    return BackendError(Failure.CANCELLED, "The call was cancelled.")
