"""Which checks are made, and in what order."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from django.core.management import CommandError

from channels_app.models import Channel
from channels_app.models.channel import API_SERVER
from config.ops.doctor import services
from config.ops.doctor.agents import check_agent
from config.ops.doctor.channels import check_channel
from config.ops.doctor.findings import Finding, Verdict
from config.ops.terminal import command_line, tenants_named
from sessions_app.models import Agent, Tenant
from sessions_app.scoping import tenant_scope

PARTS = ("database", "broker", "beat", "worker", "agents", "channels")

Row = TypeVar("Row", Agent, Channel)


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
    if "agents" in parts or "channels" in parts:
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


def _chosen(rows: list[Row], typed: Sequence[str], kind: str) -> list[Row]:
    known = {row.slug: row for row in rows}
    slugs = [slug.strip().lower() for slug in typed] or list(known)
    if missing := [slug for slug in slugs if slug not in known]:
        raise CommandError(
            f"No {kind} {', '.join(missing)} to check. The tenant has: {', '.join(known) or 'none'}."
        )
    return [known[slug] for slug in slugs]
