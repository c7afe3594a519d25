"""Failures and latency over the last five minutes.

A counter would need a write for each message, or a count of rows that retention and erasure delete.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, OuterRef, Subquery
from prometheus_client.core import Metric

from channels_app.models import Delivery
from channels_app.platforms.registry import ADAPTERS
from config.web.metrics.families import gauge, quantiles, tally
from sessions_app.conversations.outbox import Kind
from sessions_app.models import Session, Turn
from sessions_app.models.fields import NewId

_RECENT = timedelta(minutes=5)
_LONGEST_TURN = timedelta(hours=1)  # no index has a turn's end, but its id begins with its start


def metrics(now: datetime, slugs: Mapping[str, str]) -> Iterator[Metric]:
    """`slugs` has the tenants' by their ids."""
    turns = _ended_turns(now, slugs)
    deliveries = _ended_deliveries(now, slugs)
    yield from _of_turns(turns, slugs)
    yield from _of_model_calls(turns, slugs)
    yield from _of_deliveries(deliveries, slugs)
    yield quantiles(
        "answer_seconds",
        "From a person's message to its answer, over the last five minutes.",
        ["tenant"],
        [(slugs[tenant_id], seconds) for tenant_id, seconds in _waits(turns, deliveries)],
    )


def _ended_turns(now: datetime, slugs: Mapping[str, str]) -> list[Any]:
    ids = (NewId("trn").first_at(now - _LONGEST_TURN), NewId("trn").first_at(now + _LONGEST_TURN))
    ended = Turn.objects.filter(pk__range=ids, finished_at__gte=now - _RECENT)
    platform = Subquery(Session.objects.filter(pk=OuterRef("session")).values("chat__platform"))
    rows = (
        ended.exclude(kind=Turn.Kind.KEEP_WARM)
        .annotate(platform=platform)
        .values_list(
            *("tenant_id", "kind", "status", "error_code", "fallback", "model_calls"),
            *("created_at", "finished_at", "platform"),
            named=True,
        )
    )
    return [one for one in rows if one.tenant_id in slugs]  # not those of a tenant that has just come


def _ended_deliveries(now: datetime, slugs: Mapping[str, str]) -> list[Any]:
    ended = Delivery.objects.filter(tenant__in=list(slugs), finished_at__gte=now - _RECENT)
    rows = ended.filter(state__in=(Delivery.State.SENT, Delivery.State.FAILED)).values_list(
        *("tenant_id", "chat__platform", "state", "kind", "part", "turn_id", "turn__created_at"),
        *("created_at", "finished_at", "held_at", "retried_at"),
        named=True,
    )
    return list(rows)


def _of_turns(turns: list[Any], slugs: Mapping[str, str]) -> Iterator[Metric]:
    yield tally(
        "turns_recent",
        "Turns that ended in the last five minutes.",
        ["status"],
        [(one.status,) for one in turns],
    )
    yield quantiles(
        "turn_seconds",
        "From queued to ended, over the last five minutes.",
        [],
        [(_seconds(one.created_at, one.finished_at),) for one in turns],
    )
    yield tally(
        "tenant_turns_recent",
        "Turns that ended in the last five minutes, with the error code of those that failed.",
        ["tenant", "status", "cause"],
        [(slugs[one.tenant_id], one.status, one.error_code) for one in turns],
    )
    yield tally(
        "fallback_turns_recent",
        "Turns of the last five minutes that this model answered in place of the first choice.",
        ["tenant", "model"],
        [(slugs[one.tenant_id], one.fallback) for one in turns if one.fallback],
    )


def _of_model_calls(turns: list[Any], slugs: Mapping[str, str]) -> Iterator[Metric]:
    calls = [(slugs[one.tenant_id], *call) for one in turns for call in one.model_calls or ()]
    yield tally(
        "model_calls_recent",
        "Model calls of the turns that ended in the last five minutes.",
        ["tenant", "outcome"],
        [(tenant, failure or "ok") for tenant, _, failure in calls],
    )
    yield quantiles(
        "model_call_seconds",
        "How long those calls took, with their retries.",
        ["tenant"],
        [(tenant, seconds) for tenant, seconds, _ in calls],
    )


def _of_deliveries(deliveries: list[Any], slugs: Mapping[str, str]) -> Iterator[Metric]:
    labels = ["tenant", "platform", "state"]
    ended = [(slugs[one.tenant_id], one.chat__platform, one.state) for one in deliveries]
    yield tally(
        "deliveries_recent", "Deliveries that were sent or failed in the last five minutes.", labels, ended
    )
    failed = Counter(one for one in ended if one[-1] == Delivery.State.FAILED)
    waiting = Delivery.objects.filter(state__in=(Delivery.State.HELD, Delivery.State.PENDING), error__gt="")
    yield gauge(
        "delivery_failures",
        "Deliveries that failed in the last five minutes, are held, or are pending after a failed attempt.",
        labels,
        [
            *((*names, count) for names, count in failed.items()),
            *waiting.values_list("tenant__slug", "chat__platform", "state").annotate(Count("pk")),
        ],
    )
    yield quantiles(
        "delivery_seconds",
        "From stored to sent, over the last five minutes.",
        ["tenant"],
        [
            (slugs[one.tenant_id], _seconds(one.created_at, one.finished_at))
            for one in filter(_is_timed, deliveries)
        ],
    )


def _is_timed(delivery: Any) -> bool:
    """One that was held or retried by staff has waited for a person, perhaps for days."""
    return delivery.state == Delivery.State.SENT and not (delivery.held_at or delivery.retried_at)


def _waits(turns: list[Any], deliveries: list[Any]) -> Iterator[tuple[str, float]]:
    """Until the platform took the answer's first part or, for the API's callers, until the turn ended."""
    for one in turns:
        if (
            one.kind == Turn.Kind.HUMAN
            and one.status == Turn.Status.COMPLETED
            and one.platform not in ADAPTERS
        ):
            yield one.tenant_id, _seconds(one.created_at, one.finished_at)
    answers = [one for one in deliveries if one.kind == Kind.ANSWER and one.part == 1 and one.turn_id]
    # A turn that asks for an approval sends text before that too. Its last is the answer.
    last = {one.turn_id: one for one in sorted(filter(_is_timed, answers), key=lambda one: one.finished_at)}
    for one in last.values():
        yield one.tenant_id, _seconds(one.turn__created_at, one.finished_at)


def _seconds(start: datetime, end: datetime) -> float:
    """Two machines' clocks may differ."""
    return max((end - start).total_seconds(), 0)
