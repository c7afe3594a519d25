"""Inserting an imported session among a chat's sessions, as open or archived.

Nothing here emits an event, since old history should not call the tenant's webhooks.
"""

from datetime import datetime

from django.db.models import F, Min, Q

from config.ops.hermes.store import Row
from config.ops.hermes.values import from_epoch, word
from sessions_app.conversations.resets.expiry import reset_due_at
from sessions_app.conversations.resets.policies import policy_for
from sessions_app.models import Chat, Session
from sessions_app.models.session import LONG_AGO
from sessions_app.rules.resets import reset_reason

EndReason = Session.EndReason

_END_REASONS = {
    "idle": EndReason.IDLE,
    "daily": EndReason.DAILY,
    "session_switch": EndReason.RESUME,
    "resumed_other": EndReason.RESUME,
    "branched": EndReason.RESUME,
    "compression": EndReason.RESUME,
}
_AUTOMATIC = (EndReason.IDLE, EndReason.DAILY)
_TEMPORARY_OFFSET = 1_000_000_000


def insert(session: Session) -> None:
    """Saves it as archived, since its chat may have an open one. The caller holds the chat's lock."""
    if session.chat:
        session.number = _make_room(session.chat, session.created_at)
        if not session.parent and (before := session.chat.sessions.filter(number=session.number - 1).first()):
            session.descend_from(before, Session.Link.RESET)
            if before.end_reason in _AUTOMATIC:
                session.auto_reset_reason, session.reset_had_activity = before.end_reason, before.had_activity
    session.chain_id = session.chain_id or session.pk
    session.archived_at, session.end_reason = session.created_at, EndReason.MANUAL
    Session.objects.bulk_create([session])  # `save` would emit an event


def leave_open(session: Session) -> None:
    session.update(archived_at=None, end_reason="")
    if session.chat:
        last = session.chat.sessions.order_by("-number")[0]
        if last.pk != session.pk:  # a chat goes on with its last session
            session.update(number=last.number + 1)
        session.update(reset_due_at=reset_due_at(policy_for(session.chat), session.clocks))


def leave_archived(session: Session, row: Row, last_at: datetime) -> None:
    ended_at = max(from_epoch(row.get("ended_at")) or last_at, last_at)
    reason: str = _END_REASONS.get(word(row.get("end_reason")), EndReason.MANUAL)
    ended_under = None
    if session.chat and (reason in _AUTOMATIC or row.get("expiry_finalized")):
        policy = policy_for(session.chat)
        if reason == EndReason.MANUAL:  # hermes-agent's watcher records an expiry as it does /new
            reason = reset_reason(policy, session.clocks, ended_at) or reason
        ended_under = policy.to_dict() if reason in _AUTOMATIC else None
    session.update(
        archived_at=ended_at,
        end_reason=reason,
        ended_under=ended_under,
        reset_due_at=None,
        aged_from=LONG_AGO,
    )


def _make_room(chat: Chat, created_at: datetime) -> int:
    """Free a number before the open session and all that began later, and return it."""
    last = chat.sessions.order_by("-number").first()
    if last is None or (not last.is_open and last.created_at <= created_at):
        return last.number + 1 if last else 1
    later = chat.sessions.filter(Q(archived_at=None) | Q(created_at__gt=created_at))
    number: int = later.aggregate(first=Min("number"))["first"]
    # In two moves, because the numbers' uniqueness is checked row by row.
    chat.sessions.filter(number__gte=number).update(number=F("number") + _TEMPORARY_OFFSET + 1)
    chat.sessions.filter(number__gt=_TEMPORARY_OFFSET).update(number=F("number") - _TEMPORARY_OFFSET)
    return number
