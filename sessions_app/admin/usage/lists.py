"""The lists of budgets, keep-warm states, gaps and events."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.base import RecordAdmin, TenantOwnedAdmin
from sessions_app.admin.common.display import badge_column
from sessions_app.admin.usage.wording import Limit
from sessions_app.events.log import holds_hidden_text
from sessions_app.models import Budget, CacheGap, Event, KeepWarm
from sessions_app.usage.budgets import allowances
from sessions_app.usage.configure import save_budget
from sessions_app.usage.pricing import refused_agents


@admin.register(Budget)
class BudgetAdmin(TenantOwnedAdmin):
    list_display = ("__str__", "daily_cost", "monthly_cost", "daily_tokens", "monthly_tokens")
    readonly_fields = ("used",)
    fixed_fields = ("tenant", "set_by")

    @admin.display(description=gettext_lazy("Used"))
    def used(self, budget: Budget) -> str:
        own = [one for one in allowances(budget.tenant) if one.set_by == budget.set_by]
        return "\n".join(str(Limit(budget.tenant, one)) for one in own)

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if not request.user.is_superuser:
            kwargs["choices"] = [(Budget.SetBy.TENANT.value, Budget.SetBy.TENANT.label)]
        return super().formfield_for_choice_field(db_field, request, **kwargs)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        is_cap = isinstance(obj, Budget) and obj.set_by == Budget.SetBy.OPERATOR
        return (request.user.is_superuser or not is_cap) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False  # clear its limits instead, which also makes keep-warm recheck

    def save_model(self, request: HttpRequest, obj: Budget, form: Any, change: bool) -> None:
        save_budget(obj)
        for agent, problem in refused_agents().items():
            if agent.tenant_id == obj.tenant_id:
                messages.warning(request, problem)


@admin.register(KeepWarm)
class KeepWarmAdmin(RecordAdmin):
    transcript_fields = ("error",)
    list_display = (
        "session",
        badge_column("state"),
        "reason",
        "due_at",
        "nudges",
        "last_nudge_at",
        "misses_avoided",
    )
    list_filter = ("state", "reason")
    list_select_related = ("session",)


@admin.register(CacheGap)
class CacheGapAdmin(RecordAdmin):
    list_display = ("created_at", "seconds", "cached", "reused", "added")


@admin.register(Event)
class EventAdmin(RecordAdmin):
    list_display = ("created_at", "type", "session_id")
    list_filter = ("type",)
    transcript_fields = ("data",)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).exclude(holds_hidden_text())
