from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.agents.connection_form import ConnectionForm
from sessions_app.admin.agents.labels import HELP, LABELS, prices_in_words
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import TenantOwnedAdmin
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.admin.common.health import HealthFilter, health_column, outcome_of
from sessions_app.admin.common.scope import may
from sessions_app.admin.common.sentences import worded
from sessions_app.backends.registry import NAMED
from sessions_app.core.errors import NotAllowed
from sessions_app.models import Agent, NamedModel, OperatorModel, Turn
from sessions_app.models.model_fields import MODEL_SECRETS, PRICE_FIELDS
from sessions_app.tenants import named_models
from sessions_app.tenants.staff import Right
from sessions_app.turns.checks.models import check_model

_TUNING = (
    *("context_window", "accepts_images", "accepts_pdf", "max_output_tokens", "timeout_seconds"),
    *("extra_body", "extra_headers"),
)
_OPERATORS_OWN = ("base_url", "extra_body", *MODEL_SECRETS)


class NamedModelForm(ConnectionForm):
    labels = LABELS | {"prices_minute": gettext_lazy("Audio minute price")}
    help_texts = HELP | {
        "backend": gettext_lazy("The API that its server speaks."),
        "slug": gettext_lazy("The name by which agents and /model know it, which cannot be changed."),
        "base_url": gettext_lazy(
            "Empty means OpenAI or Anthropic. Another service's usually ends in /v1. The operator must allow "
            "an address on a private network."
        ),
        "prices_minute": gettext_lazy("For a transcriber that is billed by the minute, not by tokens."),
    }

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if values.get("tenant") and values.get("slug") and not may(Right.RUN_INSTALL):
            try:
                wanted = NamedModel(tenant=values["tenant"], slug=values["slug"])
                named_models.require_may_change(wanted, by_operator=False)
            except NotAllowed as error:
                self.add_error("slug", error.detail)
        return values


def model_fieldsets(
    model: NamedModel | OperatorModel | None, first: tuple[str, ...], hidden: tuple[str, ...] = ()
) -> list[Any]:
    has_secrets = model and not hidden and any(map(model.has, MODEL_SECRETS))
    sections = {
        None: first,
        _("Connection"): ("backend", "model", "base_url", "api_key"),
        _("Prices"): (*PRICE_FIELDS.values(), "prices_minute"),
        _("Tuning"): _TUNING,
        _("Saved secrets"): ("remove_secrets",) if has_secrets else (),
    }
    return [
        (
            title,
            {
                "fields": [name for name in names if name not in hidden],
                "classes": ["collapse"] if title in (_("Prices"), _("Tuning")) else [],
            },
        )
        for title, names in sections.items()
        if names
    ]


@admin.register(NamedModel)
class NamedModelAdmin(TenantOwnedAdmin):
    form = NamedModelForm
    list_display = ("slug", "backend", "model", health_column, "whose")
    list_filter = (HealthFilter, "backend")
    search_fields = ("slug", "model")
    ordering = ("slug",)
    fixed_fields = ("tenant", "slug")
    panel_template = "admin/agents/named_model.html"

    @admin.display(description=gettext_lazy("Whose"))
    def whose(self, model: NamedModel) -> str:
        return _("lent by the operator") if model.is_lent else _("the tenant's own")

    @RowAction(gettext_lazy("Check connection"), "network_check")
    def check_connection(self, request: HttpRequest, model: NamedModel) -> str:
        return outcome_of(check_model(model), model)

    def panel_context(self, request: HttpRequest, row: NamedModel) -> dict[str, Any]:
        row = NamedModel.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        agents = named_models.agents_naming(row)
        return {
            "stored": row,
            "agents": agents,
            "is_locked": any(agent.locked for agent in agents),
            "prices": prices_in_words(row.prices_in_force(row.currency)),
            "currency": row.currency,
            "window": row.context_window_in_force,
        }

    def related_lists(self, row: NamedModel) -> dict[str, str]:
        links = {}
        if row.is_lent and may(Right.RUN_INSTALL):
            links[_("The operator's model")] = page_url(OperatorModel(pk=row.lent_from_id))
        if may(Right.MANAGE, row=row):
            new = list_url(Agent, "add", tenant=row.tenant_id, backend=NAMED, model=row.slug)
            links[_("Add an agent with it")] = new
        as_fallback = list_url(Turn, tenant__id__exact=row.tenant_id, fallback=row.slug)
        return links | {_("Turns that it answered as a fallback"): as_fallback}

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and obj.is_lent:
            return model_fieldsets(obj, self.fixed_fields, _OPERATORS_OWN)
        hidden = () if self.has_change_permission(request, obj) else MODEL_SECRETS
        return model_fieldsets(obj, self.fixed_fields, hidden)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        is_fixed = isinstance(obj, NamedModel) and (
            obj.is_lent or (not request.user.is_superuser and named_models.is_locked(obj))
        )
        return not is_fixed and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.has_change_permission(request, obj)

    def why_undeletable(self, row: NamedModel) -> str:
        return worded(named_models.why_in_use(row))

    def save_model(self, request: HttpRequest, obj: NamedModel, form: Any, change: bool) -> None:
        named_models.save_model(obj)
