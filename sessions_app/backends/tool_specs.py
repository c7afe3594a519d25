"""Which tools a request offers, in terms that both vendors share."""

from collections.abc import Callable, Mapping
from typing import Any

from sessions_app.backends.base import Prompt, ToolSpec
from sessions_app.backends.loose_json import as_object, as_objects

# For servers that refuse a history of tool calls unless some tool is defined.
PLACEHOLDER_TOOL = ToolSpec("no_tools", "No tools are available. Do not call this.", {})

_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")


def with_tools(
    extra_body: Mapping[str, Any], prompt: Prompt, define: Callable[[ToolSpec], dict[str, Any]]
) -> dict[str, Any]:
    """`extra_body` with the prompt's tools after its own. Where a name is in both, the prompt's wins."""
    names = [tool.name for tool in prompt.tools]
    extra = [tool for tool in as_objects(extra_body.get("tools")) if _name_of(tool) not in names]
    if tools := [*extra, *map(define, prompt.tools)]:
        return {**extra_body, "tools": tools}
    # Servers refuse a choice among no tools.
    return {name: value for name, value in extra_body.items() if name not in _TOOL_FIELDS}


def has_tool_calls(prompt: Prompt) -> bool:
    return any(message.tool_calls for message in prompt.messages)


def object_schema(tool: ToolSpec) -> dict[str, Any]:
    """The schema of a tool without arguments may be empty, which both vendors refuse."""
    return {**tool.input_schema, "type": "object", "properties": tool.input_schema.get("properties") or {}}


def _name_of(definition: Mapping[str, Any]) -> Any:
    return definition.get("name") or as_object(definition.get("function")).get("name")
