"""The tenant's own agent, behind a signed POST."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import httpx2

from sessions_app.backends.base import (
    BackendError,
    Completion,
    Failure,
    ModelSettings,
    Prompt,
    ToolCall,
    Usage,
)
from sessions_app.backends.connection import post, request_headers
from sessions_app.backends.http.shapes import CLOSING_TYPES, DELTA_TYPES, TEXT_FIELDS, read_typed_events
from sessions_app.backends.http.signing import SECRET_PREFIX, signature_headers, validate_signing_secret
from sessions_app.backends.loose_json import MAX_DEPTH, as_object, as_text, is_sendable, join_fragments
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import PartialReply
from sessions_app.backends.streaming import cancellation, closed_when_cancelled, guarded, receive
from sessions_app.backends.tokens import reported_count

MAX_STATE_BYTES = 64 * 1024  # it is stored with every answer
_REPLAY_KEY = "agent_state"
_MOST_ATTACHMENTS = 50  # more than a turn takes, so that the user is told if some are left out

# A token inside a header, an argument or a URL.
_TOKEN = re.compile(r"[^\s=&?/:@]{8,}")

_USAGE_FIELDS = (
    ("input_tokens", "prompt_tokens"),
    ("output_tokens", "completion_tokens"),
    ("cache_read_tokens",),
    ("cache_write_tokens",),
)


def build_request(settings: ModelSettings, prompt: Prompt) -> dict[str, Any]:
    if prompt.brief is None:
        raise BackendError(Failure.BAD_REQUEST, "An http agent answers only the turns of a session.")
    turn = prompt.brief.describe()
    said = (
        f"[{one['label']}] {one['content']}" if one.get("label") else one["content"]
        for one in turn["new_messages"]
    )
    return {
        **turn,
        # Under the names in which n8n's AI Agent and memory nodes look for them.
        "chatInput": "\n\n".join(said),
        "sessionId": prompt.brief.session_id,
        "turn_id": prompt.brief.turn_id,
        "state": _latest_state(prompt, prompt.brief.agent_id),
        "model": settings.model,
        "extra_body": dict(settings.extra_body),
    }


def _latest_state(prompt: Prompt, agent_id: str) -> Any:
    """The state that the agent returned with its last reply. Unlike a model's replay it is not tied to
    `base_url` or `model`, so an agent that moves keeps its conversations. The state of a chat's
    earlier agent is not for this one."""
    replays = (
        one.replay for one in reversed(prompt.messages) if one.replay.get("agent", agent_id) == agent_id
    )
    return next((replay[_REPLAY_KEY] for replay in replays if _REPLAY_KEY in replay), None)


def state_as_replay(state: Any) -> dict[str, Any]:
    if not is_sendable(state):
        raise BackendError(
            Failure.BAD_REQUEST, f"The agent's state must be valid JSON, at most {MAX_DEPTH} levels deep."
        )
    size = len(json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode())
    if size > MAX_STATE_BYTES:
        raise BackendError(
            Failure.BAD_REQUEST,
            f"The agent's state is {size:,} bytes, and the limit is {MAX_STATE_BYTES:,}. "
            "Keep the data with the agent and return a key to it.",
        )
    return {_REPLAY_KEY: state}


def request_secrets(settings: ModelSettings, body: Mapping[str, Any]) -> list[str]:
    """The request's secrets, in each form that an error might quote. Web frameworks echo input that they
    refuse."""
    secret = settings.signing_secret.strip()
    forms = [secret, secret.removeprefix(SECRET_PREFIX).rstrip("=")]
    for value in _strings_in(body.get("mcp_config")):
        forms += [value, json.dumps(value)[1:-1], repr(value)[1:-1], *_TOKEN.findall(value)]
    return forms


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


class AgentReply(PartialReply):
    def __init__(self, previous_state: Any) -> None:
        super().__init__()
        self._state = previous_state
        self._text: list[str] = []
        self._usage = Usage()
        self._jobs: Any = None
        self._attachments: list[Any] = []
        self._asks_for_person = False

    def add(self, event: Mapping[str, Any]) -> None:
        text = next(filter(None, (as_text(event.get(name)) for name in TEXT_FIELDS)), "")
        if event["type"] in CLOSING_TYPES:
            self._close(text, is_whole_answer=not event.get("delta"))
        elif event["type"] in DELTA_TYPES and event.get("done") is True:
            self._close(text, is_whole_answer=text.startswith("".join(self._text)))
        elif event["type"] in DELTA_TYPES:
            self._append(text)
        self._state = event.get("state", self._state)
        self._jobs = event.get("jobs", self._jobs)
        self._asks_for_person = event.get("ask_for_person", self._asks_for_person) is True
        if event["type"] in (*DELTA_TYPES, *CLOSING_TYPES) and (given := event.get("attachments")):
            self._attach(given if isinstance(given, list) else [given])
        if event.keys() & {"state", "jobs", "attachments"}:
            self.kept_bytes = 0
            self.count_kept([self._state, self._jobs, self._attachments])
        if usage := as_object(event.get("usage")):
            counts = [max(reported_count(usage.get(name)) for name in names) for names in _USAGE_FIELDS]
            self._usage = Usage(counts[0], counts[1], counts[2], counts[3])

    def content(self) -> tuple[str, bool]:
        return join_fragments(self._text[:]), False

    def text_and_reasoning(self) -> tuple[str, str]:
        return split_reasoning(join_fragments(self._text), may_start_inside=False)

    def reported_usage(self) -> Usage:
        return self._usage

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        return state_as_replay(self._state)

    def completion(self, prompt: Prompt) -> Completion:
        if self.closed and not (self.characters or self._attachments):
            raise BackendError(
                Failure.EMPTY_ANSWER, 'The agent gave no answer. Its reply needs a "text" or "output" string.'
            )
        # Unlike a model's replay, the agent's state is kept even if the answer was too long.
        jobs = self._jobs if isinstance(self._jobs, list) else [self._jobs] if self._jobs else []
        assert prompt.brief
        replay = {"agent": prompt.brief.agent_id, **self.replay_fields(())}
        has_only_files = self.closed and self._attachments and not self.text_and_reasoning()[0].strip()
        return replace(
            Completion("", self.usage(prompt)) if has_only_files else super().completion(prompt),
            replay=replay,
            jobs=jobs,
            asks_for_person=self._asks_for_person,
            attachments=self._attachments,
        )

    def _attach(self, given: list[Any]) -> None:
        """A closing event may repeat what came before."""
        for one in given:
            if len(self._attachments) < _MOST_ATTACHMENTS and one not in self._attachments:
                self._attachments.append(one)

    def _append(self, text: str) -> None:
        if text:
            self._text.append(text)
            self.characters += len(text)

    def _close(self, text: str, *, is_whole_answer: bool) -> None:
        if is_whole_answer and text.strip():
            self._text.clear()
        self._append(text)
        self.stop_reason, self.closed = "done", True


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
    with closed_when_cancelled(cancelled), post(settings, settings.base_url, content, headers) as response:
        events = read_typed_events(response.iter_bytes(), response.headers.get("Content-Type", ""))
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
