"""Making a model's tool calls safe to store, and acceptable to any server when they go back."""

import hashlib
import re
import secrets
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sessions_app.backends.base import Prompt, PromptMessage, ToolCall
from sessions_app.backends.loose_json import parse_strictly
from sessions_app.core.text import storable

MAX_TOOL_CALLS = 32  # in one step
MAX_ARGUMENT_CHARACTERS = 100_000
NO_OUTPUT = "(no output)"  # providers refuse an empty result

# Anthropic limits the alphabet, and OpenAI the length.
PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
# Mistral takes nothing else, and every other server takes these too, so the ids that we make have this form.
SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_LONGEST_NAME = 64
_EXCERPT_CHARACTERS = 200


def usable_calls(written: Sequence[ToolCall], prompt: Prompt, *, cut_off: bool) -> tuple[ToolCall, ...]:
    """The calls to run. Arguments that are too long or were cut off are left as invalid JSON."""
    taken = {call.id for message in prompt.messages for call in message.tool_calls}
    calls = []
    for position, call in enumerate(written[:MAX_TOOL_CALLS], 1):
        usable = PORTABLE_ID.fullmatch(call.id) and call.id not in taken
        call_id = call.id if usable else _unused_id(secrets.token_hex(), taken)
        taken.add(call_id)
        arguments = _usable_arguments(call.arguments, cut_off=cut_off and position == len(written))
        calls.append(ToolCall(call_id, _portable_name(call.name), arguments))
    return tuple(calls)


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    value = parse_strictly(arguments)
    return value if isinstance(value, dict) else None


def sendable_history(messages: Iterable[PromptMessage], id_form: re.Pattern[str]) -> Iterator[PromptMessage]:
    """With valid calls, unique ids and no blank result.

    No message depends on a later one, so each request still extends the one before.
    """
    taken: set[str] = set()
    unanswered: deque[str] = deque()
    for message in messages:
        if message.role == "tool":
            call_id = unanswered.popleft() if unanswered else message.tool_call_id
            content = message.content if message.content.strip() else NO_OUTPUT
            yield replace(message, content=content, tool_call_id=call_id)
        elif message.tool_calls:
            calls = [_sendable_call(call, id_form, taken) for call in message.tool_calls]
            unanswered = deque(call.id for call in calls)
            yield replace(message, tool_calls=calls)
        else:
            yield message


def _sendable_call(call: ToolCall, id_form: re.Pattern[str], taken: set[str]) -> ToolCall:
    usable = id_form.fullmatch(call.id) and call.id not in taken
    call_id = call.id if usable else _unused_id(f"{len(taken)} {call.id}", taken)
    taken.add(call_id)
    arguments = "{}" if parse_arguments(call.arguments) is None else call.arguments
    return ToolCall(call_id, _portable_name(call.name), arguments)


def _usable_arguments(written: str, *, cut_off: bool) -> str:
    arguments = storable(written).strip()
    if len(arguments) > MAX_ARGUMENT_CHARACTERS:
        return arguments[:_EXCERPT_CHARACTERS] + "…"
    if arguments in ("", "null"):
        # A call that was stopped before its arguments must not run as if it had none.
        return "{" if cut_off else "{}"
    inner = parse_strictly(arguments)
    encoded_twice = isinstance(inner, str) and parse_arguments(inner) is not None
    return inner if encoded_twice else arguments


def _portable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.strip()[:_LONGEST_NAME]) or "unnamed"


def _unused_id(seed: str, taken: Container[str]) -> str:
    while True:
        seed = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:9]
        if seed not in taken:
            return seed
