"""One attempt at a streamed call: what the back ends that speak HTTP have in common."""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

from sessions_app.backends.base import (
    BackendError,
    Completion,
    Failure,
    ModelSettings,
    Prompt,
    PromptMessage,
    ToolCall,
)
from sessions_app.backends.connection import check_credentials, make_discreet, secrets_of
from sessions_app.backends.events import read_events, too_large
from sessions_app.backends.failures import Refused, error_from_exception, error_in_event
from sessions_app.backends.refusals import repairs_in
from sessions_app.backends.replay import PARAMETER_QUIRKS, Quirk, Quirks, known_quirks, replay_to_store
from sessions_app.backends.replies.inline_reasoning import answer_so_far, starts_inside_reasoning
from sessions_app.backends.replies.partial_reply import (
    MAX_ANSWER_CHARACTERS,
    MAX_OUTPUT_CHARACTERS,
    PartialReply,
)
from sessions_app.outbound.deadline import closed_when, time_limit
from sessions_app.outbound.effort import make_room

# These models' chat templates write the opening tag, so their reasoning looks like an answer until it ends.
_KNOWN_TO_START_INSIDE = re.compile(r"deepseek-r1|qwq|thinking|thinker|minimax-m|nemotron", re.IGNORECASE)
_seen_to_start_inside: deque[tuple[str, str]] = deque(maxlen=1000)

CONCESSIONS = {
    Quirk.NO_TOOLS: "Tools are off, because the model's server refused them. "
    "The agent cannot schedule jobs or use MCP tools.",
    Quirk.NO_REASONING_WITH_TOOLS: "Reasoning is off, because the model's server takes tools only with "
    "reasoning_effort set to none.",
    Quirk.THINKING_MUST_LEAD: "Thinking is off for the rest of this turn, because its tool calls began "
    "without it.",
    Quirk.ADAPTIVE_THINKING: "The thinking budget in extra_body is left out, because the model refused it. "
    "The model decides how much to think.",
    Quirk.NO_AUTOMATIC_CACHING: "Only the system prompt is cached, because the model's server refused to "
    "cache the conversation.",
    Quirk.SMALL_OUTPUT_LIMIT: "Answers have a lower output limit, because the model's server refused the "
    "default one. Set max_output_tokens to the model's own limit.",
    **{
        quirk: f"{parameter} in extra_body is left out, because the model refused it."
        for quirk, parameter in PARAMETER_QUIRKS.items()
    },
}
# These hosts accept bearer tokens, so retrying a refused key in x-api-key would not help.
_VENDOR_HOSTS = (None, "api.anthropic.com", "api.openai.com")

CANCEL_GRACE_SECONDS = 1.0
SHORTEST_DEADLINE_SECONDS = 600.0
_SILENCES_PER_DEADLINE = 5
_MAX_KEPT_BYTES = 16 * 1024 * 1024

Result = TypeVar("Result")


class Preview:
    """Returns the answer so far. Called from another thread while the reply arrives. It shows no reasoning,
    no tool call, and nothing that could become either."""

    def __init__(self, reply: PartialReply, settings: ModelSettings) -> None:
        self._reply, self._model = reply, (settings.base_url, settings.model)
        self._is_suspect = self._model in _seen_to_start_inside or bool(
            _KNOWN_TO_START_INSIDE.search(settings.model)
        )
        self._characters, self._text = 0, ""

    def __call__(self) -> str:
        if (characters := self._reply.characters) != self._characters:
            content, may_start_inside = self._reply.content()
            text = answer_so_far(content, may_start_inside=may_start_inside, is_suspect=self._is_suspect)
            # The other half of a surrogate pair may follow.
            self._characters, self._text = characters, text.rstrip("\ufffd").strip()[:MAX_ANSWER_CHARACTERS]
        return self._text

    def learn(self) -> None:
        """Remembers, from a finished reply, that this model starts inside its reasoning."""
        content, may_start_inside = self._reply.content()
        if may_start_inside and not self._is_suspect and starts_inside_reasoning(content):
            _seen_to_start_inside.append(self._model)


