"""How much of its budgets a tenant has used, and the events and notices when they run out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from sessions_app.backends.base import Failure
from sessions_app.core.clock import iso_utc, local_time, moment_of
from sessions_app.core.statements import Query
from sessions_app.events.log import emit
from sessions_app.models import Agent, Budget, Chat, Event, InboundMessage, Tenant, UsageDay
from sessions_app.models.usage import TOKEN_COUNTS
from sessions_app.rules.prices import as_money, to_nanos
from sessions_app.texts.speaking import say
from sessions_app.usage.pricing import pricing_problem

LIMITS = ("daily_cost", "monthly_cost", "daily_tokens", "monthly_tokens")
WARN_AT_PERCENT = 80
_BUDGETS = Query(lambda tenant_id: Budget.objects.filter(tenant=tenant_id).order_by("set_by"))


@dataclass(frozen=True)
class Allowance:
    set_by: str
    name: str
    limit: int  # in tokens, or billionths of money
    used: int
    resets_at: datetime
    announced: Mapping[str, list[str]]

    @property
    def is_money(self) -> bool:
        return self.name.endswith("cost")

    @property
    def is_spent(self) -> bool:
        return self.used >= self.limit

    @property
    def period_key(self) -> str:
        return f"{self.limit} until {iso_utc(self.resets_at)}"

    @property
    def news(self) -> list[Event.Type]:
        """The threshold events that are due in this period and have not been emitted."""
        reached = {
            Event.Type.BUDGET_WARNING: self.used * 100 >= self.limit * WARN_AT_PERCENT,
            Event.Type.BUDGET_EXHAUSTED: self.is_spent,
        }
        return [
            kind for kind in reached if reached[kind] and kind not in self.announced.get(self.period_key, [])
        ]

    def as_json(self) -> dict[str, Any]:
        period, unit = self.name.split("_")
        shown = as_money if unit == "cost" else int
        return {
            "set_by": self.set_by,
            "period": period,
            "unit": unit,
            "limit": shown(self.limit),
            "used": shown(self.used),
            "exhausted": self.is_spent,
            "resets_at": iso_utc(self.resets_at),
        }


@dataclass(frozen=True)
class Exhaustion:
    returns_at: datetime | None  # None for a limit of zero
    unpriced: str = ""  # why a limit in money cannot count the agent's calls, and what to set
    zone: str = "UTC"  # the tenant's

    @property
    def failure(self) -> Failure:
        return Failure.UNPRICED if self.unpriced else Failure.BUDGET

    @property
    def detail(self) -> str:
        if self.unpriced:
            return self.unpriced
        until = local_time(self.returns_at, self.zone) if self.returns_at else "it is raised"
        return f"The budget is used up, so no model is called until {until}."


class BudgetExhausted(Exception):
    """The API answers 429, or 409 if prices are lacking."""

    def __init__(self, exhaustion: Exhaustion) -> None:
        super().__init__(exhaustion.detail)
        self.exhaustion = exhaustion


def today(tenant: Tenant) -> date:
    return timezone.now().astimezone(ZoneInfo(tenant.timezone)).date()


def exhaustion(
    tenant: Tenant, agent: Agent | None, *, unbooked_tokens: int = 0, unbooked_nanos: int = 0
) -> Exhaustion | None:
    """Why `agent` may not call its model now, if so. With no agent, why none may."""
    limits = allowances(tenant)
    if agent and any(one.is_money for one in limits) and (problem := pricing_problem(tenant, agent)):
        return Exhaustion(None, unpriced=problem)
    spent = [
        one for one in limits if one.used + (unbooked_nanos if one.is_money else unbooked_tokens) >= one.limit
    ]
    if not spent:
        return None
    returns_at = max(one.resets_at for one in spent) if all(one.limit for one in spent) else None
    return Exhaustion(returns_at, zone=tenant.timezone)


def require_budget(tenant: Tenant, agent: Agent) -> None:
    tenant.require_active()
    if spent := exhaustion(tenant, agent):
        raise BudgetExhausted(spent)


def allowances(tenant: Tenant) -> list[Allowance]:
    if not (limits := _limits(_BUDGETS.all(tenant.pk) if tenant.may_have_budget else ())):
        return []
    day = today(tenant)
    return _measured(tenant, limits, day, _SUMS.first(tenant.pk, *_days_counted(day)))


def all_allowances() -> Iterator[tuple[Tenant, Allowance]]:
    """Of the tenants in scope, with one query for each date that it is in their time zones."""
    by_day: defaultdict[date, list[Budget]] = defaultdict(list)
    for budget in Budget.objects.select_related("tenant"):
        by_day[today(budget.tenant)].append(budget)
    for day, budgets in by_day.items():
        days = UsageDay.objects.filter(tenant__in={one.tenant_id for one in budgets})
        sums = {pk: rest for pk, *rest in _sums(days, *_days_counted(day)).values_list("tenant", *LIMITS)}
        for budget in budgets:
            for allowance in _measured(budget.tenant, _limits([budget]), day, sums.get(budget.tenant_id)):
                yield budget.tenant, allowance


def _limits(budgets: Iterable[Budget]) -> list[tuple[Budget, str, Any]]:
    limits = ((budget, name, getattr(budget, name)) for budget in budgets for name in LIMITS)
    return [one for one in limits if one[2] is not None]


def _measured(
    tenant: Tenant, limits: list[tuple[Budget, str, Any]], day: date, sums: Iterable[int] | None
) -> list[Allowance]:
    used, zone = dict(zip(LIMITS, sums or (0, 0, 0, 0), strict=True)), ZoneInfo(tenant.timezone)
    tomorrow, next_month = day + timedelta(days=1), (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    return [
        Allowance(
            budget.set_by,
            name,
            to_nanos(limit) if name.endswith("cost") else limit,
            int(used[name]),
            moment_of(tomorrow if name.startswith("daily") else next_month, time(), zone),
            budget.announced.get(name, {}),
        )
        for budget, name, limit in limits
    ]


def _days_counted(day: date) -> tuple[date, date, date]:
    """The next two days count too, or changing the time zone could hide recorded usage. Anything later was
    booked under a wrong clock."""
    return day.replace(day=1), day, day + timedelta(days=2)


def _sums(days: QuerySet[UsageDay], first_of_month: Any, day: Any, last_day: Any) -> QuerySet[Any, Any]:
    first, *others = map(F, TOKEN_COUNTS)
    tokens, cost = sum(others, first), F("cost_nanos") + F("assumed_nanos")
    return (
        days.filter(day__gte=first_of_month, day__lte=last_day)
        .values("tenant")
        .annotate(
            daily_cost=Sum(cost, filter=Q(day__gte=day), default=0),
            monthly_cost=Sum(cost),
            daily_tokens=Sum(tokens, filter=Q(day__gte=day), default=0),
            monthly_tokens=Sum(tokens),
        )
    )


_SUMS = Query(
    lambda tenant_id, first, day, last: _sums(
        UsageDay.objects.filter(tenant=tenant_id), first, day, last
    ).values_list(*LIMITS)
)


def lock_budgets(tenant_id: str) -> dict[str, Budget]:
    """Locks the tenant's budget and the operator's cap. Always lock both, in this order, to write either."""
    return {one.set_by: one for one in Budget.objects.locked().filter(tenant_id=tenant_id).order_by("set_by")}


def announce_thresholds(tenant: Tenant) -> bool:
    """Emit each limit's events once a period. Returns whether one has just run out."""
    if not any(allowance.news for allowance in allowances(tenant)):
        return False
    budgets, ran_out = lock_budgets(tenant.pk), False
    for allowance in allowances(tenant):
        if (news := allowance.news) and (budget := budgets.get(allowance.set_by)):
            for kind in news:
                emit(tenant.pk, kind, allowance.as_json())
            told = {allowance.period_key: [*allowance.announced.get(allowance.period_key, []), *news]}
            budget.update(announced=budget.announced | {allowance.name: told})
            ran_out |= allowance.is_spent
    return ran_out


def budget_notice(exhaustion: Exhaustion, chat: Chat) -> str:
    if exhaustion.unpriced:
        return say("budget_unpriced")
    if exhaustion.returns_at is None:
        return say("budget_used_up_for_now")
    return say("budget_used_up", time=local_time(exhaustion.returns_at, chat.zone_name))


def sender_knows(inbound: InboundMessage) -> bool:
    """Whether the sender's previous message in the chat got the same refusal, with the same end time."""
    theirs = InboundMessage.objects.filter(chat_id=inbound.chat_id, sender_id=inbound.sender_id)
    earlier = theirs.filter(pk__lt=inbound.pk, is_unprompted=False).exclude(
        state=InboundMessage.State.COMMAND
    )
    before = earlier.order_by("-pk").values_list("refusal", "refused_until").first()
    return before == (inbound.refusal, inbound.refused_until)
