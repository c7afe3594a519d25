"""How things stand: what waits, what runs and what works."""

import math
from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min, Q
from prometheus_client.core import Metric

from channels_app.models import Channel, Delivery
from config.web.metrics.families import gauge
from cron_app.models import Job
from sessions_app.core.waking import QUEUES
from sessions_app.models import Agent, NamedModel, Pulse, Session, Tenant, Turn, Webhook, WebhookSend
from sessions_app.models.agent import with_own_models
from sessions_app.models.pulse import BEAT
from sessions_app.rules.health import Health


def metrics(now: datetime) -> Iterator[Metric]:
    yield from _queues(now)
    running = Turn.objects.filter(slot__isnull=False).values_list("tenant__slug").annotate(Count("pk"))
    yield gauge("turns_running", "Turns in workers' hands.", ["tenant"], running)
    suspended = [
        (slug, 1) for slug in Tenant.objects.exclude(suspended_at=None).values_list("slug", flat=True)
    ]
    yield gauge("tenant_suspended", "1 for each suspended tenant.", ["tenant"], suspended)
    yield gauge(
        "health",
        "1 for the present state and cause of each agent, model, channel, MCP server and webhook endpoint.",
        ["tenant", "kind", "name", "state", "cause"],
        [(tenant, kind, name, one.state, one.cause, 1) for tenant, kind, name, one in _watched()],
    )


def _queues(now: datetime) -> Iterator[Metric]:
    waiting = {
        "turns": (Turn.objects.all(), "due_at"),
        "turns_over_cap": (Turn.objects.all(), "parked_at"),
        "deliveries": (Delivery.objects.all(), "due_at"),
        "jobs": (Job.objects.all(), "due_at"),
        "webhooks": (WebhookSend.objects.filter(webhook__disabled_at=None), "due_at"),
        "resets": (Session.objects.exclude(status=Session.Status.RUNNING), "reset_due_at"),
    }
    is_served = Q(tenant__suspended_at=None)  # a suspended tenant's work is meant to wait
    found = {
        name: rows.filter(is_served, **{f"{due}__lte": now}).aggregate(count=Count(due), oldest=Min(due))
        for name, (rows, due) in waiting.items()
    }
    ages = [(name, (now - (one["oldest"] or now)).total_seconds()) for name, one in found.items()]
    yield gauge("queue_age_seconds", "How long the oldest due item has waited.", ["queue"], ages)
    yield gauge(
        "queue_length",
        "Items that are due.",
        ["queue"],
        [(name, one["count"]) for name, one in found.items()],
    )
    heard = {one.name: one.age(now).total_seconds() for one in Pulse.objects.all()}
    pulses = [(name, heard.get(name, math.inf)) for name in (BEAT, *QUEUES)]
    yield gauge(
        "pulse_age_seconds", "Since beat, or a queue's worker, gave a sign of life.", ["part"], pulses
    )


def _watched() -> Iterator[tuple[str, str, str, Health]]:
    for model in NamedModel.objects.select_related("tenant"):
        yield model.tenant.slug, "model", model.slug, model.health
    agents = Agent.objects.select_related("tenant").defer("system_prompt", "keep_warm_plan")
    for agent in with_own_models(agents):
        yield agent.tenant.slug, "agent", agent.slug, agent.health
        for name, health in agent.mcp_health.items():
            yield agent.tenant.slug, "mcp_server", f"{agent.slug}/{name}", health
    for channel in Channel.objects.select_related(*Channel.health_needs):
        yield channel.tenant.slug, "channel", channel.slug, channel.health
    for webhook in Webhook.objects.select_related("tenant"):
        yield webhook.tenant.slug, "webhook", webhook.pk, webhook.health
