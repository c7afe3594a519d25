"""A session's line of turns: at most one running, and one of each kind queued behind it.

Every function here needs the session's lock.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from sessions_app.conversations import history
from sessions_app.core.signals import turn_ended
from sessions_app.core.statements import Query
from sessions_app.core.text import with_body
from sessions_app.core.waking import wake
from sessions_app.events.live.publisher import hint_after_commit
from sessions_app.models import InboundMessage, Message, Session, Turn
from sessions_app.texts.speaking import say

ANSWER_TASK = "sessions_app.tasks.answer_turn"
RESUME_TASK = "sessions_app.tasks.resume_turn"
_REPORTED = "The external agent reported a failure."
_LONGEST_BURST = 5  # in debounce periods, so that steady typing cannot put the answer off for ever
_QUEUED = Query(
    lambda session_id: Turn.objects.filter(session=session_id, status=Turn.Status.QUEUED).order_by(
        "created_at"
    )
)
_RUNNING = Query(
    lambda session_id: Turn.objects.locked().filter(
        session=session_id, status=Turn.Status.RUNNING, kind=Turn.Kind.HUMAN
    )
)
_WAITING = Query(
    lambda session_id: InboundMessage.objects.filter(
        turn__session=session_id, turn__status=Turn.Status.QUEUED, state=InboundMessage.State.WAITING
    ).values_list("pk")
)


@dataclass(frozen=True)
class Stopped:
    was_running: bool = False
    cancelled_messages: int = 0
    withdrawn_parts: int = 0

    def describe(self) -> list[str]:
        lines = [say("stop_done")] if self.was_running or self.withdrawn_parts else []
        if count := self.withdrawn_parts:
            lines.append(say("stop_part_unsent") if count == 1 else say("stop_parts_unsent", count=count))
        if count := self.cancelled_messages:
            lines.append(
                say("stop_message_cancelled") if count == 1 else say("stop_messages_cancelled", count=count)
            )
        return lines


def unfinished_turns(session: Session) -> QuerySet[Turn]:
    return Turn.objects.filter(session=session, status__in=Turn.UNFINISHED)


def waiting_message_count(session: Session) -> int:
    if session.status != Session.Status.RUNNING:
        return 0
    return len(_WAITING.all(session.pk))


def queue_turn(
    session: Session, now: datetime, kind: Turn.Kind = Turn.Kind.HUMAN, *, wait: timedelta = timedelta()
) -> Turn:
    """The turn that will deal with something arriving now. It starts no sooner than after `wait`."""
    debounce = timedelta(milliseconds=session.agent.debounce_ms if session.chat_id else 0)
    is_busy = session.status == Session.Status.RUNNING
    turn = queued_turn(session, kind) if is_busy else None
    if turn is None:
        ready_at = now + max(debounce, wait)
        turn = Turn(tenant_id=session.tenant_id, session=session, kind=kind, not_before=ready_at)
        turn.due_at = None if is_busy else ready_at
        turn.insert()
    elif debounce or wait:
        end_of_burst = min(now + debounce, turn.created_at + _LONGEST_BURST * debounce)
        ready_at = max(end_of_burst, now + wait, turn.not_before or now)
        turn.set_due(ready_at if turn.due_at else None, not_before=ready_at)
    else:
        return turn
    if not is_busy:
        session.update(status=Session.Status.RUNNING)
    if turn.due_at:
        wake(ANSWER_TASK, turn.tenant_id, turn.pk, at=turn.due_at)
    return turn


def queue_question(
    session: Session, messages: list[Message], now: datetime, kind: Turn.Kind = Turn.Kind.HUMAN
) -> Turn:
    """A new session's first turn, for messages that do not wait in a chat's inbox."""
    turn = queue_turn(session, now, kind)
    for message in messages:
        message.turn = turn
    history.append(session, messages)
    return turn


def end_turn(
    session: Session,
    turn: Turn,
    status: Turn.Status,
    now: datetime,
    *,
    error_code: str = "",
    error: str = "",
    body: str = "",
) -> None:
    """End the running turn and let the next one start. `error` is in our words, and `body` in a server's."""
    cause, error = (_REPORTED, body) if body and not error else (error, with_body(error, body))
    _finish(
        session, turn, status, now, error_code=error_code, cause=cause, error=error, left_out=session.left_out
    )
    if queued := _QUEUED.first(session.pk):
        queued.set_due(max(now, queued.not_before or now))
        wake(ANSWER_TASK, queued.tenant_id, queued.pk, at=queued.due_at)
    session.update(status=Session.Status.RUNNING if queued else status, error_code=error_code, error=error)


def stop_turns(session: Session, now: datetime) -> Stopped:
    """Revoke the running turn's lease, so that its answer is dropped, and cancel the waiting messages."""
    turns = list(unfinished_turns(session))
    if not turns:
        return Stopped()
    cancelled = _waiting_messages(turns).update(state=InboundMessage.State.CANCELLED)
    was_running = not cancelled or any(turn.status == Turn.Status.RUNNING for turn in turns)
    for turn in turns:
        _finish(session, turn, Turn.Status.INTERRUPTED, now)
    session.update(status=Session.Status.INTERRUPTED, error_code="", error="")
    return Stopped(was_running, cancelled)


def stop_queued_turns(session: Session, now: datetime) -> None:
    """For a running turn that is about to end, and after which none may start."""
    for turn in _QUEUED.all(session.pk):
        _finish(session, turn, Turn.Status.INTERRUPTED, now)


def running_turn(session: Session) -> Turn | None:
    return _RUNNING.first(session.pk)


def queued_turn(session: Session, kind: Turn.Kind = Turn.Kind.HUMAN) -> Turn | None:
    return next((turn for turn in _QUEUED.all(session.pk) if turn.kind == kind), None)


def cancel_waiting(session: Session, now: datetime) -> Stopped:
    """Cancel the waiting messages, and let a running turn go on."""
    if not Turn.objects.filter(session=session, status=Turn.Status.RUNNING).exists():
        return stop_turns(session, now)
    turn = queued_turn(session, Turn.Kind.HUMAN)
    assert turn
    _finish(session, turn, Turn.Status.INTERRUPTED, now)
    return Stopped(cancelled_messages=_waiting_messages([turn]).update(state=InboundMessage.State.CANCELLED))


def _waiting_messages(turns: Iterable[Turn]) -> QuerySet[InboundMessage]:
    return InboundMessage.objects.filter(turn__in=turns, state=InboundMessage.State.WAITING)


def _finish(session: Session, turn: Turn, status: Turn.Status, now: datetime, **values: Any) -> None:
    turn.session = session  # the locked one, whose history a receiver may add to
    turn.set_due(None, status=status, lease="", slot=None, parked_at=None, finished_at=now, **values)
    turn_ended.send(Turn, turn=turn)
    hint_after_commit(turn.pk)  # for requests that wait for it
