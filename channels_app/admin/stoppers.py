"""Whatever keeps a bot from answering, for the dashboard and for a person's trail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from django.db.models import Q
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from channels_app.models import AlertChat, Channel
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.core.waking import WEBHOOKS
from sessions_app.models import Agent, Budget, NamedModel, Tenant, Turn, Webhook
from sessions_app.models.health import Watched
from sessions_app.models.named_model import missing_model
from sessions_app.models.pulse import BEAT, missing_pulses
from sessions_app.rules.health import Cause, Health
from sessions_app.scoping import tenant_scope
from sessions_app.usage.budgets import Allowance, allowances
from sessions_app.usage.pricing import pricing_problem, refused_agents


@dataclass(frozen=True)
class Stopper:
    text: str
    advice: str
    url: str
    since: datetime | None = None
    tenant: Tenant | None = None
    is_mild: bool = False  # it may well be meant, or the bot still answers


def stoppers_of(tenant: Tenant, channel_slug: str, agent: Agent | None = None) -> list[Stopper]:
    """Of one bot. `agent` is the chat's, where that may not be the channel's."""
    channels = Channel.objects.select_related("agent", *Channel.health_needs)
    channel = channels.filter(tenant=tenant, slug=channel_slug).first()
    agent, limits = agent or (channel.agent if channel else None), allowances(tenant)
    found = [*_suspended([tenant]), *_spent(tenant, limits), *_of_channels([channel] if channel else [])]
    if agent:
        models = (
            {one.slug: one for one in NamedModel.objects.filter(tenant=tenant)} if agent.named_models else {}
        )
        found += _of_agent(agent, tenant, models)
        found += _of_models([one for one in models.values() if one.slug in _slugs_in(agent)], [agent], models)
        if any(one.is_money for one in limits) and pricing_problem(tenant, agent):
            found.append(_unpriced(agent, tenant))
    return _worst_first([*found, *_silent(part for part in missing_pulses() if part != WEBHOOKS)])


def all_stoppers(tenants: list[Tenant]) -> list[Stopper]:
    """With failing webhook endpoints. `tenants` is one of those in scope, or all of them."""
    with tenant_scope(tenants[0].pk) if len(tenants) == 1 else nullcontext():
        limited = set(Budget.objects.values_list("tenant_id", flat=True))
        agents: defaultdict[str, list[Agent]] = defaultdict(list)
        for agent in (
            Agent.objects.select_related("tenant").defer("system_prompt", "keep_warm_plan").order_by("slug")
        ):
            agents[agent.tenant_id].append(agent)
        models: defaultdict[str, dict[str, NamedModel]] = defaultdict(dict)
        for model in NamedModel.objects.select_related("tenant").order_by("slug"):
            models[model.tenant_id][model.slug] = model
        return _worst_first(
            [
                *_suspended(tenants),
                *_silent(missing_pulses()),
                *(
                    one
                    for tenant in tenants
                    if tenant.pk in limited
                    for one in _spent(tenant, allowances(tenant))
                ),
                *(_unpriced(agent, agent.tenant) for agent in refused_agents()),
                *(
                    one
                    for agent in chain(*agents.values())
                    for one in _of_agent(agent, agent.tenant, models[agent.tenant_id])
                ),
                *(one for pk, own in models.items() for one in _of_models(own.values(), agents[pk], own)),
                *_of_channels(Channel.objects.select_related(*Channel.health_needs).order_by("slug")),
                *_of_webhooks(),
                *_of_alert_chats(),
            ]
        )


def _worst_first(found: list[Stopper]) -> list[Stopper]:
    return sorted(found, key=lambda one: one.is_mild)


def _suspended(tenants: Iterable[Tenant]) -> Iterator[Stopper]:
    for tenant in tenants:
        if tenant.suspended_at:
            text = _("The tenant is suspended, so nothing is received or answered.")
            advice = _("Ask the operator to resume it.")
            yield Stopper(text, advice, page_url(tenant), tenant.suspended_at, tenant)


def _spent(tenant: Tenant, limits: list[Allowance]) -> Iterator[Stopper]:
    for set_by in Budget.SetBy.values:
        if not (spent := [one for one in limits if one.is_spent and one.set_by == set_by]):
            continue
        if set_by == Budget.SetBy.OPERATOR:
            text, advice = (
                _("The operator's cap is used up, so no model is called."),
                _("Ask the operator to raise it."),
            )
        else:
            text, advice = _("The budget is used up, so no model is called."), _("Raise it to go on.")
        if all(one.limit for one in spent):
            returns_at = timezone.localtime(max(one.resets_at for one in spent))
            when = formats.date_format(returns_at, "DATETIME_FORMAT")
            advice += " " + _("It starts afresh at %(time)s.") % {"time": when}
        yield Stopper(text, advice, list_url(Budget, tenant__id__exact=tenant.pk), tenant=tenant)


def _unpriced(agent: Agent, tenant: Tenant) -> Stopper:
    text = _("Agent %(name)s is refused, because there is a limit in money and its prices are unknown.")
    advice, model = _("Set its input and output prices. 0 is a price."), agent.in_force
    if isinstance(model, NamedModel) and model.is_lent:
        advice = _("Ask the operator to set its prices.")
    return Stopper(text % {"name": agent}, advice, page_url(model), tenant=tenant)


def _slugs_in(agent: Agent) -> list[str]:
    return list(dict.fromkeys(chain(*agent.named_models.values())))


def _can_fall_back(agent: Agent, models: Mapping[str, NamedModel]) -> bool:
    return any(slug in models and not models[slug].health.is_failing for slug in agent.fallbacks)


def _of_models(
    shown: Iterable[NamedModel], agents: list[Agent], models: Mapping[str, NamedModel]
) -> Iterator[Stopper]:
    """All three are one tenant's. It is mild unless an agent is left with no model that could answer."""
    for model in shown:
        if model.health.is_failing:
            stops = any(
                one.own_model_slug == model.slug and not _can_fall_back(one, models) for one in agents
            )
            text = _("Model %(name)s is failing.") % {"name": model}
            yield _failing(text, model, model.health, model.tenant, is_mild=not stops)


