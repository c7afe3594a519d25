"""The body of a Chat Completions request. Pure, so the same history always gives the same bytes."""

from typing import Any
from urllib.parse import urlsplit

from sessions_app.backends.base import ModelSettings, Prompt, ToolSpec
from sessions_app.backends.openai.messages import build_messages
from sessions_app.backends.replay import Quirk, Quirks
from sessions_app.backends.tool_specs import PLACEHOLDER_TOOL, has_tool_calls, object_schema, with_tools

_OPENAI_DOMAINS = (".openai.com", ".openai.azure.com")


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    usage = {} if Quirk.NO_STREAM_OPTIONS in quirks else {"stream_options": {"include_usage": True}}
    return {
        **_output_limit(settings, quirks),
        **_extras_and_tools(settings, prompt, quirks),
        "model": settings.model,
        "messages": system + build_messages(settings, prompt, quirks),
        "stream": True,
        **usage,
    }


def is_openai(settings: ModelSettings) -> bool:
    return not settings.base_url or (urlsplit(settings.base_url).hostname or "").endswith(_OPENAI_DOMAINS)


def _output_limit(settings: ModelSettings, quirks: Quirks) -> dict[str, int]:
    if not settings.max_output_tokens or settings.extra_body.keys() & {"max_tokens", "max_completion_tokens"}:
        return {}
    # OpenAI's reasoning models refuse the old name, and many other servers silently ignore the new one.
    has_new_name = is_openai(settings) or Quirk.MAX_COMPLETION_TOKENS in quirks
    name = "max_completion_tokens" if has_new_name else "max_tokens"
    return {name: settings.max_output_tokens}


def _extras_and_tools(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> dict[str, Any]:
    fields = with_tools(settings.extra_body, prompt, tool_definition)
    if "tools" not in fields and Quirk.TOOLS_REQUIRED in quirks and has_tool_calls(prompt):
        fields |= {"tools": [tool_definition(PLACEHOLDER_TOOL)], "tool_choice": "none"}
    if "tools" in fields and Quirk.NO_REASONING_WITH_TOOLS in quirks:
        fields["reasoning_effort"] = "none"
    return fields


def tool_definition(tool: ToolSpec) -> dict[str, Any]:
    described = {"description": tool.description} if tool.description else {}
    return {
        "type": "function",
        "function": {"name": tool.name, **described, "parameters": object_schema(tool)},
    }
