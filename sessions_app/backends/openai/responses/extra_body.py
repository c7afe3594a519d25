"""An agent's `extra_body`, which is written for Chat Completions, in the terms of the Responses API."""

from collections.abc import Mapping
from typing import Any

from sessions_app.backends.loose_json import as_object, as_objects

_SAME_IN_BOTH = {
    *("metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options"),
    *("prompt_cache_retention", "safety_identifier", "service_tier", "store", "temperature", "top_p", "user"),
}
# Chat Completions has none of these, so whoever wrote one meant this API.
_RESPONSES_ONLY = {"include", "max_output_tokens", "max_tool_calls", "reasoning", "text", "truncation"}
# Tools and choices that Chat Completions nests in a way of its own.
_NESTED_KINDS = {"custom", "allowed_tools"}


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
