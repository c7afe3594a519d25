"""Which tools a request offers, in terms that both vendors share."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from sessions_app.backends.base import Prompt, ToolSpec
from sessions_app.backends.loose_json import as_object, as_objects

# For servers that refuse a history of tool calls unless some tool is defined.
PLACEHOLDER_TOOL = ToolSpec("no_tools", "No tools are available. Do not call this.", {})

_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_ANTHROPIC_ARGUMENT_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def with_tools(
    extra_body: Mapping[str, Any], prompt: Prompt, define: Callable[[ToolSpec], dict[str, Any]]
) -> dict[str, Any]:
    """`extra_body` with the prompt's tools after its own. Where a name is in both, the prompt's wins."""
    names = [tool.name for tool in prompt.tools]
    extra = [tool for tool in as_objects(extra_body.get("tools")) if _name_of(tool) not in names]
    if tools := [*extra, *(with_accepted_names(define(tool)) for tool in prompt.tools)]:
        return {**extra_body, "tools": tools}
    # Servers refuse a choice among no tools.
    return {name: value for name, value in extra_body.items() if name not in _TOOL_FIELDS}


def has_tool_calls(prompt: Prompt) -> bool:
    return any(message.tool_calls for message in prompt.messages)


def object_schema(tool: ToolSpec) -> dict[str, Any]:
    """The schema of a tool without arguments may be empty, which both vendors refuse."""
    return {**tool.input_schema, "type": "object", "properties": tool.input_schema.get("properties") or {}}


def with_accepted_names(definition: dict[str, Any]) -> dict[str, Any]:
    """Anthropic refuses property names such as "$filter", so each becomes a pattern that matches only that
    name. Only Anthropic's definitions have an `input_schema`, so others pass unchanged."""
    schema = as_object(definition.get("input_schema"))
    properties = dict(as_object(schema.get("properties")))
    refused = [name for name in properties if not _ANTHROPIC_ARGUMENT_NAME.fullmatch(name)]
    if not refused:
        return definition
    patterns = dict(as_object(schema.get("patternProperties")))
    for name in refused:
        escaped = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", name)
        patterns[f"^{escaped}$"] = as_object(properties.pop(name)) | {"title": name}
    return definition | {"input_schema": schema | {"properties": properties, "patternProperties": patterns}}


def _name_of(definition: Mapping[str, Any]) -> Any:
    return definition.get("name") or as_object(definition.get("function")).get("name")
