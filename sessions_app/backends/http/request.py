"""The request that an `http` agent is sent, the state kept between its requests, and the secrets to
redact."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sessions_app.backends.base import BackendError, Failure, ModelSettings, Prompt
from sessions_app.backends.http.signing import SECRET_PREFIX
from sessions_app.backends.loose_json import MAX_DEPTH, is_sendable

MAX_STATE_BYTES = 64 * 1024  # it is stored with every answer
_REPLAY_KEY = "agent_state"

# A token inside a header, an argument or a URL.
_TOKEN = re.compile(r"[^\s=&?/:@]{8,}")


def build_request(settings: ModelSettings, prompt: Prompt) -> dict[str, Any]:
    if prompt.brief is None:
        raise BackendError(Failure.BAD_REQUEST, "An http agent answers only the turns of a session.")
    return {
        **prompt.brief.describe(),
        "turn_id": prompt.brief.turn_id,
        "state": _latest_state(prompt),
        "model": settings.model,
        "extra_body": dict(settings.extra_body),
    }


def _latest_state(prompt: Prompt) -> Any:
    """The state that the agent returned with its last reply. Unlike a model's replay it is not tied to
    `base_url` or `model`, so an agent that moves keeps its conversations."""
    replays = (message.replay for message in reversed(prompt.messages))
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
