from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.agents.connection_form import ConnectionForm
from sessions_app.admin.agents.labels import HELP, HELP_OF_BACKEND, KEEPS_CONVERSATION
from sessions_app.admin.agents.model_pickers import ModelsInOrder, SomeModels, choices_of, one_model
from sessions_app.admin.common.forms import (
    NamesField,
    SecretInput,
    SecretTextarea,
)
from sessions_app.admin.common.scope import where_allowed
from sessions_app.backends.registry import BACKENDS, NAMED
from sessions_app.models import Agent, NamedModel
from sessions_app.models.agent import (
    AGENT_SECRETS,
    LEFT_TO_NAMED_MODEL,
    validate_signing_secret,
)
from sessions_app.models.changes import assign
from sessions_app.models.model_fields import PRICE_FIELDS
from sessions_app.models.named_model import OWN_MODEL
from sessions_app.rules.keep_warm import LIFETIMES
from sessions_app.tenants.staff import Right
from sessions_app.tools.mcp.config import read_mcp_config

_VENDOR = ("model", "base_url", "api_key")
_REQUEST = ("max_output_tokens", "timeout_seconds", "max_retries", "extra_body", "extra_headers")
_HISTORY = ("context_window", "max_history_messages", "accepts_images", "accepts_pdf")
_TOOLS = ("scheduling", "memory", "max_turns", "mcp_config")
_OF_BACKEND: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {  # connection fields, tuning fields
    "openai": (_VENDOR, (*_TOOLS, *_HISTORY, *_REQUEST)),
    "anthropic": (_VENDOR, (*_TOOLS, *_HISTORY, *_REQUEST)),
    "claude_code": (_VENDOR, (*_TOOLS, *_HISTORY, *_REQUEST)),
    "named": (("model",), (*_TOOLS, "max_history_messages", "max_retries")),
    "http": (
        ("base_url", "signing_secret"),
        (*_TOOLS, *_HISTORY, "timeout_seconds", "max_retries", "extra_headers"),
    ),
    "dify": (
        ("base_url", "api_key", "extra_body"),
        ("accepts_images", "accepts_pdf", "timeout_seconds", "max_retries", "extra_headers"),
    ),
    "a2a": (
        ("base_url", "api_key"),
        ("accepts_images", "accepts_pdf", "timeout_seconds", "max_retries", "extra_body", "extra_headers"),
    ),
    "external": ((), ("max_turns", "timeout_seconds")),
    "echo": ((), ("scheduling",)),
}
_OTHER_MODELS = ("fallbacks", "model_choices", "transcriber")
_KEEP_WARM = ("keep_warm_default", "keep_warm_max_hours", "keep_warm_cache_ttl", "keep_warm_policy")
_TOOL_LISTS = ("tools_allow", "tools_deny", "tools_approve", "tools_staff")

FOLDED: tuple[object, ...] = (
    gettext_lazy("Tool permissions"),
    gettext_lazy("Tuning"),
    gettext_lazy("Keep-warm"),
    gettext_lazy("Prices"),
)


def models_for(tenant_id: str | None) -> QuerySet[NamedModel]:
    """Until the tenant is known, those of every tenant that the user could choose."""
    models = where_allowed(NamedModel.objects.all(), Right.MANAGE)
    return models.filter(tenant=tenant_id.replace("\x00", "")) if tenant_id else models


def sections_of(backend: str, agent: Agent | None) -> dict[str, tuple[str, ...]]:
    if backend not in BACKENDS:
        return {}
    connection, tuning = _OF_BACKEND[backend]
    takes_prompt = "system_prompt" not in BACKENDS[backend].cannot
    return {
        _("Connection"): connection,
        _("Instructions"): ("system_prompt",) if takes_prompt or (agent and agent.system_prompt) else (),
        _("Other models"): _other_models(backend, agent),
        _("Lists that this back end cannot enforce"): _lists_to_empty(backend, agent),
        _("Tool permissions"): _tool_permissions(backend),
        _("Tuning"): ("debounce_ms", *(("while_busy",) if BACKENDS[backend].takes_tools else ()), *tuning),
        _("Keep-warm"): _KEEP_WARM if BACKENDS[backend].has_cache_state else (),
        _("Prices"): () if backend == NAMED else tuple(PRICE_FIELDS.values()),
    }


def _other_models(backend: str, agent: Agent | None) -> tuple[str, ...]:
    if not ((agent and agent.named_models) or models_for(agent.tenant_id if agent else None).exists()):
        return ()
    return _OTHER_MODELS if BACKENDS[backend].summarises else ("transcriber",)


