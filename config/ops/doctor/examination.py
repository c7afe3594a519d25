"""The checks of agents and channels, and their order. An agent's is a real turn, within its budget."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from django.core.management import CommandError

from channels_app.accounts import health
from channels_app.models import Channel
from channels_app.models.channel import API_SERVER
from config.ops.doctor import services
from config.ops.doctor.findings import (
    Finding,
    Verdict,
    remedy_for_failure,
    remedy_for_private_address,
)
from config.ops.doctor.services import how_to_start
from config.ops.doctor.sign_in import SIGN_IN, check_sign_in
from config.ops.terminal import command_line, tenants_named
from sessions_app.backends.base import Failure
from sessions_app.core.errors import WrongState
from sessions_app.models import Agent, Tenant, Webhook
from sessions_app.rules.health import ASK_THE_LENDER, Cause, Health
from sessions_app.scoping import tenant_scope
from sessions_app.turns.checks import agents as checking
from sessions_app.turns.tools.outages import WARNING_START
from sessions_app.usage.budgets import BudgetExhausted, exhaustion
from sessions_app.usage.pricing import price_warning, refusal_of

MAX_WAIT_SECONDS = 120

PARTS = ("database", "broker", "beat", "worker", SIGN_IN, "agents", "channels", "webhooks")

Row = TypeVar("Row", Agent, Channel)


def check_agent(agent: Agent) -> Iterator[Finding]:
    subject = f"agent {agent.tenant.slug}/{agent.slug}"
    if refusal := refusal_of(agent):
        yield Finding(Verdict.FAILED, subject, refusal, remedy_for_failure(Failure.UNPRICED))
    else:
        yield _check_answer(agent, subject)
        if warning := price_warning(agent):
            yield Finding(Verdict.WARNING, subject, warning, "Do so in the tenant file or the admin.")
    if lines := [line for line in agent.warning.splitlines() if not line.startswith(WARNING_START)]:
        yield Finding(Verdict.WARNING, subject, "\n".join(lines), "Then save the agent, which clears this.")


def _check_answer(agent: Agent, subject: str) -> Finding:
    if agent.kind.runs_elsewhere:
        if agent.health.is_failing:
            return Finding(Verdict.FAILED, subject, agent.health.reason, _remedy(agent.health))
        return Finding(Verdict.SKIPPED, subject, "It is external, and is never called from here.")
    try:
        check = checking.check_agent(agent, MAX_WAIT_SECONDS)
    except BudgetExhausted as error:
        return Finding(Verdict.FAILED, subject, str(error), remedy_for_failure(Failure.BUDGET))
    except WrongState as error:
        return Finding(Verdict.FAILED, subject, str(error), "Raise the tenant's max_running_turns.")
    if check.ok:
        return Finding(Verdict.OK, subject, check.detail)
    parts = (*agent.subjects().values(), *agent.fallback_health.values())
    if failing := next((one for one in parts if one.is_failing), None):
        remedy = _remedy(failing)
    elif exhaustion(agent.tenant, agent):
        remedy = remedy_for_failure(Failure.BUDGET)
    else:
        remedy = "Remove that cause in the tenant file or the admin."
    return Finding(Verdict.FAILED, subject, check.detail, remedy)


def check_channel(channel: Channel) -> Finding:
    subject = f"channel {channel.tenant.slug}/{channel.slug}"
    check = health.check_channel(channel)
    found = channel.health
    if not check.ok:
        more = "" if found.detail in check.detail else f" {found.detail}"
        return Finding(Verdict.FAILED, subject, check.detail + more, _remedy(found))
    if found.is_working:
        return Finding(Verdict.OK, subject, check.detail)
    return Finding(Verdict.WARNING, subject, f"{check.detail} {found.reason}", _remedy(found))


def report_webhook(webhook: Webhook) -> Finding:
    """From its real events, since a receiver may not expect a test."""
    subject, found = f"webhook {webhook.tenant.slug}/{webhook.pk}", webhook.health
    detail = " ".join(filter(None, [f"{webhook.destination} is {found.state}.", found.reason, found.detail]))
    if found.is_failing:
        return Finding(Verdict.FAILED, subject, detail, _remedy(found))
    return Finding(Verdict.OK if found.is_working else Verdict.SKIPPED, subject, detail)


def _remedy(found: Health) -> str:
    """Where staff are told to ask the operator, the operator is told how."""
    if found.cause == Cause.PRIVATE_ADDRESS:
        return remedy_for_private_address()
    if found.own_advice is ASK_THE_LENDER:
        return "Check it under Operator models in the admin, which shows what its server says."
    return how_to_start("connect") if found.cause == Cause.NO_CONNECTOR else found.advice


def examine(
    parts: Collection[str], tenant: str | None, agents: Sequence[str], channels: Sequence[str]
) -> Iterator[Finding]:
    """`agents` and `channels` are slugs. Without any, all are checked."""
    needing_database = [part for part in PARTS if part in parts and part != "broker"]
    database = services.check_database() if needing_database else None
    is_down = database is not None and database.verdict == Verdict.FAILED
    if database and (is_down or "database" in parts):
        yield database
    if "broker" in parts:
        yield services.check_broker()
    if is_down:
        if rest := [part for part in needing_database if part != "database"]:
            yield Finding(Verdict.SKIPPED, ", ".join(rest), "These need the database.")
        return
    if "beat" in parts or "worker" in parts:
        yield from (finding for finding in services.check_processes() if finding.subject in parts)
    if SIGN_IN in parts:
        yield from (found := list(check_sign_in()))
        if not found and parts != PARTS:
            yield Finding(Verdict.SKIPPED, SIGN_IN, "No provider is set, so staff log in with passwords.")
    if {"agents", "channels", "webhooks"}.intersection(parts):
        if not (tenants := tenants_named(tenant)):
            yield Finding(Verdict.FAILED, "tenants", "There is none.", f"Run `{command_line('init')}`.")
        for one in tenants:
            with tenant_scope(one.pk):
                yield from _examine_tenant(one, parts, agents, channels)


def _examine_tenant(
    tenant: Tenant, parts: Collection[str], agents: Sequence[str], channels: Sequence[str]
) -> Iterator[Finding]:
    subject = f"tenant {tenant.slug}"
    if tenant.suspended_at:
        yield Finding(Verdict.WARNING, subject, "It is suspended.", "To serve it, resume it in the admin.")
        return
    if "agents" in parts:
        if not (chosen := _chosen(list(Agent.objects.order_by("slug")), agents, "agent")):
            yield Finding(Verdict.WARNING, subject, "It has no agent.", "Add one to its tenant file.")
        for agent in chosen:
            yield from check_agent(agent)
    if "channels" in parts:
        bots = list(Channel.objects.exclude(slug=API_SERVER).order_by("slug"))
        for channel in _chosen(bots, channels, "channel"):
            if channel.enabled or channels:
                yield check_channel(channel)
    if "webhooks" in parts:
        yield from map(report_webhook, Webhook.objects.select_related("tenant").order_by("pk"))


def _chosen(rows: list[Row], typed: Sequence[str], kind: str) -> list[Row]:
    known = {row.slug: row for row in rows}
    slugs = [slug.strip().lower() for slug in typed] or list(known)
    if missing := [slug for slug in slugs if slug not in known]:
        raise CommandError(
            f"No {kind} {', '.join(missing)} to check. The tenant has: {', '.join(known) or 'none'}."
        )
    return [known[slug] for slug in slugs]
