"""Tokens and budgets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta

from django.core.cache import cache
from django.db.models import Sum
from prometheus_client.core import CounterMetricFamily, Metric

from config.web.metrics.families import gauge
from sessions_app.core.caching import with_cache
from sessions_app.models import UsageDay
from sessions_app.models.usage import TOKEN_COUNTS
from sessions_app.usage.budgets import all_allowances
from sessions_app.usage.pricing import refused_agents

_OVER_EVERYWHERE = timedelta(days=2)  # nothing more is booked to an earlier day, in any time zone
_KEPT_SECONDS = 3600

Totals = dict[str, Counter[tuple[str, str]]]  # by tenant's id, then by kind of turn and type of token


def metrics(now: datetime, slugs: Mapping[str, str]) -> Iterator[Metric]:
    yield _tokens(now, slugs)
    yield gauge(
        "budget_used_ratio",
        "How much of each limit is used. From 1, no model is called.",
        ["tenant", "set_by", "limit"],
        [
            (tenant.slug, one.set_by, one.name, one.used / one.limit if one.limit else 1)
            for tenant, one in all_allowances()
        ],
    )
    yield gauge(
        "agent_unpriced",
        "1 for each agent that a limit in money stops, because its prices are unknown.",
        ["tenant", "name"],
        [(agent.tenant.slug, agent.slug, 1) for agent in refused_agents()],
    )


def _tokens(now: datetime, slugs: Mapping[str, str]) -> Metric:
    first_open = (now - _OVER_EVERYWHERE).date()
    earlier, since = _totals_before(first_open, slugs), _totals(slugs, day__gte=first_open)
    counter = CounterMetricFamily("throughline_tokens", "Tokens booked.", labels=["tenant", "kind", "type"])
    for tenant_id, slug in slugs.items():
        since[tenant_id].update(earlier[tenant_id])
        for labels, count in since[tenant_id].items():
            counter.add_metric([slug, *labels], count)
    return counter


def _totals_before(day: date, tenant_ids: Iterable[str]) -> Totals:
    """Cached, since these days are many and never change."""
    key = f"tokens-before:{day}"
    totals: Totals = with_cache(lambda: cache.get(key)) or {}
    if missing := [one for one in tenant_ids if one not in totals]:
        totals |= _totals(missing, day__lt=day)
        with_cache(lambda: cache.set(key, totals, _KEPT_SECONDS))
    return totals


def _totals(tenant_ids: Iterable[str], **days: date) -> Totals:
    totals: Totals = {one: Counter() for one in tenant_ids}
    rows = UsageDay.objects.filter(tenant__in=list(totals), **days).values_list("tenant", "kind")
    for tenant_id, kind, *sums in rows.annotate(*[Sum(name) for name in TOKEN_COUNTS]):
        for name, count in zip(TOKEN_COUNTS, sums, strict=True):
            totals[tenant_id][kind, name.removesuffix("_tokens")] = count
    return totals
