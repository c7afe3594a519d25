"""The body of a Messages request. Pure, so the same history always gives the same bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage, ToolCall, ToolSpec
from sessions_app.backends.loose_json import as_object, as_objects
from sessions_app.backends.media import media_blocks, messages_api_block, text_block
from sessions_app.backends.replay import Quirk, Quirks, with_replay_fields
from sessions_app.backends.replies.tool_calls import PORTABLE_ID, parse_arguments, sendable_history
from sessions_app.backends.tokens import reported_count
from sessions_app.backends.tool_specs import PLACEHOLDER_TOOL, has_tool_calls, object_schema, with_tools

# Current models think by default, and thinking counts as output. Every Anthropic model allows twice this.
DEFAULT_OUTPUT_TOKENS = 32_000
_ANSWER_TOKENS = 8192  # beside a thinking budget, or where a server refuses the default


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    marker = {"cache_control": {"type": "ephemeral", "ttl": settings.cache_ttl}}
    # The system prompt has its own marker so that all of an agent's sessions share it.
    system = {"system": [{"type": "text", "text": prompt.system, **marker}]} if prompt.system.strip() else {}
    messages = _build_messages(settings, prompt, quirks)
    fields = _extras_and_tools(settings, prompt)
    if Quirk.THINKING_MUST_LEAD in quirks and _loop_began_without_thinking(messages):
        fields.pop("thinking", None)
    return {
        **fields,
        "model": settings.model,
        "max_tokens": _output_limit(settings, quirks),
        **system,
        "messages": messages,
        # At the top level the marker follows the last message, so no message changes between requests.
        **({} if Quirk.NO_AUTOMATIC_CACHING in quirks else marker),
        "stream": True,
    }


def thinking_budget(body: Mapping[str, Any]) -> int:
    return reported_count(as_object(body.get("thinking")).get("budget_tokens"))


def _build_messages(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    previous_role = ""
    for message in sendable_history(with_replay_fields(settings, prompt, quirks), PORTABLE_ID):
        if message.role != "tool":
            entries.append({"role": message.role, "content": _content(message)})
        elif previous_role == "tool":  # the results of one step share a message
            entries[-1]["content"].append(_result_block(message))
        else:
            entries.append({"role": "user", "content": [_result_block(message)]})
        previous_role = message.role
    return entries


def _loop_began_without_thinking(entries: Sequence[dict[str, Any]]) -> bool:
    first_step = None
    for entry in reversed(entries):
        kinds = [block["type"] for block in as_objects(entry["content"])]
        if "tool_use" in kinds:
            first_step = kinds
        elif "tool_result" not in kinds and (first_step or entry["role"] == "assistant"):
            break
    return first_step is not None and first_step[0] not in ("thinking", "redacted_thinking")


def _content(message: PromptMessage) -> str | list[dict[str, Any]]:
    if message.media:
        return [*media_blocks(message.media, messages_api_block), text_block(message.content)]
    replayed = as_objects(message.replay.get("content"))
    if not replayed and not message.tool_calls:
        return message.content
    text = [{"type": "text", "text": message.content}] if message.content.strip() else []
    calls = [_call_block(call) for call in message.tool_calls]
    blocks = []
    for block in replayed or text:
        if block["type"] != "tool_use":
            blocks.append(block)
        elif calls:  # the replay keeps only the place of each call
            blocks.append(calls.pop(0))
    return blocks + calls


def _call_block(call: ToolCall) -> dict[str, Any]:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_arguments(call.arguments)}


def _result_block(message: PromptMessage) -> dict[str, Any]:
    failed = {"is_error": True} if message.is_error else {}
    return {
        "type": "tool_result",
        "tool_use_id": message.tool_call_id,
        "content": _content(message),
        **failed,
    }


def _extras_and_tools(settings: ModelSettings, prompt: Prompt) -> dict[str, Any]:
    fields = with_tools(settings.extra_body, prompt, _definition)
    if "tools" not in fields and has_tool_calls(prompt):
        fields |= {"tools": [_definition(PLACEHOLDER_TOOL)], "tool_choice": {"type": "none"}}
    return fields


def _definition(tool: ToolSpec) -> dict[str, Any]:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "input_schema": object_schema(tool)}


def _output_limit(settings: ModelSettings, quirks: Quirks) -> int:
    """Thinking counts against the limit, which must leave room for an answer."""
    budget = thinking_budget(settings.extra_body)
    chosen = reported_count(settings.extra_body.get("max_tokens")) or settings.max_output_tokens
    if chosen and chosen > budget:
        return chosen
    default = _ANSWER_TOKENS if budget or Quirk.SMALL_OUTPUT_LIMIT in quirks else DEFAULT_OUTPUT_TOKENS
    return budget + (chosen or default)
