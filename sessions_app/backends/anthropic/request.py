"""The body of a Messages request. Pure, so the same history always gives the same bytes."""

from typing import Any

from sessions_app.backends.base import ModelSettings, Prompt
from sessions_app.backends.loose_json import as_object
from sessions_app.backends.replay import Quirk, Quirks, known_quirks, with_replay_fields
from sessions_app.backends.tokens import reported_count

DEFAULT_OUTPUT_TOKENS = 8192
QUIRK_SIGNS = {
    Quirk.STALE_REPLAY: r"signature|thinking\W* block|content\W+\d+\W+(redacted_)?thinking",
    Quirk.NO_AUTOMATIC_CACHING: r"cache_control",
}


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    quirks |= known_quirks(settings, prompt)
    marker = {"cache_control": {"type": "ephemeral", "ttl": settings.cache_ttl}}
    # The system prompt has its own marker so that all of an agent's sessions share it.
    system = {"system": [{"type": "text", "text": prompt.system, **marker}]} if prompt.system.strip() else {}
    return {
        **settings.extra_body,
        "model": settings.model,
        "max_tokens": _output_limit(settings),
        **system,
        "messages": [
            {"role": message.role, "content": message.content, **fields}
            for message, fields in with_replay_fields(settings, prompt, quirks)
        ],
        # At the top level the marker follows the last message, so no message changes between requests.
        **({} if Quirk.NO_AUTOMATIC_CACHING in quirks else marker),
        "stream": True,
    }


def _output_limit(settings: ModelSettings) -> int:
    """Thinking counts against the limit, which must leave room for an answer."""
    budget = reported_count(as_object(settings.extra_body.get("thinking")).get("budget_tokens"))
    chosen = reported_count(settings.extra_body.get("max_tokens")) or settings.max_output_tokens
    if chosen and chosen > budget:
        return chosen
    return budget + (chosen or DEFAULT_OUTPUT_TOKENS)
