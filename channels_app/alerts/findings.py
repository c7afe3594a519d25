"""How a tenant's bots and budget stand, in the active language.

No text holds a health's `detail`, which may quote a server or name its address.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from django.utils.translation import gettext as _

from channels_app.alerts.incidents import Finding
from channels_app.models import Channel
from channels_app.models.channel import SENDING
from sessions_app.core.clock import local_time
from sessions_app.models import Agent, Budget, NamedModel, Tenant
from sessions_app.models.named_model import missing_model
from sessions_app.rules.health import Health, State
from sessions_app.usage.budgets import WARN_AT_PERCENT, Allowance, allowances
from sessions_app.usage.pricing import refused_agents

_RECONNECTS_WITHIN = timedelta(minutes=1)  # so that a restart alarms nobody


def findings_of(tenant: Tenant, sender: Channel) -> list[Finding]:
    """Inside the tenant's scope. `sender` is the channel that the alerts go through."""
    agents = list(Agent.objects.select_related("tenant").defer("system_prompt").order_by("slug"))
    return [*_of_budget(tenant), *_of_channels(sender), *_of_agents(agents), *_of_models(tenant, agents)]


def _of_health(key: str, health: Health, failing: str, working: str) -> Finding:
    trouble = f"{failing} {health.reason} {health.advice}" if health.is_failing else ""
    return Finding(key, trouble, working if health.is_working else "", health.since)


def _of_channels(sender: Channel) -> Iterator[Finding]:
    for channel in Channel.objects.select_related(*Channel.health_needs).order_by("slug"):
        health, named = channel.health, {"name": channel}
        if channel == sender and channel.seen(SENDING).is_failing:
            yield Finding(channel.pk)  # that alert could arrive only once it was untrue
        elif health.state != State.DISABLED:
            texts = _("Channel %(name)s is failing.") % named, _("Channel %(name)s works again.") % named
            yield replace(_of_health(channel.pk, health, *texts), grace=_RECONNECTS_WITHIN)


def _of_agents(agents: list[Agent]) -> Iterator[Finding]:
    unpriced = refused_agents()
    for agent in agents:
        named = {"name": agent.slug}
        working = _("Agent %(name)s works again.") % named
        if not agent.own_model_slug:  # or its health is that model's
            failing = _("Agent %(name)s is failing.")
            if agent.fallbacks:
                failing = _("The model of agent %(name)s is failing, so its fallbacks are asked.")
            yield _of_health(agent.pk, agent.health, failing % named, working)
        if agent in unpriced:
            text = _(
                "Agent %(name)s is refused, because there is a limit in money and its prices are unknown."
            )
            advice = _("Set its input and output prices. 0 is a price.")
            if isinstance(model := agent.in_force, NamedModel) and model.is_lent:
                advice = _("Ask the operator to set its prices.")
            yield Finding(f"{agent.pk} prices", f"{text % named} {advice}")
        else:
            yield Finding(f"{agent.pk} prices", relief=_("Agent %(name)s is no longer refused.") % named)
        for server, health in agent.mcp_health.items():
            both = named | {"server": server}
            failing = _("MCP server %(server)s of agent %(name)s is failing.") % both
            working = _("MCP server %(server)s of agent %(name)s works again.") % both
            yield _of_health(f"{agent.pk} mcp {server}", health, failing, working)


def _of_models(tenant: Tenant, agents: list[Agent]) -> Iterator[Finding]:
    """Only those that an agent names, since no other can stop a bot."""
    models = {one.slug: one for one in NamedModel.objects.all()}
    for slug in sorted({slug for agent in agents for slug in chain(*agent.named_models.values())}):
        health, named = (models.get(slug) or missing_model(tenant.pk, slug)).health, {"name": slug}
        texts = _("Model %(name)s is failing.") % named, _("Model %(name)s works again.") % named
        yield _of_health(f"model {slug}", health, *texts)


def _of_budget(tenant: Tenant) -> Iterator[Finding]:
    limits = allowances(tenant)
    spent = [one for one in limits if one.is_spent]
    if spent:
        is_cap = any(one.set_by == Budget.SetBy.OPERATOR for one in spent)
        text = _("The budget is used up, so no model is called.")
        if is_cap:
            text = _("The operator's cap is used up, so no model is called.")
        yield Finding("budget", f"{text} {_advice(tenant, spent)}")
    else:
        yield Finding("budget", relief=_("There is budget again, so models are called."))
    for one in limits:
        if one.used * 100 >= one.limit * WARN_AT_PERCENT:
            key = f"budget {one.set_by} {one.name} {one.period_key}"
            yield Finding(key, "" if spent else f"{_share_used(one)} {_advice(tenant, [one])}")


def _share_used(allowance: Allowance) -> str:
    texts = {
        "daily_cost": _("%(share)s of today's limit in money is used."),
        "monthly_cost": _("%(share)s of this month's limit in money is used."),
        "daily_tokens": _("%(share)s of today's limit in tokens is used."),
        "monthly_tokens": _("%(share)s of this month's limit in tokens is used."),
    }
    return texts[allowance.name] % {"share": f"{allowance.used * 100 // allowance.limit}%"}


def _advice(tenant: Tenant, limits: list[Allowance]) -> str:
    is_cap = any(one.set_by == Budget.SetBy.OPERATOR for one in limits)
    advice = _("Ask the operator to raise it.") if is_cap else _("Raise it to go on.")
    if not all(one.limit for one in limits):
        return advice
    when = local_time(max(one.resets_at for one in limits), tenant.timezone)
    return advice + " " + _("It starts afresh at %(time)s.") % {"time": when}
