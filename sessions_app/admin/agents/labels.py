"""The labels and help of an agent's form."""

from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext_lazy as _

from sessions_app.rules.prices import Prices

BACKEND_TITLES = {
    "named": _("named: one of those under Models"),
    "openai": _("openai: OpenAI, or any compatible service or local server"),
    "anthropic": _("anthropic: Claude, or any service with Anthropic's API"),
    "http": _("http: your own agent, which we call"),
    "claude_code": _("claude_code: Claude Code, if the operator has enabled it"),
    "dify": _("dify: a chatbot, agent or chatflow in Dify"),
    "a2a": _("a2a: an agent on any Agent2Agent server"),
    "external": _("external: your own agent, which calls us"),
    "echo": _("echo: no model, it repeats what it is told"),
}

_FIELDS: dict[str, tuple[Any, Any]] = {
    "tenant": (_("Tenant"), ""),
    "backend": (_("Back end"), _("What answers. It decides which other fields there are.")),
    "slug": (_("Slug"), _("Its name in the API and in tenant files, which cannot be changed.")),
    "locked": (_("Locked"), _("Only the operator can change the back end, models, key, URL and prices.")),
    "model": (_("Model"), _("The model's id, exactly as its vendor or server lists it.")),
    "base_url": (
        _("Base URL"),
        _("Empty means the vendor's own. The operator must allow an address on a private network."),
    ),
    "api_key": (_("API key"), _("From the vendor's console. A server of your own may need none.")),
    "signing_secret": (
        _("Signing secret"),
        _(
            "Your agent checks our requests with it. Make one up: whsec_ followed by the output of "
            "openssl rand -base64 32."
        ),
    ),
    "fallbacks": (
        _("Fallbacks"),
        _("Tried in this order when its own model is down, busy or out of credit."),
    ),
    "model_choices": (_("Model choices"), _("Users can switch their chat to these with /model.")),
    "transcriber": (_("Transcriber"), _("A speech model that turns voice messages into text.")),
    "system_prompt": (_("System prompt"), _("Who the bot is and how it should answer.")),
    "debounce_ms": (
        _("Debounce, in milliseconds"),
        _("Wait this long after a message, so that a burst gets one answer."),
    ),
    "while_busy": (
        _("While busy"),
        _("What becomes of a message whose sender is still being answered. Other people's messages wait."),
    ),
    "tools_allow": (
        _("Allowed tools"),
        _(
            "Names, one a line or with commas, and * for any characters, as in shop__get_*. They run "
            "unasked, and tools that no list names are hidden. If this is empty, all are offered, and those "
            "marked as destructive need approval."
        ),
    ),
    "tools_deny": (
        _("Denied tools"),
        _("The model is never offered them. Where several lists name a tool, the strictest counts."),
    ),
    "tools_approve": (
        _("Tools that need approval"),
        _("The person who asked must agree to each call. A channel admin or staff may decide too."),
    ),
    "tools_staff": (_("Tools that need staff"), _("Each call waits in the inbox until staff decide it.")),
    "tools_timeout_seconds": (
        _("Seconds for an approval"),
        _("A call that nobody has approved by then is denied."),
    ),
    "memory": (_("Memory"), _("Lets the agent search earlier conversations, and keep facts about people.")),
    "scheduling": (_("Scheduling"), _("Lets the agent create jobs, and tells it each message's local time.")),
    "max_turns": (_("Max turns"), _("The most model steps in one turn.")),
    "mcp_config": (
        _("MCP configuration"),
        _('Servers whose tools the agent may use, as other MCP clients have it: {"mcpServers": {…}}'),
    ),
    "context_window": (
        _("Context window"),
        _("In tokens. Empty means the vendor's figure, where the model is known."),
    ),
    "max_history_messages": (
        _("Max history messages"),
        _("A longer history is compacted. Empty leaves that to the context window."),
    ),
    "accepts_images": (
        _("Accepts images"),
        _("Whether the model can see pictures. Unknown means the back end's default."),
    ),
    "accepts_pdf": (
        _("Accepts PDF"),
        _("Whether the model reads whole PDFs, not just text. Unknown means the back end's default."),
    ),
    "max_output_tokens": (
        _("Max output tokens"),
        _("The limit on an answer and its reasoning together. Empty means the back end's default."),
    ),
    "timeout_seconds": (_("Timeout seconds"), _("The longest silence before or inside a reply.")),
    "max_retries": (_("Max retries"), _("Attempts after the first, when the server is down or busy.")),
    "extra_body": (_("Extra body"), _('JSON that is added to each request, as in {"temperature": 0.2}')),
    "extra_headers": (_("Extra headers"), _("One on each line, as in X-Team: support")),
    "keep_warm_default": (
        _("Keep sessions warm"),
        _(
            "Sends a small paid request, a nudge, before the prompt cache expires, so that coming back after "
            "a pause costs less. Only conversations of 20,000 tokens or more are nudged."
        ),
    ),
    "keep_warm_max_hours": (_("Hours to keep warm"), _("How long to go on after the last real message.")),
    "keep_warm_cache_ttl": (
        _("Prompt cache lifetime"),
        _(
            "Auto asks for an hour where a session is kept warm, and else for five minutes, which is cheaper "
            "to write. The fixed policy never warms with 5m."
        ),
    ),
    "keep_warm_policy": (
        _("Keep-warm policy"),
        _("Fixed nudges until the hours are over. Adaptive learns what pays from your users' pauses."),
    ),
    "prices_input": (
        _("Input price"),
        _("For a million tokens, in the tenant's currency. Empty means the list price, if any. 0 is free."),
    ),
    "prices_output": (_("Output price"), _("For a million tokens that the model writes.")),
    "prices_cache_read": (_("Cache read price"), _("For a million tokens read from the prompt cache.")),
    "prices_cache_write": (_("Cache write price"), _("For a million tokens written to the prompt cache.")),
    "prices_cache_write_1h": (_("One-hour cache write price"), _("Empty means the same as any cache write.")),
}
LABELS = {name: label for name, (label, _help) in _FIELDS.items()}
HELP = {name: help_text for name, (_label, help_text) in _FIELDS.items()}

