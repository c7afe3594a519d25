from typing import Any

from django.contrib import admin, messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.agents.form import FOLDED, AgentForm, models_for, sections_of, why_never_warm
from sessions_app.admin.agents.kinds import FormPerKindAdmin
from sessions_app.admin.agents.labels import prices_in_words
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.display import list_url
from sessions_app.admin.common.health import HealthFilter, health_column, outcome_of
from sessions_app.admin.common.scope import may
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.tickets import socket_ticket
from sessions_app.backends.registry import NAMED
from sessions_app.models import Agent, Session, Turn
from sessions_app.models.agent import (
    AGENT_SECRETS,
    LOCKED_FIELDS,
    default_timeout_seconds,
    with_own_models,
)
from sessions_app.models.named_model import named_model
from sessions_app.rules.permissions import Scope
from sessions_app.tenants import configure
from sessions_app.tenants.staff import Right
from sessions_app.turns.checks.agents import check_agent
from sessions_app.usage.pricing import price_warning, refusal_of


def _is_locked_for(request: HttpRequest, agent: Model | None) -> bool:
    return isinstance(agent, Agent) and agent.locked and not request.user.is_superuser


def _repeats_health(agent: Agent, warning: str) -> bool:
    failing = [name for name, health in agent.mcp_health.items() if health.is_failing]
    return warning.startswith(tuple(f'MCP server "{name}" ' for name in failing))


@admin.register(Agent)
class AgentAdmin(FormPerKindAdmin):
    form = AgentForm
    kind_field = "backend"
    list_display = ("slug", "backend", "model", health_column, "notes")
    list_filter = (HealthFilter, "backend")
    link_filters = ("id__in",)
    ordering = ("slug",)
    fixed_fields = ("tenant", "slug")  # the slug is part of every session key
    panel_template = "admin/agents/agent.html"

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        with_own_models(listing.result_list)
        return listing

    @admin.display(description=gettext_lazy("Warning"))
    def notes(self, agent: Agent) -> str:
        return _("It is refused for lack of prices.") if refusal_of(agent) else worded(agent.warning)

    @RowAction(
        gettext_lazy("Check connection"),
        "network_check",
        when=lambda agent: not agent.kind.runs_elsewhere,
    )
    def check_connection(self, request: HttpRequest, agent: Agent) -> str:
        return outcome_of(check_agent(agent), agent)

    def panel_context(self, request: HttpRequest, row: Agent) -> dict[str, Any]:
        row = Agent.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        slugs = [*row.named_models.get("model", ()), *row.fallbacks, *row.model_choices, row.transcriber]
        return {
            "stored": row,
            "warnings": [worded(line) for line in row.warning.splitlines() if not _repeats_health(row, line)],
            "never_warm": why_never_warm(row),
            "refusal": worded(refusal_of(row)),
            "price_warning": worded(price_warning(row)),
            "models": [named_model(row.tenant_id, slug) for slug in dict.fromkeys(slugs) if slug],
            "prices": prices_in_words(row.prices_in_force(row.tenant.currency)),
            "currency": row.tenant.currency,
            "window": row.context_window_in_force,
        }

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        timeout = default_timeout_seconds(self.kind_of(request, None))
        linked = {"model": request.GET["model"]} if "model" in request.GET else {}
        return {"timeout_seconds": timeout, **linked, **super().get_changeform_initial_data(request)}

    def kind_of(self, request: HttpRequest, row: Model | None) -> str:
        """A new agent starts with the named models, if there are any."""
        chosen = super().kind_of(request, row)
        return chosen or (NAMED if row is None and models_for(request.GET.get("tenant")).exists() else "")

    def question_for(self, form: Any) -> str:
        question = _(
            "The named model takes the place of this agent's own address, key and prices, which are deleted."
        )
        return question if form.drops_own_model else ""

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        may_change = self.has_change_permission(request, obj)
        hidden = (
            set(AGENT_SECRETS)
            if not may_change
            else set(AGENT_SECRETS).intersection(self.get_readonly_fields(request, obj))
        )
        sections = sections_of(self.kind_of(request, obj), obj)
        if obj and may_change and any(obj.has(name) for name in AGENT_SECRETS if name not in hidden):
            sections[_("Saved secrets")] = ("remove_secrets",)
        shown = {title: [name for name in names if name not in hidden] for title, names in sections.items()}
        return [
            (
                None,
                {
                    "fields": (
                        "tenant",
                        "backend",
                        "slug",
                        *(("locked",) if obj or request.user.is_superuser else ()),
                    )
                },
            ),
            *(
                (title, {"fields": names, "classes": ["collapse"] if title in map(str, FOLDED) else []})
                for title, names in shown.items()
                if names
            ),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        shown = super().get_readonly_fields(request, obj) + (
            LOCKED_FIELDS if _is_locked_for(request, obj) else ()
        )
        return shown if request.user.is_superuser else (*shown, "locked")

    def get_urls(self) -> list[URLPattern]:
        return [self.row_url("ticket", self.ticket_view, "ticket"), *super().get_urls()]

    def ticket_view(self, request: HttpRequest, agent: Agent) -> HttpResponse:
        return socket_ticket(request, agent, Right.OPERATE, Scope.MESSAGES)

    def related_lists(self, row: Agent) -> dict[str, str]:
        trial = (
            {_("Try it"): f"{reverse('admin:try_it')}?agent={row.pk}"} if may(Right.OPERATE, row=row) else {}
        )
        return trial | {
            _("Sessions"): list_url(Session, agent__id__exact=row.pk),
            _("Failed turns"): list_url(Turn, session__agent__id__exact=row.pk, status__exact="failed"),
        }

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return not _is_locked_for(request, obj) and super().has_delete_permission(request, obj)

    def why_undeletable(self, row: Agent) -> str:
        return _("It has channels, chats, sessions or jobs.") if configure.is_in_use(row) else ""

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        if not change:
            obj.created_by_id = request.user.pk
        configure.save_agent(obj)
        if problem := why_never_warm(obj):
            messages.warning(request, worded(problem))
