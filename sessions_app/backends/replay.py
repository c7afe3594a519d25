"""What an answer remembers for later requests: the fields to send back, and the server's quirks.

Keeping quirks in the history lets every worker build the same request without being refused first.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Any

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage
from sessions_app.backends.loose_json import as_object


class Quirk(StrEnum):
    """A change to the request that a refusal called for, as refusals.py lists. The values are stored."""

    NO_STREAM_OPTIONS = "no_stream_options"
    MAX_COMPLETION_TOKENS = "max_completion_tokens"
    ALTERNATING_ROLES = "alternating_roles"
    REASONING_REQUIRED = "reasoning_required"
    REASONING_REFUSED = "reasoning_refused"
    NO_AUTOMATIC_CACHING = "no_automatic_caching"
    NO_USER_AFTER_TOOL = "no_user_after_tool"
    SHORT_CALL_IDS = "short_call_ids"
    CALL_SIGNATURE_REQUIRED = "call_signature_required"
    TOOLS_REQUIRED = "tools_required"
    NO_TOOLS = "no_tools"
    THINKING_MUST_LEAD = "thinking_must_lead"
    ADAPTIVE_THINKING = "adaptive_thinking"
    SMALL_OUTPUT_LIMIT = "small_output_limit"
    NO_SYSTEM_ROLE = "no_system_role"
    KEY_IN_X_API_KEY = "key_in_x_api_key"
    NO_REASONING_WITH_TOOLS = "no_reasoning_with_tools"
    RESPONSES_API = "responses_api"
    NO_RESPONSES_API = "no_responses_api"
    NO_ENCRYPTED_REASONING = "no_encrypted_reasoning"
    NO_ITEM_IDS = "no_item_ids"
    NO_TEMPERATURE = "no_temperature"
    NO_TOP_P = "no_top_p"
    NO_TOP_K = "no_top_k"
    NO_FREQUENCY_PENALTY = "no_frequency_penalty"
    NO_PRESENCE_PENALTY = "no_presence_penalty"
    NO_REASONING_EFFORT = "no_reasoning_effort"
    NO_TOOL_CHOICE = "no_tool_choice"
    NO_PARALLEL_TOOL_CALLS = "no_parallel_tool_calls"
    # The stored replays were refused. That is not a trait of the server, so later answers do not inherit it.
    STALE_REPLAY = "stale_replay"


Quirks = frozenset[Quirk]

# Keys of `extra_body` that only tune an answer. Any other may decide where data goes, so it always stays.
PARAMETER_QUIRKS = {
    Quirk(f"no_{parameter}"): parameter
    for parameter in (
        *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "reasoning_effort"),
        *("tool_choice", "parallel_tool_calls"),
    )
}
# Whether these are needed depends on `extra_body`, so they are remembered only while it stays the same.
_TIED_TO_EXTRA_BODY = {
    *(Quirk.NO_TOOLS, Quirk.NO_REASONING_WITH_TOOLS, Quirk.ADAPTIVE_THINKING, Quirk.NO_RESPONSES_API),
    *PARAMETER_QUIRKS,
}


def replay_to_store(settings: ModelSettings, fields: Mapping[str, Any], quirks: Quirks) -> dict[str, Any]:
    if not fields and not quirks:
        return {}
    tied = {"extra_body": _extra_body_digest(settings)} if quirks & _TIED_TO_EXTRA_BODY else {}
    return {"source": _source(settings), "fields": dict(fields), "quirks": sorted(map(str, quirks)), **tied}


def known_quirks(settings: ModelSettings, prompt: Prompt) -> Quirks:
    met: set[Quirk] = set()
    digest = _extra_body_digest(settings)
    for message in prompt.messages:
        outdated = set() if message.replay.get("extra_body") == digest else _TIED_TO_EXTRA_BODY
        met |= set(_quirks_of(settings, message)) - outdated
    return frozenset(met - {Quirk.STALE_REPLAY})


def with_replay_fields(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> list[PromptMessage]:
    """The non-blank messages, each with its `replay` reduced to the fields that may still be sent back."""
    kept = []
    stale = Quirk.STALE_REPLAY in quirks
    for message in reversed(prompt.messages):
        if message.content.strip() or message.tool_calls or message.role == "tool":
            fields = {} if stale else as_object(_own(settings, message).get("fields"))
            kept.append(replace(message, replay=fields) if message.replay else message)
        stale = stale or Quirk.STALE_REPLAY in _quirks_of(settings, message)
    return kept[::-1]


def _source(settings: ModelSettings) -> str:
    return _digest(f"{settings.backend} {settings.base_url.rstrip('/')} {settings.model}")


def _extra_body_digest(settings: ModelSettings) -> str:
    return _digest(json.dumps(dict(settings.extra_body), sort_keys=True))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _own(settings: ModelSettings, message: PromptMessage) -> Mapping[str, Any]:
    """Another model's replay means nothing to this one."""
    return message.replay if message.replay and message.replay.get("source") == _source(settings) else {}


def _quirks_of(settings: ModelSettings, message: PromptMessage) -> list[Quirk]:
    stored = _own(settings, message).get("quirks")
    return [quirk for quirk in Quirk if quirk in stored] if stored else []
