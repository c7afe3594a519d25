"""The body of a Chat Completions request. Pure, so the same history always gives the same bytes."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from sessions_app.backends.base import ModelSettings, Prompt, ToolSpec
from sessions_app.backends.openai.messages import build_messages
from sessions_app.backends.replay import Quirk, Quirks, known_quirks
from sessions_app.backends.tool_specs import PLACEHOLDER_TOOL, has_tool_calls, object_schema, with_tools

QUIRK_SIGNS = {
    Quirk.ALTERNATING_ROLES: r"must alternate|alternating|successive user|consecutive (user|messages)",
    Quirk.NO_USER_AFTER_TOOL: r"role \W?user\W? after role \W?tool",
    Quirk.SHORT_CALL_IDS: r"tool call id was|tool_(use|calls)\W+(\d+\W+)?id\b|tool_call_id\W+.{0,20}too long",
    Quirk.TOOLS_REQUIRED: r"must define tools|toolConfig field must be defined|without \W?tools=",
    Quirk.NO_TOOLS: r"not support (tools|function)|(tools?|function call\w*)\b.{0,30}(not |un)supported"
    r"|unsupported parameter\W+tools|enable-auto-tool-choice|--jinja",
    Quirk.CALL_SIGNATURE_REQUIRED: r"missing (a )?\W?thought_signature",
    Quirk.STALE_REPLAY: r"(corrupted|invalid).{0,20}signature|signature is (not valid|invalid)",
    Quirk.REASONING_REQUIRED: r"reasoning_content.{0,60}(passed back|missing)|missing\W+reasoning_content",
    # A field, not a model's name.
    Quirk.REASONING_REFUSED: r"""reasoning_(content|details)|['"`.]reasoning\b""",
    Quirk.MAX_COMPLETION_TOKENS: r"max_completion_tokens\W* instead|use \W*max_completion_tokens",
    Quirk.NO_STREAM_OPTIONS: r"stream_options|include_usage",
}
_OPENAI_DOMAINS = (".openai.com", ".openai.azure.com")


def build_request(settings: ModelSettings, prompt: Prompt, quirks: Quirks = frozenset()) -> dict[str, Any]:
    quirks |= known_quirks(settings, prompt)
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


def _output_limit(settings: ModelSettings, quirks: Quirks) -> dict[str, int]:
    if not settings.max_output_tokens or settings.extra_body.keys() & {"max_tokens", "max_completion_tokens"}:
        return {}
    # OpenAI's reasoning models refuse the old name, and many other servers silently ignore the new one.
    is_openai = not settings.base_url or (urlsplit(settings.base_url).hostname or "").endswith(
        _OPENAI_DOMAINS
    )
    name = "max_completion_tokens" if is_openai or Quirk.MAX_COMPLETION_TOKENS in quirks else "max_tokens"
    return {name: settings.max_output_tokens}


def _extras_and_tools(settings: ModelSettings, prompt: Prompt, quirks: Quirks) -> dict[str, Any]:
    if Quirk.NO_TOOLS in quirks:
        prompt = replace(prompt, tools=[tool for tool in prompt.tools if not tool.optional])
    fields = with_tools(settings.extra_body, prompt, _definition)
    if "tools" not in fields and Quirk.TOOLS_REQUIRED in quirks and has_tool_calls(prompt):
        fields |= {"tools": [_definition(PLACEHOLDER_TOOL)], "tool_choice": "none"}
    return fields


def _definition(tool: ToolSpec) -> dict[str, Any]:
    described = {"description": tool.description} if tool.description else {}
    return {
        "type": "function",
        "function": {"name": tool.name, **described, "parameters": object_schema(tool)},
    }
