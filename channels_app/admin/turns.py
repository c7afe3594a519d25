from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.admin.transcript import transcript_of
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge_column, cost_column, page_url
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.admin.common.scope import may
from sessions_app.conversations.context.model_input import model_input_of
from sessions_app.models import Session, Turn
from sessions_app.rules.cache_misses import ADVICE, SETTINGS, Cause
from sessions_app.tenants.staff import Right
from sessions_app.usage.totals import Amount, unit_of


class FallbackFilter(admin.SimpleListFilter):
    title = gettext_lazy("why a fallback answered")
    parameter_name = "fallback_cause"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Turn.FallbackCause.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(fallback__gt="", fallback_cause=self.value()) if self.value() else queryset


@admin.register(Turn)
class TurnAdmin(RecordAdmin):
    list_display = (
        "created_at",
        "session",
        "kind",
        badge_column("status"),
        "error_code",
        admin.display(description=gettext_lazy("Tokens"))(lambda turn: turn.total_tokens),
        cost_column,
    )
    list_filter = ("status", "kind", "miss_cause", FallbackFilter, ("created_at", DaysFilter))
    list_select_related = ("session",)
    link_filters = ("session", "session__agent", "fallback")
    search_fields = ("=id",)
    transcript_fields = ("notice", "error", "quotes")
    panel_template, folds_fields = "admin/conversations/turn.html", True

    @admin.display(description=gettext_lazy("Tokens missed"), ordering="missed_tokens")
    def tokens_missed(self, turn: Turn) -> str:
        return f"{turn.missed_tokens:,}"

    @admin.display(description=gettext_lazy("Extra cost"), ordering="miss_nanos")
    def miss_cost(self, turn: Turn) -> str:
        return Amount(turn.miss_nanos or 0, unit_of(turn.tenant), turn.miss_nanos is None).in_full

    def related_lists(self, row: Turn) -> dict[str, str]:
        return {_("Its session"): page_url(Session(pk=row.session_id))}

    def panel_context(self, request: HttpRequest, row: Turn) -> dict[str, Any]:
        given = model_input_of(row)
        context: dict[str, Any] = {"given": given, "deliveries": row.deliveries.order_by("number")}
        context["cost"] = Amount(row.cost_nanos, unit_of(row.tenant), bool(row.unpriced_tokens))
        if row.miss_cause:
            context |= {
                "misses": [_worded(one) for one in row.cache_misses],
                "miss_cost": self.miss_cost(row),
            }
        if given and may(Right.READ_TRANSCRIPTS, row=row):
            context["transcript"] = transcript_of(row.session, given.messages, marks_cuts=False)
        return context


def _worded(miss: dict[str, Any]) -> dict[str, Any]:
    cause, idle = Cause(miss["cause"]), miss["idle_seconds"]
    now = timezone.now()
    return {
        "cause": cause.label,
        "advice": ADVICE[cause],
        "tokens": f"{miss['tokens']:,}",
        "pause": timesince(now - timedelta(seconds=idle), now) if idle and idle >= 60 else "",
        "changed": [SETTINGS[name] for name in miss["changed"]],
    }