def repaired_settings(settings: ModelSettings, quirks: Quirks) -> ModelSettings:
    left_out = {parameter for quirk, parameter in PARAMETER_QUIRKS.items() if quirk in quirks}
    if Quirk.NO_TOOLS in quirks:
        left_out.add("tools")
    extra_body = {name: value for name, value in settings.extra_body.items() if name not in left_out}
    if Quirk.ADAPTIVE_THINKING in quirks and "thinking" in extra_body:
        extra_body["thinking"] = {"type": "adaptive"}
    settings = replace(settings, extra_body=extra_body)
    is_gateway = urlsplit(settings.base_url).hostname not in _VENDOR_HOSTS
    if Quirk.KEY_IN_X_API_KEY in quirks and settings.api_key.strip() and is_gateway:
        headers = {"x-api-key": settings.api_key, **settings.extra_headers}
        return replace(settings, api_key="", extra_headers=headers)
    return settings


def repaired_prompt(prompt: Prompt, quirks: Quirks) -> Prompt:
    if Quirk.NO_TOOLS in quirks:
        prompt = replace(prompt, tools=(), messages=list(_with_calls_as_text(prompt.messages)))
    if Quirk.NO_SYSTEM_ROLE in quirks:
        prompt = replace(prompt, system="", messages=[PromptMessage("user", prompt.system), *prompt.messages])
    return prompt


def _with_calls_as_text(messages: Iterable[PromptMessage]) -> Iterator[PromptMessage]:
    """Describes tool calls in user messages. In assistant messages, the model would imitate the text."""
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if call := calls.get(message.tool_call_id):
            text = f"[{call.name} was called with {call.arguments}]\n{message.content}"
            yield PromptMessage("user", text, media=message.media)
        else:
            calls = {call.id: call for call in message.tool_calls}
            yield replace(message, tool_calls=())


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
                with (
                    closed_when_cancelled(cancelled),
                    request.api.send(request.settings, request.body) as response,
                ):
                    events = read_events(response.iter_bytes())
                    completion = receive(events, request.api.new_reply(settings), settings, prompt)
            except Exception as exception:
                error = error_from_exception(exception)
                if error.failure is Failure.CANCELLED and not error.usage.total_tokens:
                    error.usage = request.api.new_reply(settings).usage(
                        prompt
                    )  # it may be billed all the same
                repair = self._repair(error, settings, prompt, quirks)
                if repair is None:
                    if bearer_refusal and error.failure is Failure.BAD_KEY:  # either may hold the true cause
                        error.body = f"{bearer_refusal} With the key in x-api-key: {error.in_full}"
                    raise error from None
                if repair is Quirk.KEY_IN_X_API_KEY:
                    bearer_refusal = error.body or error.detail
                quirks |= {repair}
            else:
                concessions = [
                    sentence
                    for quirk, sentence in CONCESSIONS.items()
                    if quirk in quirks and self._differ(settings, prompt, quirks, quirks - {quirk})
                    if not (settings.is_discreet and "extra_body" in sentence)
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
    if settings.is_discreet:
        make_discreet(error)
    # Raised out here so that no traceback leads back to the unredacted original.
    raise error.without([*secrets_of(settings), *more_secrets])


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
            if reply.kept_bytes > _MAX_KEPT_BYTES:
                raise too_large()
            make_room(reply.kept_bytes)
            if reply.characters > MAX_OUTPUT_CHARACTERS:
                reply.stop_reason, reply.closed = reply.stop_reason or "too long", True
            if reply.closed:
                return
    except Exception:
        # If the answer is complete, losing the usage that follows it is no reason to retry.
        if not reply.stop_reason:
            raise


def closed_when_cancelled(cancelled: threading.Event) -> AbstractContextManager[None]:
    """After a cancel, reads on briefly: an answer that finishes in that time reports its real usage."""
    return closed_when(cancelled, CANCEL_GRACE_SECONDS)


def cancellation() -> BackendError:
    return BackendError(Failure.CANCELLED, "The call was cancelled.")
