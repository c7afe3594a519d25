"""The list of daily usage, which the figures in money and tokens open."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.figures import SPEND
from sessions_app.admin.usage.page import usage_page
from sessions_app.admin.usage.wording import KINDS, kind_in_words
from sessions_app.models import UsageDay
from sessions_app.usage.totals import UsageTotals


class KindFilter(admin.SimpleListFilter):
    title = gettext_lazy("Kind")
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(KINDS.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(kind=self.value()) if self.value() else queryset


@admin.register(UsageDay)
class UsageDayAdmin(RecordAdmin):
    list_display = ("day", "agent", "channel", "kind_in_words", "tokens", "spent")
    list_filter = ("agent", "channel", KindFilter)
    link_filters = ("day",)
    readonly_fields = ("spent",)
    ordering = ("-day", "pk")
    usual_figure = SPEND

    def get_urls(self) -> list[URLPattern]:
        return [path("report/", self.admin_site.admin_view(usage_page), name="usage"), *super().get_urls()]

    @admin.display(description=gettext_lazy("Kind"), ordering="kind")
    def kind_in_words(self, row: UsageDay) -> str:
        return kind_in_words(row.kind)

    @admin.display(description=gettext_lazy("Tokens"))
    def tokens(self, row: UsageDay) -> str:
        return f"{row.total_tokens:,}"

    @admin.display(description=gettext_lazy("Cost"), ordering="cost_nanos")
    def spent(self, row: UsageDay) -> str:
        return UsageTotals.of_row(row).cost[0].in_full

    @admin.display(description=gettext_lazy("Prompt tokens"))
    def prompt_tokens(self, row: UsageDay) -> str:
        return f"{UsageTotals.of_row(row).prompt_tokens:,}"

    @admin.display(description=gettext_lazy("Read from the cache"), ordering="cache_read_tokens")
    def read_tokens(self, row: UsageDay) -> str:
        return f"{row.cache_read_tokens:,}"

    @admin.display(description=gettext_lazy("Cache hit rate"))
    def hit_rate(self, row: UsageDay) -> str:
        return UsageTotals.of_row(row).hit_rate

    @admin.display(description=gettext_lazy("Refreshes"), ordering="refreshes")
    def refresh_count(self, row: UsageDay) -> str:
        return f"{row.refreshes:,}"

    @admin.display(description=gettext_lazy("Cost avoided"), ordering="avoided_nanos")
    def avoided_cost(self, row: UsageDay) -> str:
        return UsageTotals.of_row(row).avoided_cost[0].in_full

    @admin.display(description=gettext_lazy("Cost of refreshes"), ordering="cost_nanos")
    def refresh_cost(self, row: UsageDay) -> str:
        return UsageTotals.of_row(row).refresh_cost[0].in_full

    @admin.display(description=gettext_lazy("Net saving"))
    def net_saving(self, row: UsageDay) -> str:
        return UsageTotals.of_row(row).net_saving[0].in_full
