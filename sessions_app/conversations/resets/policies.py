"""A tenant's stored policies: which applies to a chat, and what follows a change."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils import timezone

from sessions_app.core.statements import Query
from sessions_app.models import Chat, ResetPolicy, Session, Tenant
from sessions_app.models.keep_warm import recheck_caches
from sessions_app.rules.resets import Policy

_POLICIES = Query(lambda tenant_id: ResetPolicy.objects.filter(tenant_id=tenant_id))


def policy_for(chat: Chat) -> Policy:
    stored = _POLICIES.all(chat.tenant_id) if chat.tenant.may_have_policies else []
    return in_force(row_for(stored, chat.platform_name, chat.chat_type), chat.tenant)


def row_for(stored: Iterable[ResetPolicy], platform: str, chat_type: str) -> ResetPolicy | None:
    by_target = {(row.platform, row.chat_type): row for row in stored}
    return by_target.get((platform, "")) or by_target.get(("", chat_type)) or by_target.get(("", ""))


def in_force(row: ResetPolicy | None, tenant: Tenant) -> Policy:
    """With its time zone filled in."""
    policy = row.policy if row else Policy()
    return replace(policy, timezone=policy.timezone or tenant.timezone)


def recheck_open_sessions(tenant_id: str) -> None:
    """After a policy or time zone changed: have the sweep work out each open session's deadline anew."""
    Session.objects.filter(tenant_id=tenant_id, archived_at=None, chat__isnull=False).update(
        reset_due_at=timezone.now()
    )
    recheck_caches(tenant_id)
