"""Request repairs that apply to every API, and the warnings for staff when a repair loses a feature."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import urlsplit

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage, ToolCall
from sessions_app.backends.replay import PARAMETER_QUIRKS, Quirk, Quirks

CONCESSIONS = {
    Quirk.NO_TOOLS: "Tools are off, because the model's server refused them. "
    "The agent cannot schedule jobs or use MCP tools.",
    Quirk.NO_REASONING_WITH_TOOLS: "Reasoning is off, because the model's server takes tools only with "
    "reasoning_effort set to none.",
    Quirk.THINKING_MUST_LEAD: "Thinking is off for the rest of this turn, because its tool calls began "
    "without it.",
    Quirk.ADAPTIVE_THINKING: "The thinking budget in extra_body is left out, because the model refused it. "
    "The model decides how much to think.",
    Quirk.NO_AUTOMATIC_CACHING: "Only the system prompt is cached, because the model's server refused to "
    "cache the conversation.",
    Quirk.SMALL_OUTPUT_LIMIT: "Answers have a lower output limit, because the model's server refused the "
    "default one. Set max_output_tokens to the model's own limit.",
    **{
        quirk: f"{parameter} in extra_body is left out, because the model refused it."
        for quirk, parameter in PARAMETER_QUIRKS.items()
    },
}
# These hosts accept bearer tokens, so retrying a refused key in x-api-key would not help.
_VENDOR_HOSTS = (None, "api.anthropic.com", "api.openai.com")


def repaired_settings(settings: ModelSettings, quirks: Quirks) -> ModelSettings:
    left_out = {parameter for quirk, parameter in PARAMETER_QUIRKS.items() if quirk in quirks}
    if Quirk.NO_TOOLS in quirks:
        left_out.add("tools")
    extra_body = {name: value for name, value in settings.extra_body.items() if name not in left_out}
    if Quirk.ADAPTIVE_THINKING in quirks and "thinking" in extra_body:
        extra_body["thinking"] = {"type": "adaptive"}
    settings = replace(settings, extra_body=extra_body)
    is_gateway = urlsplit(settings.base_url).hostname not in _VENDOR_HOSTS
    if Quirk.KEY_IN_X_API_KEY in quirks and settings.api_key.strip() and is_gateway:
        headers = {"x-api-key": settings.api_key, **settings.extra_headers}
        return replace(settings, api_key="", extra_headers=headers)
    return settings


def repaired_prompt(prompt: Prompt, quirks: Quirks) -> Prompt:
    if Quirk.NO_TOOLS in quirks:
        prompt = replace(prompt, tools=(), messages=list(_with_calls_as_text(prompt.messages)))
    if Quirk.NO_SYSTEM_ROLE in quirks:
        prompt = replace(prompt, system="", messages=[PromptMessage("user", prompt.system), *prompt.messages])
    return prompt


def _with_calls_as_text(messages: Iterable[PromptMessage]) -> Iterator[PromptMessage]:
    """Describes tool calls in user messages. In assistant messages, the model would imitate the text."""
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if call := calls.get(message.tool_call_id):
            yield PromptMessage("user", f"[{call.name} was called with {call.arguments}]\n{message.content}")
        else:
            calls = {call.id: call for call in message.tool_calls}
            yield replace(message, tool_calls=())
