"""The usage page: where the money went in a period, the budget, keep-warm's saving and the cache's misses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from sessions_app.admin.common.display import list_url
from sessions_app.admin.common.figures import HIT_RATE, MISSES, SAVING, SPEND, Selection
from sessions_app.admin.common.filters import OF_TENANT
from sessions_app.admin.common.scope import may
from sessions_app.admin.usage.choosing import USUAL_PERIOD, period_asked_for, select, tenants_to_offer
from sessions_app.admin.usage.spreadsheet import usage_csv
from sessions_app.admin.usage.wording import Limit, kind_in_words
from sessions_app.models import Budget
from sessions_app.rules.cache_misses import ADVICE, LARGE_PROMPT, TURN_CAUSES
from sessions_app.tenants.staff import Right
from sessions_app.usage.budgets import LIMITS, allowances
from sessions_app.usage.periods import NAMED
from sessions_app.usage.totals import MissTotals, UsageTotals, misses_by_cause, usage_by, usage_total

_MOST_BUDGETS = 10  # each takes two queries


@dataclass(frozen=True)
class Line:
    label: str
    url: str
    totals: UsageTotals | MissTotals
    advice: str = ""


def usage_url(selection: Selection, **more: str) -> str:
    own = {"tenant": selection.tenant.slug} if selection.tenant else {}
    return f"{reverse('admin:usage')}?{urlencode(own | {'period': selection.period.code} | more)}"


def usage_page(request: HttpRequest) -> HttpResponse:
    if not may(Right.VIEW):
        raise PermissionDenied
    try:
        period, problem = period_asked_for(request), ""
    except ValidationError as error:
        period, problem = USUAL_PERIOD, error.messages[0]
    selection = select(request, period)
    if request.GET.get("format") == "csv" and not problem:
        return usage_csv(selection)
    days, tenants = period.days(selection.zones), tenants_to_offer(selection)
    context = admin.site.each_context(request) | {
        "title": _("Usage"),
        "problem": problem,
        "selection": selection,
        "tenants": tenants,
        "periods": [(name, usage_url(selection, period=code), code) for code, name in NAMED.items()],
        "since": request.GET.get("since", str(days[0])),
        "until": request.GET.get("until", str(days[-1])),
    }
    if not problem:
        context |= _figures(selection, len(tenants) > 1 and not selection.tenant)
    return TemplateResponse(request, "admin/usage/page.html", context)


def _figures(selection: Selection, has_several_tenants: bool) -> dict[str, Any]:
    rows = selection.rows(SPEND)

    def lines(column: str, label: Callable[[Any], str], url: Callable[[Any], str]) -> list[Line]:
        return [Line(label(key), url(key), totals) for key, totals in usage_by(rows, column).items()]

    def by(column: str, label: Callable[[Any], str] = str) -> list[Line]:
        found = lines(column, label, lambda key: selection.url(SPEND, **{column: key}))
        return sorted(found, key=lambda line: -line.totals.tokens)

    by_day = lines("day", str, lambda day: selection.url(SPEND, day=day))[::-1]
    tables = [
        (_("By agent"), _("Agent"), by("agent")),
        (_("By channel"), _("Channel"), by("channel", lambda slug: slug or _("No channel"))),
        (_("By kind"), _("Kind"), by("kind", kind_in_words)),
    ]
    if has_several_tenants:
        slugs = dict(selection.tenants.values_list("pk", "slug"))
        by_tenant = lines("tenant", slugs.__getitem__, lambda pk: selection.url(SPEND, **{OF_TENANT: pk}))
        tables.insert(0, (_("By tenant"), _("Tenant"), sorted(by_tenant, key=lambda line: line.label)))
    return {
        "cards": [
            {"title": one.title, "url": selection.url(one), "total": selection.total(one)}
            for one in (SPEND, HIT_RATE, SAVING, MISSES)
        ],
        "by_day": by_day,
        "tables": tables,
        "total": UsageTotals.of(line.totals for line in by_day),
        "total_url": selection.url(SPEND),
        "keep_warm": usage_total(selection.rows(SAVING)),
        "saving_url": selection.url(SAVING),
        "csv_url": usage_url(selection, format="csv"),
        "has_several_tenants": has_several_tenants,
        **_misses(selection),
        **_budgets(selection),
    }


def _misses(selection: Selection) -> dict[str, Any]:
    causes, names = misses_by_cause(selection.rows(MISSES)), dict(TURN_CAUSES)
    return {
        "misses": [
            Line(
                str(names[cause]), selection.url(MISSES, miss_cause__exact=cause), totals, str(ADVICE[cause])
            )
            for cause, totals in causes.items()
        ],
        "all_misses": MissTotals.of(causes.values()),
        "misses_url": selection.url(MISSES),
        "large_prompt": f"{LARGE_PROMPT:,}",
    }


def _budgets(selection: Selection) -> dict[str, Any]:
    with_limits = Budget.objects.exclude(**dict.fromkeys(LIMITS)).values("tenant")
    tenants = list(selection.tenants.filter(pk__in=with_limits)[: _MOST_BUDGETS + 1])
    return {
        "limits": [Limit(tenant, one) for tenant in tenants[:_MOST_BUDGETS] for one in allowances(tenant)],
        "has_more_budgets": len(tenants) > _MOST_BUDGETS,
        "budgets_url": list_url(Budget),
    }
