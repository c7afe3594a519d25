"""The body of a Responses request. Pure, so the same history always gives the same bytes."""

from collections.abc import Iterator
from typing import Any

from sessions_app.backends.base import Media, ModelSettings, Prompt, PromptMessage, ToolCall
from sessions_app.backends.loose_json import as_objects
from sessions_app.backends.media import Block, media_blocks
from sessions_app.backends.openai.messages import result_text
from sessions_app.backends.openai.request import tool_definition
from sessions_app.backends.openai.responses.extra_body import flat_tool, translate
from sessions_app.backends.replay import Quirk, Quirks, with_replay_fields
from sessions_app.backends.tool_calls import PORTABLE_ID, SHORT_ID, sendable_history
from sessions_app.backends.tool_specs import with_tools

Item = dict[str, Any]

_ENCRYPTED_REASONING = "reasoning.encrypted_content"
_SMALLEST_OUTPUT_LIMIT = 16  # the API refuses less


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
            "output": result_text(message),
        }
    else:
        parts = [*media_blocks(message.media, _media_part, _text_part), _text_part(message.content)]
        yield {"type": "message", "role": "user", "content": parts if message.media else message.content}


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
