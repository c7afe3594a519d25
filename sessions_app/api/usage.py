from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import query_of
from sessions_app.api.common.operations import operation
from sessions_app.api.keep_warm import LedgerSerializer
from sessions_app.core.clock import iso_utc
from sessions_app.core.validation import Choice, StrictSerializer, TextOrNull, Word, Words
from sessions_app.models import Budget, Turn, UsageDay
from sessions_app.rules.permissions import Scope
from sessions_app.usage.budgets import allowances, exhaustion, today
from sessions_app.usage.configure import BudgetFields, configure_budget
from sessions_app.usage.periods import MOST_DAYS
from sessions_app.usage.pricing import refused_agents
from sessions_app.usage.reports import DIMENSIONS, ledger_report, usage_report

AddUp = Callable[[QuerySet[UsageDay], Sequence[str]], dict[str, Any]]


class Dimensions(Words):
    child = Choice(DIMENSIONS)  # type: ignore[assignment]


class ReportQuery(StrictSerializer):
    since = serializers.DateField(required=False)
    until = serializers.DateField(required=False)
    group_by = Dimensions(required=False, help_text="With commas between.")
    agent = Word(required=False)
    channel = Word(required=False)
    kind = Choice(Turn.Kind.values, required=False)


class Grouped(serializers.Serializer):
    day = serializers.DateField(required=False)
    agent = serializers.CharField(required=False)
    channel = TextOrNull(required=False)
    kind = serializers.CharField(required=False)


class UsageLine(Grouped):
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cache_read_tokens = serializers.IntegerField()
    cache_write_tokens = serializers.IntegerField()
    total_tokens = serializers.IntegerField()
    tokens_estimated = serializers.BooleanField()
    cost = TextOrNull()
    known_cost = serializers.CharField()
    unpriced_tokens = serializers.IntegerField()
    audio_seconds = serializers.IntegerField()


class LedgerLine(Grouped, LedgerSerializer):
    pass


def report_of(line: type[serializers.Serializer]) -> serializers.Serializer:
    period: dict[str, serializers.Field] = {
        "since": serializers.DateField(),
        "until": serializers.DateField(),
        "timezone": serializers.CharField(),
        "currency": TextOrNull(),
    }
    return inline_serializer(f"{line.__name__}Report", {**period, "data": line(many=True), "total": line()})


class LimitSerializer(serializers.Serializer):
    set_by = serializers.ChoiceField(Budget.SetBy.values)
    period = serializers.ChoiceField(["daily", "monthly"])
    unit = serializers.ChoiceField(["cost", "tokens"])
    limit = serializers.JSONField(help_text="A decimal string for a cost, and an integer for tokens.")
    used = serializers.JSONField()
    exhausted = serializers.BooleanField()
    resets_at = serializers.DateTimeField()


class BudgetSerializer(serializers.Serializer):
    exhausted = serializers.BooleanField()
    returns_at = serializers.DateTimeField(allow_null=True)
    limits = LimitSerializer(many=True)
    currency = TextOrNull()
    refused_agents = serializers.ListField(
        child=serializers.CharField(), help_text="Those that a limit in money stops until they have prices."
    )


def report(
    query: dict[str, Any], add_up: AddUp, default_groups: Sequence[str], last_day: date
) -> dict[str, Any]:
    """Over the tenants in scope."""
    until = query.get("until") or last_day
    since = query.get("since") or until.replace(day=1)
    if not 0 <= (until - since).days < MOST_DAYS:
        raise serializers.ValidationError({"since": f"Ask for 1 to {MOST_DAYS} days, ending at until."})
    days = UsageDay.objects.filter(
        day__range=(since, until), **{name: query[name] for name in DIMENSIONS if name in query}
    )
    return {"since": since, "until": until, **add_up(days, query.get("group_by", default_groups))}


class Report(TenantView):
    def answer(self, request: Request, add_up: AddUp, default_groups: Sequence[str]) -> Response:
        query = ReportQuery.read(query_of(request))
        units = {"timezone": self.tenant.timezone, "currency": self.tenant.currency or None}
        return Response(report(query, add_up, default_groups, today(self.tenant)) | units)


class UsageReport(Report):
    @operation("Add up usage", Scope.USAGE_READ, query=ReportQuery, returns=report_of(UsageLine))
    def get(self, request: Request) -> Response:
        return self.answer(request, usage_report, DIMENSIONS)


class Ledger(Report):
    @operation(
        "Add up keep-warm's costs and savings",
        Scope.USAGE_READ,
        query=ReportQuery,
        returns=report_of(LedgerLine),
    )
    def get(self, request: Request) -> Response:
        return self.answer(request, ledger_report, ("day", "agent"))


class BudgetDetail(TenantView):
    @operation("Get the budgets", Scope.USAGE_READ, returns=BudgetSerializer)
    def get(self, request: Request) -> Response:
        spent = exhaustion(self.tenant, None)
        return Response(
            {
                "exhausted": spent is not None,
                "returns_at": iso_utc(spent.returns_at) if spent and spent.returns_at else None,
                "limits": [allowance.as_json() for allowance in allowances(self.tenant)],
                "currency": self.tenant.currency or None,
                "refused_agents": [agent.slug for agent in refused_agents()],
            }
        )

    @operation("Change the tenant's budget", Scope.USAGE_WRITE, body=BudgetFields, returns=BudgetSerializer)
    def patch(self, request: Request) -> Response:
        configure_budget(self.tenant, self.json_body(), Budget.SetBy.TENANT)
        return self.get(request)
