"""Deciding whether a tool call may run. Whoever decides holds the turn's lock, as its worker does."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from sessions_app.conversations import history
from sessions_app.conversations.context.context import NOT_RUN
from sessions_app.conversations.turn_queue import ANSWER_TASK
from sessions_app.core.errors import WrongState
from sessions_app.core.signals import turn_ended
from sessions_app.core.waking import wake
from sessions_app.events.live.publisher import hint_after_commit
from sessions_app.events.log import emit
from sessions_app.models import Approval, Event, InboundMessage, Message, Turn
from sessions_app.texts.speaking import say

Status, By = Approval.Status, Approval.By


def pending_approvals() -> QuerySet[Approval]:
    return Approval.objects.filter(status=Status.PENDING, expires_at__gt=timezone.now())


def awaiting_staff() -> QuerySet[Approval]:
    """Those that nobody who asked can approve."""
    return pending_approvals().filter(Q(needs_staff=True) | Q(asker=None))


def pending_for(turn: Turn) -> Approval | None:
    return turn.approvals.filter(status=Status.PENDING).first() if turn.has_open_approval else None


def pending_in(session_id: str) -> Approval | None:
    return pending_approvals().filter(turn__session=session_id).first()


def is_behind_approval(turn: Turn) -> bool:
    """Whether it cannot start until a call of the turn ahead of it has been decided."""
    is_behind_another = turn.status == Turn.Status.QUEUED and turn.due_at is None
    return is_behind_another and pending_in(turn.session_id) is not None


def waiting_notice() -> str:
    return say("approval_waiting")


@transaction.atomic
def decide(
    approval: Approval, status: Approval.Status, by: Approval.By, command: InboundMessage | None = None
) -> None:
    """The caller has checked that they may. Raises `WrongState` if it is too late."""
    turn = Turn.objects.locked().get(pk=approval.turn_id)
    if not pending_approvals().filter(pk=approval.pk).exists():
        raise WrongState("already_decided", "This call has been decided already, or has timed out.")
    if command:
        settle(approval, turn, status, by, command.created_at, decider_id=command.sender_id)
    else:
        settle(approval, turn, status, by, timezone.now())


def turn_decided_by(command: InboundMessage) -> Turn | None:
    """The turn that an /approve or a /deny let go on."""
    decided = Approval.objects.filter(
        turn__session__chat=command.chat_id, decider=command.sender_id, decided_at=command.created_at
    )
    approval = decided.select_related("turn").order_by("created_at").last()
    return approval.turn if approval else None


def settle(
    approval: Approval, turn: Turn, status: Approval.Status, by: Approval.By, now: datetime, **values: Any
) -> None:
    """Records the decision, and lets the locked turn go on."""
    approval.update(status=status, decided_by=by, decided_at=now, **values)
    announce(approval, turn)
    # The question heads the notice, and in any wording its code is on its last line, which is why the texts
    # for that line are `LINE`s that need the code. Nobody should be asked it any more.
    if approval.code in turn.notice:
        turn.update(notice=turn.notice.rpartition(approval.code)[2].partition("\n")[2])
    if turn.due_at and not turn.lease:
        turn.set_due(now)
        wake(ANSWER_TASK, turn.tenant_id, turn.pk)


def announce(approval: Approval, turn: Turn) -> None:
    """The arguments are content, so no event has them."""
    data = {
        "approval_id": approval.pk,
        "turn_id": turn.pk,
        "tool": approval.tool,
        "needs_staff": approval.needs_staff,
    }
    if approval.status == Status.PENDING:
        emit(turn.tenant_id, Event.Type.APPROVAL_REQUESTED, data, turn.session_id)
    else:
        data |= {"status": approval.status, "decided_by": approval.decided_by}
        emit(turn.tenant_id, Event.Type.APPROVAL_DECIDED, data, turn.session_id)
    hint_after_commit(turn.pk)  # for requests that wait for it


@receiver(turn_ended)
def _give_up(turn: Turn, **signal: Any) -> None:
    """With no result, the model would be told that the call may have taken effect."""
    if not turn.has_open_approval:
        return
    if pending := pending_for(turn):
        settle(pending, turn, Status.DENIED, By.TURN_ENDED, timezone.now())
    turn.update(has_open_approval=False)
    if found := history.open_calls(turn):
        step, position = found
        results = [
            Message(
                turn=turn, role=Message.Role.TOOL, content=NOT_RUN, tool_call_id=call["id"], is_error=True
            )
            for call in step.tool_calls[position:]
        ]
        history.append(turn.session, results)
