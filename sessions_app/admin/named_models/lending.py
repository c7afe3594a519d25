from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from sessions_app.admin.agents.labels import prices_in_words
from sessions_app.admin.common.actions import Caution, RowAction
from sessions_app.admin.common.base import StaffAdmin
from sessions_app.admin.common.scope import actor_of, may
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.named_models.pages import NamedModelForm, model_fieldsets
from sessions_app.core.database import one_at_a_time
from sessions_app.core.errors import WrongState
from sessions_app.models import Agent, NamedModel, OperatorModel, Tenant
from sessions_app.models.named_model import LENDING_LINE
from sessions_app.tenants import lending
from sessions_app.tenants.audit import audit
from sessions_app.tenants.named_models import agents_naming, slugs_of, users_of_models
from sessions_app.tenants.staff import Right
from sessions_app.turns.checks.models import check_operator_model


class OperatorModelForm(NamedModelForm):
    labels = NamedModelForm.labels | {
        "tenants": gettext_lazy("Lent to"),
        "currency": gettext_lazy("Currency"),
    }
    help_texts = NamedModelForm.help_texts | {
        "tenants": gettext_lazy("They see its name and prices, but never its address, key or extra body."),
        "currency": gettext_lazy("Of its prices. It can be lent only to tenants that have the same."),
        "base_url": gettext_lazy(
            "Empty means OpenAI or Anthropic. Another service's usually ends in /v1. A private address "
            "works, and stays closed to tenants."
        ),
    }

    tenants = forms.MultipleChoiceField(required=False, widget=UnfoldAdminCheckboxSelectMultipleWidget)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.is_bound:
            one_at_a_time(LENDING_LINE)  # so that what is checked here still holds when it is saved
        self.loans = lending.loans_of(self.instance)
        self.initial["tenants"] = [loan.tenant_id for loan in self.loans]
        self._tenants = list(Tenant.objects.filter(deleting_since=None).order_by("slug"))
        self.fields["tenants"].choices = [(one.pk, one.slug) for one in self._tenants]  # type: ignore[attr-defined]

    @property
    def borrowers(self) -> list[Tenant]:
        return [tenant for tenant in self._tenants if tenant.pk in self.cleaned_data["tenants"]]

    @property
    def taken_back(self) -> list[NamedModel]:
        return [loan for loan in self.loans if loan.tenant_id not in self.cleaned_data["tenants"]]

    def _post_clean(self) -> None:
        super()._post_clean()  # type: ignore[misc]
        for tenant in [] if self.errors else self.borrowers:
            try:
                lending.require_lendable(self.instance, tenant)
            except WrongState as error:
                self.add_error(None, error.detail)


@admin.register(OperatorModel)
class OperatorModelAdmin(StaffAdmin):
    form = OperatorModelForm
    view_rights = change_rights = (Right.RUN_INSTALL,)
    list_display = ("slug", "backend", "model", "lent_to")
    search_fields = ("slug", "model")
    ordering = ("slug",)
    fixed_fields = ("slug",)
    panel_template = "admin/agents/operator_model.html"

    @admin.display(description=gettext_lazy("Lent to"))
    def lent_to(self, model: OperatorModel) -> str:
        return ", ".join(sorted(loan.tenant.slug for loan in model.loans.all()))

    @RowAction(gettext_lazy("Check connection"), "network_check", (Right.RUN_INSTALL,))
    def check_connection(self, request: HttpRequest, model: OperatorModel) -> str:
        check, loan = check_operator_model(model)
        if check.ok:
            return f"{_('It works.')} {worded(check.detail)}"
        return Caution(" ".join([_("The check failed."), loan.health.reason, worded(check.detail)]))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return may(Right.RUN_INSTALL)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows = OperatorModel.objects.order_by("slug").prefetch_related("loans__tenant")
        return rows if may(Right.RUN_INSTALL) else rows.none()

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        first, connection, *others = model_fieldsets(obj, self.fixed_fields)
        return [first, connection, (_("Lending"), {"fields": ("tenants", "currency")}), *others]

    def panel_context(self, request: HttpRequest, row: OperatorModel) -> dict[str, Any]:
        row = OperatorModel.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        users = users_of_models(Agent.objects.filter(tenant__in=row.loans.values("tenant")))
        return {
            "loans": [(loan, users[loan.tenant_id, loan.slug]) for loan in lending.loans_of(row)],
            "prices": prices_in_words(row.prices_in_force(row.currency)),
            "currency": row.currency,
            "window": row.context_window_in_force,
        }

    def question_for(self, form: OperatorModelForm) -> str:
        losing = [
            f"{loan.tenant.slug} ({slugs_of(agents)})"
            for loan in form.taken_back
            if (agents := agents_naming(loan))
        ]
        question = _("These tenants' agents name this model, and lose it at once: %(agents)s.")
        return question % {"agents": ", ".join(losing)} if losing else ""

    def why_undeletable(self, row: OperatorModel) -> str:
        return worded(lending.why_in_use(row))

    def save_model(self, request: HttpRequest, obj: OperatorModel, form: Any, change: bool) -> None:
        for loan in form.taken_back:
            audit(actor_of(request), "take_back", loan, loan.slug)
            lending.take_back(loan)
        lending.save_operator_model(obj)
        for tenant in form.borrowers:
            if tenant.pk not in form.initial["tenants"]:
                audit(actor_of(request), "lend", lending.lend(obj.slug, tenant)[0], obj.slug)
