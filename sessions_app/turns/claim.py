"""Taking a turn that is due: a queued one, or a running one whose worker has gone quiet."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from sessions_app import history
from sessions_app.chats import lock_session
from sessions_app.models import InboundMessage, Message, Session, Turn
from sessions_app.notes import take_notes
from sessions_app.turns.finish import fail
from sessions_app.turns.leases import LEASE

MAX_LOST_LEASES = 3


@dataclass(frozen=True)
class Claim:
    session: Session
    turn: Turn
    in_reply_to: InboundMessage | None


def claim_turn(turn_id: str) -> Claim | None:
    due = Turn.objects.filter(pk=turn_id, due_at__lte=timezone.now())
    owner = due.values_list("session_id", "session__chat_id").first()
    if owner is None:
        return None
    with transaction.atomic():
        session = lock_session(*owner)
        turn = Turn.objects.locked().get(pk=turn_id)
        now = timezone.now()
        if not turn.is_due(now):
            return None
        inbound = list(turn.inbound_messages.order_by("pk"))
        in_reply_to = inbound[-1] if inbound else None
        if turn.status == Turn.Status.QUEUED:
            _move_into_history(session, turn, [one for one in inbound if one.state == one.State.WAITING])
        lost_leases = turn.lost_leases + bool(turn.lease)
        turn.set_due(
            now + LEASE,
            status=Turn.Status.RUNNING,
            lease=secrets.token_hex(16),
            lost_leases=lost_leases,
            model=session.agent.model,
            started_at=turn.started_at or now,
        )
        if lost_leases >= MAX_LOST_LEASES:
            fail(
                session,
                turn,
                in_reply_to,
                "worker_lost",
                f"Its worker stopped responding {lost_leases} times.",
            )
            return None
    return Claim(session, turn, in_reply_to)


def _move_into_history(session: Session, turn: Turn, inbound: list[InboundMessage]) -> None:
    messages = [
        Message(
            turn=turn,
            role=Message.Role.USER,
            sender_id=one.sender_id,
            label=one.label,
            content=one.text,
            created_at=one.created_at,
        )
        for one in inbound
    ]
    notes = take_notes(session.chat) if session.chat and messages and not turn.messages.exists() else []
    history.append(session, notes + messages)
    turn.inbound_messages.filter(state=InboundMessage.State.WAITING).update(
        state=InboundMessage.State.IN_HISTORY
    )
