"""The template library `health`."""

from typing import Any

from django import template

from channels_app.admin.stoppers import all_stoppers, stoppers_of
from sessions_app.admin.common.health import health_badge
from sessions_app.admin.common.scope import visible_tenants
from sessions_app.models import Agent, Tenant
from sessions_app.models.health import Watched

register = template.Library()
register.filter(health_badge)

_SHOWN = 5


@register.inclusion_tag("admin/health.html")
def health(row: Watched) -> dict[str, Any]:
    return {"subjects": row.subjects()}


@register.inclusion_tag("admin/channels/stoppers.html")
def stoppers(tenant: Tenant, channel_slug: str, agent: Agent | None = None) -> dict[str, Any]:
    return {"shown": stoppers_of(tenant, channel_slug, agent)}


@register.inclusion_tag("admin/channels/stoppers.html")
def dashboard_stoppers(chosen: Tenant | None) -> dict[str, Any]:
    tenants = [chosen] if chosen else list(visible_tenants())
    found = all_stoppers(tenants)
    return {"shown": found[:_SHOWN], "folded": found[_SHOWN:], "names_tenants": len(tenants) > 1}
