"""A session's line of turns: at most one running, and one queued behind it.

Every function here needs the session's lock.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from sessions_app.models import InboundMessage, Session, Turn
from sessions_app.turns.announce import announce_end
from sessions_app.waking import wake

ANSWER_TASK = "sessions_app.tasks.answer_turn"
_LONGEST_BURST = 5  # in debounce periods, so that steady typing cannot put the answer off for ever


@dataclass(frozen=True)
class Stopped:
    was_running: bool = False
    cancelled_messages: int = 0


def unfinished_turns(session: Session) -> QuerySet[Turn]:
    return Turn.objects.filter(session=session, status__in=Turn.UNFINISHED)


def waiting_message_count(session: Session) -> int:
    if session.status != Session.Status.RUNNING:
        return 0
    return InboundMessage.objects.filter(turn__session=session, turn__status=Turn.Status.QUEUED).count()


def queue_turn(session: Session, now: datetime) -> Turn:
    """The turn that will answer a message arriving now."""
    debounce = timedelta(milliseconds=session.agent.debounce_ms)
    is_busy = session.status == Session.Status.RUNNING
    turn = _queued_turn(session) if is_busy else None
    if turn is None:
        ready_at = now + debounce
        turn = Turn.objects.create(
            tenant_id=session.tenant_id,
            session=session,
            not_before=ready_at,
            due_at=None if is_busy else ready_at,
        )
    elif debounce:
        ready_at = min(now + debounce, turn.created_at + _LONGEST_BURST * debounce)
        turn.set_due(ready_at if turn.due_at else None, not_before=ready_at)
    else:
        return turn
    if not is_busy:
        session.update(status=Session.Status.RUNNING)
    if turn.due_at:
        wake(ANSWER_TASK, turn.tenant_id, turn.pk, at=turn.due_at)
    return turn


def end_turn(session: Session, turn: Turn, status: Turn.Status, now: datetime, **values: Any) -> None:
    """End the running turn and let the queued one start."""
    _finish(turn, status, now, **values)
    if queued := _queued_turn(session):
        queued.set_due(max(now, queued.not_before or now))
        wake(ANSWER_TASK, queued.tenant_id, queued.pk, at=queued.due_at)
    else:
        session.update(status=status)


def stop_turns(session: Session, now: datetime) -> Stopped:
    """Revoke the running turn's lease, so that its answer is dropped, and cancel the waiting messages."""
    turns = list(unfinished_turns(session))
    if not turns:
        return Stopped()
    waiting = InboundMessage.objects.filter(turn__in=turns, state=InboundMessage.State.WAITING)
    stopped = Stopped(
        was_running=any(turn.status == Turn.Status.RUNNING for turn in turns),
        cancelled_messages=waiting.update(state=InboundMessage.State.CANCELLED),
    )
    for turn in turns:
        _finish(turn, Turn.Status.INTERRUPTED, now)
    session.update(status=Session.Status.INTERRUPTED)
    return stopped


def _queued_turn(session: Session) -> Turn | None:
    return Turn.objects.filter(session=session, status=Turn.Status.QUEUED).order_by("created_at").first()


def _finish(turn: Turn, status: Turn.Status, now: datetime, **values: Any) -> None:
    turn.set_due(None, status=status, lease="", finished_at=now, **values)
    announce_end(turn.pk)
