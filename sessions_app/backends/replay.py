"""What an answer remembers for later requests: the fields to send back, and the server's quirks.

Keeping quirks in the history lets every worker build the same request without being refused first.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import Any

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage
from sessions_app.backends.loose_json import as_object


class Quirk(StrEnum):
    """A change to the request that a server's refusal called for. The values are stored."""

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
    # Says that what came before is spoilt, not that the server is odd, so later answers do not inherit it.
    STALE_REPLAY = "stale_replay"


Quirks = frozenset[Quirk]


def seal(settings: ModelSettings, fields: Mapping[str, Any], quirks: Quirks) -> dict[str, Any]:
    if not fields and not quirks:
        return {}
    return {"source": _source(settings), "fields": dict(fields), "quirks": sorted(map(str, quirks))}


def known_quirks(settings: ModelSettings, prompt: Prompt) -> Quirks:
    met = {quirk for message in prompt.messages for quirk in _quirks_of(settings, message)}
    return frozenset(met - {Quirk.STALE_REPLAY})


def with_replay_fields(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> list[PromptMessage]:
    """Each message that has something to say, its `replay` cut down to the fields that may still go back."""
    kept = []
    stale = Quirk.STALE_REPLAY in quirks
    for message in reversed(prompt.messages):
        if message.content.strip() or message.tool_calls or message.role == "tool":
            fields = {} if stale else as_object(_own(settings, message).get("fields"))
            kept.append(replace(message, replay=fields) if message.replay else message)
        stale = stale or Quirk.STALE_REPLAY in _quirks_of(settings, message)
    return kept[::-1]


def _source(settings: ModelSettings) -> str:
    origin = f"{settings.backend} {settings.base_url.rstrip('/')} {settings.model}"
    return hashlib.sha256(origin.encode(errors="replace")).hexdigest()[:16]


def _own(settings: ModelSettings, message: PromptMessage) -> Mapping[str, Any]:
    """Another model's replay means nothing to this one."""
    return message.replay if message.replay and message.replay.get("source") == _source(settings) else {}


def _quirks_of(settings: ModelSettings, message: PromptMessage) -> list[Quirk]:
    stored = _own(settings, message).get("quirks")
    return [quirk for quirk in Quirk if quirk in stored] if stored else []