def _of_agent(agent: Agent, tenant: Tenant, models: Mapping[str, NamedModel]) -> Iterator[Stopper]:
    is_mild = _can_fall_back(agent, models)
    if not agent.own_model_slug and agent.health.is_failing:
        text = _("Agent %(name)s is failing.")
        text = _("The model of agent %(name)s is failing, so its fallbacks are asked.") if is_mild else text
        yield _failing(text % {"name": agent}, agent, agent.health, tenant, is_mild=is_mild)
    for slug in (slug for slug in _slugs_in(agent) if slug not in models):
        text = _("Agent %(name)s names the model %(model)s, which is gone.") % {"name": agent, "model": slug}
        health = missing_model(tenant.pk, slug).health
        yield _failing(text, agent, health, tenant, is_mild=is_mild or slug != agent.own_model_slug)
    for server, health in agent.mcp_health.items():
        if health.is_failing:
            text = _("MCP server %(server)s of agent %(name)s is failing.") % {
                "server": server,
                "name": agent,
            }
            yield _failing(text, agent, health, tenant, is_mild=True)


def _of_channels(channels: Iterable[Channel]) -> Iterator[Stopper]:
    for channel in channels:
        health, named = channel.health, {"name": channel}
        if health.is_failing:
            yield _failing(_("Channel %(name)s is failing.") % named, channel, health, channel.tenant)
        elif health.cause == Cause.SWITCHED_OFF:
            text = _("Channel %(name)s is disabled, so it neither receives nor sends.") % named
            yield Stopper(text, health.advice, page_url(channel), tenant=channel.tenant, is_mild=True)


def _of_webhooks() -> Iterator[Stopper]:
    for webhook in Webhook.objects.select_related("tenant").order_by("pk"):
        if webhook.health.is_failing:
            text = _("Webhook endpoint %(name)s is failing.") % {"name": webhook}
            yield _failing(text, webhook, webhook.health, webhook.tenant)


def _of_alert_chats() -> Iterator[Stopper]:
    for alerts in AlertChat.objects.filter(Q(channel=None) | Q(problem__gt="")).select_related("tenant"):
        text, advice = (
            _("Alerts do not reach their chat."),
            _("Choose another chat, or mend this one and send a test."),
        )
        yield Stopper(text, advice, page_url(alerts), tenant=alerts.tenant, is_mild=True)


def _failing(text: str, row: Watched, health: Health, tenant: Tenant, *, is_mild: bool = False) -> Stopper:
    return Stopper(f"{text} {health.reason}", health.advice, page_url(row), health.since, tenant, is_mild)


def _silent(parts: Iterable[str]) -> Iterator[Stopper]:
    waiting = list_url(Turn, status__exact="queued")
    advice = _("Ask the operator to run “throughline doctor”.")
    for part in parts:
        if part == BEAT:
            yield Stopper(_("Beat is silent, so resets, jobs and retries wait."), advice, waiting)
        else:
            text = _("No worker takes the %(queue)s queue, or the broker is down.") % {"queue": part}
            yield Stopper(text, advice, waiting)