def _tool_permissions(backend: str) -> tuple[str, ...]:
    if BACKENDS[backend].waits_for_approval:
        return (*_TOOL_LISTS, "tools_timeout_seconds")
    return ("tools_allow", "tools_deny") if BACKENDS[backend].takes_tools else ()


def _lists_to_empty(backend: str, agent: Agent | None) -> tuple[str, ...]:
    """Left from another back end. Staff empty them, since a guard must not vanish unnoticed."""
    held = {name: getattr(agent, name, []) for name in _TOOL_LISTS if name not in _tool_permissions(backend)}
    return tuple(name for name, one in held.items() if one and (name, one) != ("tools_allow", ["*"]))


def why_never_warm(agent: Agent) -> str:
    """Empty unless keep-warm is on with settings under which no nudge is ever sent."""
    if not (agent.keep_warm_default and agent.backend in BACKENDS):
        return ""
    agent = agent.using(OWN_MODEL)
    if not agent.kind.has_cache_state:
        return _("Keep-warm is on, but never warms: this back end does not say when its cache expires.")
    is_fixed = agent.keep_warm_policy == "fixed"
    if is_fixed and agent.kind.refreshes_cache and agent.keep_warm_cache_ttl == "5m":
        return _(
            "Keep-warm is on, but never warms: the fixed policy leaves a five-minute cache alone. "
            "Choose the lifetime auto, or the adaptive policy."
        )
    lifetime = LIFETIMES["1h" if is_fixed else "5m"]
    if timedelta(hours=agent.keep_warm_max_hours) <= (first_due := lifetime.length - lifetime.lead):
        return _(
            "Keep-warm is on, but never warms: its hours are over before the first nudge is due, "
            "after %(minutes)d minutes. Allow more hours."
        ) % {"minutes": round(first_due.total_seconds() / 60)}
    return ""


class AgentForm(ConnectionForm):
    secrets = AGENT_SECRETS
    chosen_kind = ""  # the back end whose form is shown, which may not be saved yet

    signing_secret = forms.CharField(required=False, widget=SecretInput, validators=[validate_signing_secret])
    mcp_config = forms.CharField(required=False, widget=SecretTextarea)
    tools_allow = NamesField(required=False)
    tools_deny = NamesField(required=False)
    tools_approve = NamesField(required=False)
    tools_staff = NamesField(required=False)

    def _explain(self) -> None:
        backend = self.chosen_kind or self.instance.backend
        self.help_texts = HELP | HELP_OF_BACKEND.get(backend, {})
        self._offer_named_models(backend)
        super()._explain()
        if backend in BACKENDS:
            for name in self.fields.keys() & _lists_to_empty(backend, self.instance):
                self.fields[name].help_text = _("Empty this list to change to this back end.")
            if BACKENDS[backend].keeps_conversation:
                for name in self.fields.keys() & KEEPS_CONVERSATION.keys():
                    self.fields[name].help_text = KEEPS_CONVERSATION[name]

    def _offer_named_models(self, backend: str) -> None:
        agent = self.instance
        if (
            "model" in self.fields
            and not agent._state.adding
            and (backend == NAMED) != (agent.backend == NAMED)
        ):
            self.initial["model"] = ""  # a vendor's id is no slug, nor a slug an id
        if not (backend == NAMED or self.fields.keys() & set(_OTHER_MODELS)):
            return
        tenant_id = agent.tenant_id or self.data.get("tenant") or self.initial.get("tenant")
        models = list(models_for(tenant_id))
        named = agent.named_models
        for_speech = [model for model in models if model.backend == "openai"]
        pickers = {
            "fallbacks": ModelsInOrder(choices_of(models, agent.fallbacks)),
            "model_choices": SomeModels(choices_of(models, agent.model_choices), agent.model_choices),
            "transcriber": one_model(choices_of(for_speech, named.get("transcriber", ())), required=False),
        }
        if backend == NAMED:
            pickers["model"] = one_model(choices_of(models, named.get("model", ())), required=True)
        self.fields |= {name: picker for name, picker in pickers.items() if name in self.fields}

    def clean(self) -> dict[str, Any]:
        values, agent = super().clean(), self.instance
        self.drops_own_model = False
        if values.get("backend") == NAMED:
            dropped = [name for name in LEFT_TO_NAMED_MODEL if agent.is_given(name)]
            self.drops_own_model = bool(dropped)
            assign(agent, dict.fromkeys(dropped))
        elif values.get("backend") in BACKENDS and not BACKENDS[values["backend"]].summarises:
            agent.fallbacks, agent.model_choices = [], []
        return values

    def clean_mcp_config(self) -> dict[str, Any] | None:
        typed = self.cleaned_data["mcp_config"]
        return read_mcp_config(typed) if typed else None
