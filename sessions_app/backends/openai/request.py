"""The body of a Chat Completions request. Pure, so the same history always gives the same bytes."""

from itertools import groupby
from operator import itemgetter
from typing import Any
from urllib.parse import urlsplit

from sessions_app.backends.base import ModelSettings, Prompt
from sessions_app.backends.replay import Quirk, Quirks, known_quirks, with_replay_fields

QUIRK_SIGNS = {
    Quirk.ALTERNATING_ROLES: r"must alternate|alternating|successive user|consecutive (user|messages)",
    Quirk.REASONING_REQUIRED: r"reasoning_content.{0,60}(passed back|missing)|missing\W+reasoning_content",
    Quirk.REASONING_REFUSED: r"""reasoning_content|['"`.]reasoning\b""",  # a field, not a model's name
    Quirk.MAX_COMPLETION_TOKENS: r"max_completion_tokens\W* instead|use \W*max_completion_tokens",
    Quirk.NO_STREAM_OPTIONS: r"stream_options|include_usage",
}
_OPENAI_DOMAINS = (".openai.com", ".openai.azure.com")


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    quirks |= known_quirks(settings, prompt)
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    usage = {} if Quirk.NO_STREAM_OPTIONS in quirks else {"stream_options": {"include_usage": True}}
    return {
        **_output_limit(settings, quirks),
        **settings.extra_body,
        "model": settings.model,
        "messages": system + _conversation(settings, prompt, quirks),
        "stream": True,
        **usage,
    }


def _output_limit(settings: ModelSettings, quirks: Quirks) -> dict[str, int]:
    if not settings.max_output_tokens or settings.extra_body.keys() & {"max_tokens", "max_completion_tokens"}:
        return {}
    # OpenAI's reasoning models refuse the old name, and many other servers silently ignore the new one.
    is_openai = not settings.base_url or (urlsplit(settings.base_url).hostname or "").endswith(
        _OPENAI_DOMAINS
    )
    name = "max_completion_tokens" if is_openai or Quirk.MAX_COMPLETION_TOKENS in quirks else "max_tokens"
    return {name: settings.max_output_tokens}


def _conversation(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> list[dict[str, Any]]:
    entries = []
    for message, fields in with_replay_fields(settings, prompt, quirks):
        entry = {"role": message.role, "content": message.content}
        if message.role == "assistant" and Quirk.REASONING_REFUSED not in quirks:
            entry |= fields
            if Quirk.REASONING_REQUIRED in quirks:
                entry.setdefault("reasoning_content", " ")  # an empty string counts as missing
        entries.append(entry)
    if Quirk.ALTERNATING_ROLES in quirks:
        return [_merged(list(run)) for _, run in groupby(entries, itemgetter("role"))]
    return entries


def _merged(run: list[dict[str, Any]]) -> dict[str, Any]:
    return {**run[0], "content": "\n\n".join(entry["content"] for entry in run)}
