"""The admin's first page. Its figures and their lists are in `sessions_app.admin.common.figures`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from config.admin.attention import needing_attention
from config.admin.charts import Series, chart
from config.admin.navigation import time_zone_label
from config.admin.set_up import next_step
from sessions_app.admin.common import figures
from sessions_app.admin.common.figures import Figure, Selection, Total, count_total
from sessions_app.admin.common.scope import may
from sessions_app.admin.usage.choosing import select, tenants_to_offer
from sessions_app.admin.usage.page import usage_url
from sessions_app.events.log import RESET_REASONS
from sessions_app.models import Session
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.staff import Right
from sessions_app.usage.periods import start_of
from sessions_app.usage.totals import Amount, UsageTotals, usage_by

Counts = defaultdict[Any, Counter[date]]  # by the value of a column, and by day


def dashboard(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    selection = select(request)
    tenant = selection.tenant
    if not may(Right.VIEW):
        return context
    context |= {"tenant": tenant, "tenants": tenants_to_offer(selection), "cards": _cards(selection)}
    context |= {"period": selection.in_words, "usage_url": usage_url(selection)}
    context["environment"] = time_zone_label(request)  # again, since `select` may have changed the zone
    with tenant_scope(tenant.pk) if tenant else nullcontext():
        return context | {"attention": needing_attention(tenant), "next_step": next_step()}


def _cards(selection: Selection) -> list[dict[str, Any]]:
    days = selection.period.days(selection.zones)

    def card(figure: Figure, drawn: dict[str, str], total: Total) -> dict[str, Any]:
        return {"title": figure.title, "url": selection.url(figure), "total": total, **drawn}

    def counted(figure: Figure, by: str, labels: dict[Any, str]) -> dict[str, Any]:
        counts = _per_day(selection, lambda part: part.rows(figure), figure.dated_by, days, by)
        series = [Series(label, [counts[key][day] for day in days]) for key, label in labels.items()]
        total = count_total(sum(one.total() for one in counts.values()))
        return card(figure, chart("bar", days, *series, is_stacked=True), total)

    def daily(figure: Figure) -> list[UsageTotals]:
        by_day = usage_by(selection.rows(figure), "day")
        return [by_day.get(day, UsageTotals()) for day in days]

    usage, refreshes = daily(figures.SPEND), daily(figures.SAVING)
    whole = UsageTotals.of(usage)
    spend = chart("bar", days, *_by_currency([day.cost for day in usage]))
    hits = chart("line", days, Series("%", [day.hit_percent for day in usage]))
    saving = chart("bar", days, *_by_currency([day.net_saving for day in refreshes]))
    opened = _open_per_day(selection, days)
    reasons = dict(zip(RESET_REASONS, (_("idle"), _("daily"), _("manual")), strict=True))
    return [
        card(figures.OPEN_SESSIONS, chart("line", days, Series(_("open"), opened)), count_total(opened[-1])),
        counted(figures.MESSAGES, "", {None: _("messages")}),
        card(figures.SPEND, spend, figures.spend_of(whole)),
        counted(figures.RESETS, "end_reason", reasons),
        card(figures.HIT_RATE, hits, figures.hit_rate_of(whole)),
        card(figures.SAVING, saving, figures.saving_of(UsageTotals.of(refreshes))),
    ]


def _by_currency(days: Sequence[Sequence[Amount]]) -> list[Series]:
    known = [{one.currency: round(float(one.number), 4) for one in amounts} for amounts in days]
    currencies = sorted({currency for day in known for currency in day})
    return [Series(currency, [day.get(currency, 0.0) for day in known]) for currency in currencies]


def _per_day(
    selection: Selection,
    rows_of: Callable[[Selection], QuerySet],
    column: str,
    days: Sequence[date],
    by: str = "",
) -> Counts:
    """One query for each zone. It compares with each day's bounds, since SQLite would call Python to get
    each date."""
    found: Counts = defaultdict(Counter)
    for zone in selection.zones:
        rows = rows_of(replace(selection, tenants=selection.tenants.filter(timezone=zone), zones=[zone]))
        counts = {f"on_{day:%Y%m%d}": Count(column, filter=_on(day, zone, column)) for day in days}
        recent = rows.filter(**{f"{column}__gte": start_of(days[0], zone)})
        for group in recent.values(by).annotate(**counts).order_by() if by else [recent.aggregate(**counts)]:
            found[group.get(by)].update({day: group[name] for day, name in zip(days, counts, strict=True)})
    return found


def _on(day: date, zone: str, column: str) -> Q:
    start, end = start_of(day, zone), start_of(day + timedelta(days=1), zone)
    return Q(**{f"{column}__gte": start, f"{column}__lt": end})


def _open_per_day(selection: Selection, days: Sequence[date]) -> list[int]:
    """How many sessions were open at each day's end, counted back from now."""

    def in_chats(part: Selection) -> QuerySet[Session]:
        return Session.objects.filter(tenant__in=part.tenants.values("pk"), chat__isnull=False)

    started, ended = (_per_day(selection, in_chats, one, days)[None] for one in ("created_at", "archived_at"))
    counts = [selection.rows(figures.OPEN_SESSIONS).count()]
    for day in reversed(days[1:]):
        counts.insert(0, counts[0] - started[day] + ended[day])
    return counts
