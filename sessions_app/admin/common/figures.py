"""Figures and the lists that they open. One definition gives a figure's rows to both, so they agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ORDER_VAR
from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.admin import ModelAdmin

from sessions_app.admin.common.display import list_url
from sessions_app.admin.common.filters import OF_TENANT, tenants_listed
from sessions_app.core.clock import local_time
from sessions_app.events.log import RESET_REASONS
from sessions_app.models import ArchivedSession, InboundMessage, Session, Tenant, Turn, UsageDay
from sessions_app.models.turn import MISSED_CACHE
from sessions_app.usage.periods import Period, dates_in_words, zones_of
from sessions_app.usage.totals import (
    IS_REFRESH,
    Amount,
    MissTotals,
    UsageTotals,
    misses_by_cause,
    usage_total,
)

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as StrOrPromise

_PARAMETER = "figure"
_COUNT = "count"  # in place of a figure: any list's rows, counted on request


@dataclass(frozen=True)
class Total:
    values: list[str]  # one for each currency
    detail: str = ""


def count_total(count: int) -> Total:
    return Total([f"{count:,}"])


def money_total(amounts: Sequence[Amount], detail: str = "") -> Total:
    if any(one.lacks_prices for one in amounts):
        detail = _("Some tokens have no price. Set the agent's prices to count them from now on.")
    return Total([str(one) for one in amounts] or ["0.00"], detail)


def _counted(rows: QuerySet) -> Total:
    return count_total(rows.count())


def spend_of(usage: UsageTotals) -> Total:
    words = _("%(tokens)s tokens, some of them estimated") if usage.is_estimate else _("%(tokens)s tokens")
    return money_total(usage.cost, words % {"tokens": f"{usage.tokens:,}"})


def hit_rate_of(usage: UsageTotals) -> Total:
    counts = {"read": f"{usage.read_tokens:,}", "prompt": f"{usage.prompt_tokens:,}"}
    return Total([usage.hit_rate], _("%(read)s of %(prompt)s prompt tokens") % counts)


def saving_of(usage: UsageTotals) -> Total:
    avoided = {"misses": f"{usage.misses_avoided:,}"}
    return money_total(usage.net_saving, _("Misses avoided: %(misses)s") % avoided)


def _misses(rows: QuerySet[Turn]) -> Total:
    misses = MissTotals.of(misses_by_cause(rows).values())
    return money_total(misses.cost, _("Turns: %(turns)s") % {"turns": f"{misses.turns:,}"})


@dataclass(frozen=True)
class Figure:
    name: str
    title: "StrOrPromise"
    model: type[Model]  # whose list it opens
    dated_by: str  # the column that a period applies to; empty for a figure of the present
    condition: Q = field(default_factory=Q)
    total: Callable[[QuerySet], Total] = _counted
    columns: tuple[str, ...] = ()  # of the list, in place of its usual ones


OPEN_SESSIONS = Figure(
    "open", gettext_lazy("Open sessions"), Session, "", Q(archived_at=None, chat__isnull=False)
)
MESSAGES = Figure("messages", gettext_lazy("Messages received"), InboundMessage, "created_at")
RESETS = Figure(
    "resets",
    gettext_lazy("Resets"),
    ArchivedSession,
    "archived_at",
    Q(end_reason__in=RESET_REASONS, chat__isnull=False),  # a connection check archives its session too
)
SPEND = Figure(
    "spend", gettext_lazy("Spend"), UsageDay, "day", total=lambda rows: spend_of(usage_total(rows))
)
HIT_RATE = Figure(
    "hits",
    gettext_lazy("Cache hit rate"),
    UsageDay,
    "day",
    ~IS_REFRESH,
    lambda rows: hit_rate_of(usage_total(rows)),
    ("day", "agent", "channel", "kind_in_words", "prompt_tokens", "read_tokens", "hit_rate"),
)
SAVING = Figure(
    "saving",
    gettext_lazy("Keep-warm's net saving"),
    UsageDay,
    "day",
    IS_REFRESH,
    lambda rows: saving_of(usage_total(rows)),
    ("day", "agent", "channel", "refresh_count", "avoided_cost", "refresh_cost", "net_saving"),
)
MISSES = Figure(
    "misses",
    gettext_lazy("Extra cost of cache misses"),
    Turn,
    "created_at",
    MISSED_CACHE,
    _misses,
    ("created_at", "session", "kind", "miss_cause", "tokens_missed", "miss_cost"),
)
_FIGURES = {one.name: one for one in (OPEN_SESSIONS, MESSAGES, RESETS, SPEND, HIT_RATE, SAVING, MISSES)}


@dataclass(frozen=True)
class Selection:
    """The tenants and the period that a page's figures are for."""

    tenants: QuerySet[Tenant]
    zones: list[str]  # theirs
    period: Period
    tenant: Tenant | None = None  # if one was chosen, for links to keep

    def rows(self, figure: Figure, among: QuerySet | None = None) -> QuerySet:
        rows = (figure.model._default_manager.all() if among is None else among).filter(figure.condition)
        if figure.dated_by:
            return self.period.narrow(rows, figure.dated_by, self.tenants, self.zones)
        return rows.filter(tenant__in=self.tenants.values("pk"))

    def total(self, figure: Figure) -> Total:
        return figure.total(self.rows(figure))

    def url(self, figure: Figure, **filters: Any) -> str:
        own = {OF_TENANT: self.tenant.pk} if self.tenant else {}
        value = f"{figure.name}:{self.period.code}" if figure.dated_by else figure.name
        return list_url(figure.model, **{_PARAMETER: value} | own | filters)

    @property
    def in_words(self) -> str:
        if len(self.zones) != 1:
            return _("%(period)s, in each tenant's own time zone") % {"period": self.period}
        dates = dates_in_words(*self.period.bounds(self.zones[0]))
        parts = {"period": self.period, "dates": dates, "zone": self.zones[0]}
        if dates == str(self.period):
            return _("%(dates)s, in %(zone)s") % parts
        return _("%(period)s (%(dates)s), in %(zone)s") % parts


