"""The value that an agent hands back with a reply and gets again with the next request.

It is not tied to `base_url` or `model`, as a model's replay is: an agent that moves keeps its conversations.
"""

import json
from typing import Any

from sessions_app.backends.base import BackendError, Failure, Prompt
from sessions_app.backends.loose_json import MAX_DEPTH, is_sendable

MAX_STATE_BYTES = 64 * 1024  # it is stored with every answer
_REPLAY_KEY = "agent_state"


def latest_state(prompt: Prompt) -> Any:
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
