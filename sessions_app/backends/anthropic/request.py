"""The body of a Messages request. Pure, so the same history always gives the same bytes."""

from collections.abc import Mapping
from typing import Any

from sessions_app.backends.anthropic.messages import build_messages, loop_began_without_thinking
from sessions_app.backends.base import ModelSettings, Prompt, ToolSpec
from sessions_app.backends.loose_json import as_object
from sessions_app.backends.replay import Quirk, Quirks
from sessions_app.backends.tokens import reported_count
from sessions_app.backends.tool_specs import PLACEHOLDER_TOOL, has_tool_calls, object_schema, with_tools

# Current models think unasked, and that counts against the limit. Each of Anthropic's allows twice this.
DEFAULT_OUTPUT_TOKENS = 32_000
_ANSWER_TOKENS = 8192  # beside a thinking budget, or where a server refuses the default


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    marker = {"cache_control": {"type": "ephemeral", "ttl": settings.cache_ttl}}
    # The system prompt has its own marker so that all of an agent's sessions share it.
    system = {"system": [{"type": "text", "text": prompt.system, **marker}]} if prompt.system.strip() else {}
    messages = build_messages(settings, prompt, quirks)
    fields = _extras_and_tools(settings, prompt)
    if Quirk.THINKING_MUST_LEAD in quirks and loop_began_without_thinking(messages):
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
