"""Archiving sessions whose deadline has passed, for an arriving message and for the sweep alike."""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from sessions_app.chats import lock_session
from sessions_app.models import Session
from sessions_app.resets.policies import policy_for
from sessions_app.resets.policy import Policy
from sessions_app.resets.rules import Clocks, next_reset, reset_reason
from sessions_app.scoping import all_tenants, tenant_scope

logger = logging.getLogger(__name__)

SWEEP_BATCH = 200
_POSTPONE_AFTER_ERROR = timedelta(minutes=10)


def reset_due_at(policy: Policy, clocks: Clocks) -> datetime | None:
    deadline = next_reset(policy, clocks)
    return deadline.at if deadline else None


def expire_if_due(session: Session, policy: Policy, now: datetime) -> None:
    """The caller holds the session's lock. A queued or running turn postpones the reset."""
    if not session.is_open or session.status == Session.Status.RUNNING:
        return
    if reason := reset_reason(policy, session.clocks, now):
        session.update(archived_at=now, end_reason=reason, ended_under=policy.to_dict(), reset_due_at=None)


def sweep_batch() -> bool:
    """Look at the sessions that are longest overdue. Returns whether more may be waiting."""
    now = timezone.now()
    with all_tenants():
        due = Session.objects.filter(reset_due_at__lte=now).exclude(status=Session.Status.RUNNING)
        batch = list(due.order_by("reset_due_at").values_list("tenant_id", "pk", "chat_id")[:SWEEP_BATCH])
    for tenant_id, session_id, chat_id in batch:
        with tenant_scope(tenant_id):
            try:
                _recheck(session_id, chat_id)
            except Exception:
                logger.exception("Could not apply the reset policy to %s.", session_id)
                Session.objects.filter(pk=session_id).update(reset_due_at=now + _POSTPONE_AFTER_ERROR)
    return len(batch) == SWEEP_BATCH


@transaction.atomic
def _recheck(session_id: str, chat_id: str | None) -> None:
    session = lock_session(session_id, chat_id)
    if not session.is_open or session.chat is None:
        session.update(reset_due_at=None)
        return
    policy = policy_for(session.chat)
    expire_if_due(session, policy, timezone.now())
    if session.is_open:
        session.update(reset_due_at=reset_due_at(policy, session.clocks))
