"""Setting budgets."""

from typing import Any

from django.db import transaction
from rest_framework import serializers

from sessions_app.core.validation import Money
from sessions_app.models import Agent, Budget, Tenant
from sessions_app.models.changes import Change, ChangeFields, assign
from sessions_app.models.keep_warm import recheck_caches
from sessions_app.usage.budgets import LIMITS, announce_thresholds, lock_budgets


class BudgetFields(ChangeFields):
    daily_cost = Money()
    monthly_cost = Money()
    daily_tokens = serializers.IntegerField()
    monthly_tokens = serializers.IntegerField()


@transaction.atomic
def configure_budget(tenant: Tenant, data: Any, set_by: Budget.SetBy) -> Change:
    """Null, for the whole or for one limit, removes it."""
    values = dict.fromkeys(LIMITS) if data is None else BudgetFields.read(data)
    _, created = Budget.objects.get_or_create(tenant=tenant, set_by=set_by)
    budget = lock_budgets(tenant.pk)[set_by]
    change = assign(budget, values)
    budget.full_clean()
    if change == Change.UNCHANGED:
        return change
    save_budget(budget)
    return Change.CREATED if created else change


def save_budget(budget: Budget) -> None:
    lock_budgets(budget.tenant_id)
    budget.save()
    announce_thresholds(budget.tenant)
    recheck_caches(budget.tenant_id)


def price_warnings(tenant: Tenant) -> list[str]:
    counts_money = Budget.objects.filter(tenant=tenant).exclude(daily_cost=None, monthly_cost=None).exists()
    warnings = []
    for agent in Agent.objects.filter(tenant=tenant).order_by("slug"):
        prices = agent.prices
        if counts_money and None in (prices.input, prices.output, prices.cache_read, prices.cache_write):
            warnings.append(f"Agent {agent} lacks a price, and a budget in money counts only priced tokens.")
        if agent.keep_warm_policy == "adaptive" and prices.cache_write and prices.cache_write_1h is None:
            warnings.append(
                f"Agent {agent} may use either cache lifetime, so give prices.cache_write_1h too."
            )
    return warnings
