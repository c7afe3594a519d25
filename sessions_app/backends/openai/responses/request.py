"""The body of a Responses request. Pure, so the same history always gives the same bytes."""

from collections.abc import Iterator, Mapping
from typing import Any

from sessions_app.backends.base import Media, ModelSettings, Prompt, PromptMessage, ToolCall
from sessions_app.backends.loose_json import as_object, as_objects
from sessions_app.backends.media import Block, media_blocks
from sessions_app.backends.openai.messages import result_text
from sessions_app.backends.openai.request import tool_definition
from sessions_app.backends.replay import Quirk, Quirks, with_replay_fields
from sessions_app.backends.replies.tool_calls import PORTABLE_ID, SHORT_ID, sendable_history
from sessions_app.backends.tool_specs import with_tools

_SAME_IN_BOTH = {
    *("metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options"),
    *("prompt_cache_retention", "safety_identifier", "service_tier", "store", "temperature", "top_p", "user"),
}
# Chat Completions has none of these, so whoever wrote one meant this API.
_RESPONSES_ONLY = {"include", "max_output_tokens", "max_tool_calls", "reasoning", "text", "truncation"}
# Tools and choices that Chat Completions nests in a way of its own.
_NESTED_KINDS = {"custom", "allowed_tools"}

Item = dict[str, Any]

_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_SMALLEST_OUTPUT_LIMIT = 16  # the API refuses less


def translate(extra_body: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if some part of it has no counterpart."""
    given = {name: value for name, value in extra_body.items() if value is not None}
    fields = {name: given.pop(name) for name in list(given) if name in _SAME_IN_BOTH | _RESPONSES_ONLY}
    for name, value in given.items():
        if any(_NESTED_KINDS & one.keys() for one in (as_object(value), *as_objects(value))):
            return None
        match name:
            case "max_tokens" | "max_completion_tokens":
                fields["max_output_tokens"] = value
            case "reasoning_effort":
                fields["reasoning"] = as_object(fields.get("reasoning")) | {"effort": value}
            case "verbosity":
                fields["text"] = as_object(fields.get("text")) | {"verbosity": value}
            case "response_format":
                fields["text"] = as_object(fields.get("text")) | {"format": _flat(value, "json_schema")}
            case "tool_choice":
                fields[name] = _flat(value, "function")
            case "tools":
                fields[name] = [flat_tool(tool) for tool in as_objects(value)]
            case _:
                return None
    return fields


def flat_tool(tool: dict[str, Any]) -> dict[str, Any]:
    if "function" not in tool:
        return tool
    # Without `"strict": False`, this API makes every argument of the function required.
    return {"type": "function", "parameters": None, "strict": False, **as_object(tool["function"])}


def _flat(value: Any, nested_in: str) -> Any:
    if nested_in not in as_object(value):
        return value
    return {"type": nested_in, **as_object(value[nested_in])}


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> dict[str, Any]:
    extras = translate(settings.extra_body)
    assert extras is not None
    body = {"store": False, **with_tools(extras, prompt, lambda tool: flat_tool(tool_definition(tool)))}
    if isinstance(limit := body.get("max_output_tokens", settings.max_output_tokens), int):
        body["max_output_tokens"] = max(limit, _SMALLEST_OUTPUT_LIMIT)
    included = body.get("include", [])
    if Quirk.NO_ENCRYPTED_REASONING not in quirks and isinstance(included, list):
        body["include"] = [*(one for one in included if one != _ENCRYPTED_REASONING), _ENCRYPTED_REASONING]
    if prompt.system.strip():
        body["instructions"] = prompt.system
    id_form = SHORT_ID if Quirk.SHORT_CALL_IDS in quirks else PORTABLE_ID
    history = sendable_history(with_replay_fields(settings, prompt, quirks), id_form)
    items = [item for message in history for item in _items(message)]
    if Quirk.NO_ITEM_IDS in quirks:
        items = list(map(without_id, items))
    return {**body, "model": settings.model, "input": items, "stream": True}


def without_id(item: Item) -> Item:
    """An id ties an item to the reasoning before it, and makes some servers look for a stored copy."""
    bare = {name: value for name, value in item.items() if name not in ("id", "status")}
    if item["type"] == "message" and "id" in item:
        bare["content"] = "".join(part.get("text") or part.get("refusal", "") for part in item["content"])
    return bare


def _items(message: PromptMessage) -> Iterator[Item]:
    if message.role == "assistant":
        yield from _assistant_items(message)
    elif message.role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message.tool_call_id,
            "output": _with_media(message, result_text(message)),
        }
    else:
        yield {"type": "message", "role": "user", "content": _with_media(message, message.content)}


def _with_media(message: PromptMessage, text: str) -> str | list[Block]:
    return (
        [*media_blocks(message.media, _media_part, _text_part), _text_part(text)] if message.media else text
    )


def _assistant_items(message: PromptMessage) -> Iterator[Item]:
    text = {"type": "message", "role": "assistant", "content": message.content}
    calls = [_call_item(call) for call in message.tool_calls]
    for item in as_objects(message.replay.get("output")) or ([text] if message.content.strip() else []):
        if item["type"] != "function_call":
            yield item
        elif calls:  # the replay keeps only the place and the item's id of each call
            yield item | calls.pop(0)
    yield from calls


def _call_item(call: ToolCall) -> Item:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _text_part(text: str) -> Block:
    return {"type": "input_text", "text": text}


def _media_part(media: Media, data: str) -> Block:
    url = f"data:{media.media_type};base64,{data}"
    if media.kind == "image":
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return {"type": "input_file", "filename": "attachment.pdf", "file_data": url}