def _asked_for(request: HttpRequest, model: type[Model]) -> tuple[Figure, Selection]:
    """Raises `IncorrectLookupParameters`."""
    name, _colon, code = request.GET[_PARAMETER].partition(":")
    figure = Figure(name, _("Total"), model, "") if name == _COUNT else _FIGURES.get(name)
    if figure is None or figure.model is not model:
        raise IncorrectLookupParameters(name)
    try:
        period = Period.read(code if figure.dated_by else "1d")
    except ValidationError as error:
        raise IncorrectLookupParameters(error) from None
    tenants = tenants_listed(request)
    return figure, Selection(tenants, zones_of(tenants), period)


class FigureFilter(admin.SimpleListFilter):
    title = gettext_lazy("figure")
    parameter_name = lookup_kwarg = _PARAMETER

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.figure, self.selection = _asked_for(request, model_admin.model)
        self.lookup_val = [request.GET[_PARAMETER]]  # with `lookup_kwarg`, the filters' form then keeps it
        return [(request.GET[_PARAMETER], str(self.figure.title))]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return self.selection.rows(self.figure, queryset)


class FigureListAdmin(ModelAdmin):
    """A list that is too long to count unasked. It has a total when a figure leads to it, when it fits on a
    page, and on request."""

    list_before_template = "admin/figure_total.html"
    usual_figure: Figure | None = None  # for a table that is small enough always to be added up

    def get_list_filter(self, request: HttpRequest | None) -> Any:
        usual = super().get_list_filter(request)
        return (FigureFilter, *usual) if request and _PARAMETER in request.GET else usual

    def get_list_display(self, request: HttpRequest) -> Any:
        usual = super().get_list_display(request)
        figure = _FIGURES.get(request.GET.get(_PARAMETER, "").partition(":")[0])
        if not (figure and figure.model is self.model):
            return usual
        added = [name for name in usual if name not in self.list_display]
        columns = [*figure.columns, *added] if figure.columns else usual
        if figure.model is UsageDay or len(zones_of(tenants_listed(request))) == 1:
            return columns
        return [_in_tenants_zone(self.model, name) if name == figure.dated_by else name for name in columns]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().changelist_view(request, extra_context)
        if rows := (getattr(response, "context_data", None) or {}).get("cl"):
            response.context_data["figure"] = self._summary(rows)
        return response

    def _summary(self, rows: Any) -> dict[str, Any]:
        asked = next((one for one in rows.filter_specs if isinstance(one, FigureFilter)), None)
        if asked is None:
            return self._unasked(rows)
        figure = asked.figure
        return {
            "title": figure.title,
            "total": figure.total(rows.queryset),
            "period": asked.selection.in_words if figure.dated_by else "",
            "narrowed_by": [] if figure.name == _COUNT else _other_filters(rows),
            "all_url": rows.get_query_string({_PARAMETER: None, ORDER_VAR: None})
            if figure.name != _COUNT
            else "",
        }

    def _unasked(self, rows: Any) -> dict[str, Any]:
        if self.usual_figure:
            return {"title": self.usual_figure.title, "total": self.usual_figure.total(rows.queryset)}
        if (shown := len(rows.result_list)) == rows.list_per_page:
            return {"count_url": rows.get_query_string({_PARAMETER: _COUNT})}
        return {"count": (rows.page_num - 1) * rows.list_per_page + shown} if shown else {}


def _in_tenants_zone(model: type[Model], name: str) -> Any:
    """A column of times. In any other zone, a row near midnight would seem to be outside its period."""
    title = capfirst(model._meta.get_field(name).verbose_name)  # type: ignore[union-attr]
    return admin.display(description=title, ordering=name)(
        lambda row: local_time(getattr(row, name), row.tenant.timezone)
    )


def _other_filters(rows: Any) -> list[str]:
    """Their values, in words where a column has choices."""
    found = [rows.query]
    for name, values in rows.get_filters_params().items():
        if name not in (_PARAMETER, OF_TENANT):
            column = getattr(getattr(rows.model, name.removesuffix("__exact"), None), "field", None)
            words = dict(getattr(column, "flatchoices", ()))
            found += [str(words.get(value, value)) for value in values]
    return [one for one in found if one]
