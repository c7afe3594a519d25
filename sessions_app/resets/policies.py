"""A tenant's stored policies: which applies to a chat, and what follows a change."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils import timezone

from sessions_app.models import Chat, ResetPolicy, Session
from sessions_app.resets.policy import Policy


def policy_for(chat: Chat) -> Policy:
    """The policy in force, with its time zone filled in."""
    policy = _choose(ResetPolicy.objects.filter(tenant_id=chat.tenant_id), chat.platform, chat.chat_type)
    return replace(policy, timezone=policy.timezone or chat.tenant.timezone)


def recheck_open_sessions(tenant_id: str) -> None:
    """After a policy or time zone changed: have the sweep work out each open session's deadline anew."""
    Session.objects.filter(tenant_id=tenant_id, archived_at=None, chat__isnull=False).update(
        reset_due_at=timezone.now()
    )


def _choose(stored: Iterable[ResetPolicy], platform: str, chat_type: str) -> Policy:
    by_target = {(row.platform, row.chat_type): row for row in stored}
    row = by_target.get((platform, "")) or by_target.get(("", chat_type)) or by_target.get(("", ""))
    return row.policy if row else Policy()
