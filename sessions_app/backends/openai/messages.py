"""A session's history as Chat Completions messages."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby, repeat
from typing import Any

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage, ToolCall
from sessions_app.backends.loose_json import as_objects
from sessions_app.backends.media import Block, chat_completions_block, media_blocks, text_block
from sessions_app.backends.replay import Quirk, Quirks, with_replay_fields
from sessions_app.backends.replies.tool_calls import SHORT_ID, sendable_history

# Stands between a tool result and a user message, where a turn ended without an answer.
NO_ANSWER = "(no answer)"
# Google's value for a call that another model made.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
# Answers from the Responses API store other fields, which Chat Completions does not know.
_REPLAYED_FIELDS = ("content", "reasoning", "reasoning_content", "reasoning_details")
# Stored ids are portable already. This also admits the ones that the server itself made.
_NATIVE_ID = re.compile(r"[!-~]+")


def build_messages(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> list[dict[str, Any]]:
    history: Iterable[PromptMessage] = map(_with_native_ids, with_replay_fields(settings, prompt, quirks))
    history = _with_media_after_results(history)
    if quirks & {Quirk.ALTERNATING_ROLES, Quirk.NO_USER_AFTER_TOOL}:
        history = _with_closed_turns(history)
    id_form = SHORT_ID if Quirk.SHORT_CALL_IDS in quirks else _NATIVE_ID
    entries = [_entry(message, quirks) for message in sendable_history(history, id_form)]
    return _alternating(entries) if Quirk.ALTERNATING_ROLES in quirks else entries


def _calls_with_extras(message: PromptMessage) -> Iterator[tuple[ToolCall, Mapping[str, Any]]]:
    extras = chain(as_objects(message.replay.get("tool_calls")), repeat({}))
    return zip(message.tool_calls, extras, strict=False)


def _with_native_ids(message: PromptMessage) -> PromptMessage:
    """Restores the server's own call ids: Kimi interprets its ids, and gateways tie signatures to theirs."""
    calls = [replace(call, id=extras.get("id", call.id)) for call, extras in _calls_with_extras(message)]
    return replace(message, tool_calls=calls) if calls else message


def _with_media_after_results(history: Iterable[PromptMessage]) -> Iterator[PromptMessage]:
    """This API takes pictures only from the user, who may not speak between the results of one step."""
    for are_results, group in groupby(history, lambda message: message.role == "tool"):
        messages = list(group)
        media = [one for message in messages for one in message.media] if are_results else []
        if not media:
            yield from messages
            continue
        yield from (replace(message, media=()) for message in messages)
        titles = "; ".join(one.title for one in media)
        yield PromptMessage(
            "user", f"[from the tool results above, not from the user: {titles}]", media=media
        )


def _with_closed_turns(history: Iterable[PromptMessage]) -> Iterator[PromptMessage]:
    previous_role = ""
    for message in history:
        if (previous_role, message.role) == ("tool", "user"):
            yield PromptMessage("assistant", NO_ANSWER)
        yield message
        previous_role = message.role


def result_text(message: PromptMessage) -> str:
    """Neither of OpenAI's APIs has a flag for a failed call."""
    unmarked = message.is_error and not message.content.lower().startswith("error")
    return f"Error: {message.content}" if unmarked else message.content


def _entry(message: PromptMessage, quirks: Quirks) -> dict[str, Any]:
    if message.media:
        blocks = media_blocks(message.media, chat_completions_block)
        return {"role": "user", "content": [*blocks, text_block(message.content)]}
    if message.role == "user":
        return {"role": "user", "content": message.content}
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": result_text(message)}
    entry: dict[str, Any] = {
        "role": "assistant",
        "content": message.content if message.content.strip() else None,
    }
    if Quirk.REASONING_REFUSED not in quirks:
        entry |= {name: value for name, value in message.replay.items() if name in _REPLAYED_FIELDS}
        if Quirk.REASONING_REQUIRED in quirks:
            entry.setdefault("reasoning_content", " ")  # an empty string counts as missing
    if calls := [_call_entry(call, extras) for call, extras in _calls_with_extras(message)]:
        if Quirk.CALL_SIGNATURE_REQUIRED in quirks:
            calls[0].setdefault("extra_content", _NO_SIGNATURE)
        entry["tool_calls"] = calls
    return entry


def _call_entry(call: ToolCall, extras: Mapping[str, Any]) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {**extras, "id": call.id, "type": "function", "function": function}


def _alternating(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    merged: list[dict[str, Any]] = []
    for entry in entries:
        if merged and merged[-1]["role"] == entry["role"] != "tool":
            content = _joined(merged[-1]["content"], entry["content"])
            # A call's reasoning must stay with it.
            merged[-1] = {**(entry if "tool_calls" in entry else merged[-1]), "content": content}
        else:
            merged.append(entry)
    return merged


def _joined(*contents: str | list[Block] | None) -> str | list[Block]:
    if not any(isinstance(content, list) for content in contents):
        return "\n\n".join(content for content in contents if content and isinstance(content, str))
    as_blocks = ([text_block(one)] if isinstance(one, str) else one for one in contents if one)
    return list(chain.from_iterable(as_blocks))