KEEPS_CONVERSATION = {
    "backend": _(
        "This agent has its own prompt, tools and memory, and keeps the conversation itself. /undo, /retry "
        "and /compact do not work with it, and it cannot schedule jobs."
    ),
    "system_prompt": _("Empty this to change to this back end, which has a prompt of its own."),
}
HELP_OF_BACKEND = {
    "named": {"model": _("Its address, key and prices are set under Models, for all agents that use it.")},
    "openai": {
        "base_url": _(
            "Empty means OpenAI. Another service's usually ends in /v1. The operator must allow an address "
            "on a private network."
        ),
    },
    "http": {"base_url": _("The address of your agent, to which each turn is posted.")},
    "a2a": {
        "base_url": _("The address under which the agent publishes its card, or that of the card itself."),
        "api_key": _(
            "Sent as a bearer token, or in the header that the agent's card names. It may need none."
        ),
        "extra_body": _("A JSON object, sent as the metadata of each request."),
    },
    "claude_code": {
        "model": _("Empty means Claude Code's default."),
        "api_key": _("From Anthropic's console."),
        "tools_allow": _(
            "Names, one a line or with commas, and * for any characters, as in shop__get_*. Tools that it "
            "does not name are hidden. If this is empty, all are offered, but calls of those marked as "
            "destructive are denied."
        ),
    },
    "dify": {
        "base_url": _("The API server on the app's API Access page, such as https://api.dify.ai/v1."),
        "api_key": _("A key of this one app, from the same page."),
        "extra_body": _('Values for the app\'s input fields, as in {"inputs": {"shop": "Berlin"}}.'),
    },
    "external": {
        "timeout_seconds": _("A turn fails after this long with no heartbeat or message."),
        "keep_warm_cache_ttl": _(
            "Your agent chooses its own. The fixed policy warms only if it reports a one-hour cache."
        ),
    },
}

_PRICE_NAMES = {
    "input": _("input"),
    "output": _("output"),
    "cache_read": _("cache read"),
    "cache_write": _("cache write"),
    "cache_write_1h": _("cache write 1h"),
    "minute": _("audio minute"),
}


def prices_in_words(prices: Prices) -> dict[Any, str]:
    return {
        _PRICE_NAMES[name]: f"{one.normalize():f}" for name, one in asdict(prices).items() if one is not None
    }
