"""What a tenant's own agent is sent, and which parts of it are secret."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sessions_app.backends.base import BackendError, Failure, ModelSettings, Prompt
from sessions_app.backends.http.signing import SECRET_PREFIX
from sessions_app.backends.http.state import latest_state

# A token inside a header, an argument or a URL.
_TOKEN = re.compile(r"[^\s=&?/:@]{8,}")


def build_request(settings: ModelSettings, prompt: Prompt) -> dict[str, Any]:
    if prompt.brief is None:
        raise BackendError(Failure.BAD_REQUEST, "An http agent answers only the turns of a session.")
    return {
        **prompt.brief.describe(),
        "turn_id": prompt.brief.turn_id,
        "state": latest_state(prompt),
        "model": settings.model,
        "extra_body": dict(settings.extra_body),
    }


def request_secrets(settings: ModelSettings, body: Mapping[str, Any]) -> list[str]:
    """In each form that an agent's error might quote: web frameworks echo the input that they refuse."""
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
