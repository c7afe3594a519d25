"""What must hold before an external agent may write to a session."""

from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.utils import timezone

from sessions_app.conversations import history
from sessions_app.conversations.resets.expiry import expire_if_due
from sessions_app.conversations.resets.policies import policy_for
from sessions_app.core.errors import WrongState
from sessions_app.core.statements import Query
from sessions_app.models import Agent, Message, Session, Turn

_RUNNING = Query(
    lambda session_id: Turn.objects.locked().filter(session=session_id, status=Turn.Status.RUNNING)
)

Role = Message.Role


def require_external(agent: Agent) -> None:
    if not agent.kind.runs_elsewhere:
        detail = f"The agent {agent.slug} has the back end {agent.backend}, not external."
        raise WrongState("agent_not_external", detail)


def require_open(session: Session) -> None:
    """For a locked session. An overdue session counts as archived, even before the sweep archives it."""
    if session.chat and session.may_be_overdue(timezone.now()):
        expire_if_due(session, policy_for(session.chat), timezone.now())
    if not session.is_open:
        raise WrongState("session_archived", "The session is archived.")


def require_no_turn(session: Session) -> None:
    if session.status == Session.Status.RUNNING:
        raise WrongState("turn_running", "The session has a turn that is queued or running.")


def require_handed_over(turn: Turn) -> None:
    if not turn.runs_elsewhere:
        raise WrongState("turn_not_external", "The turn was not given to an external agent.")


def turn_ended_error(turn: Turn) -> WrongState:
    return WrongState("turn_ended", f"The turn has ended, with the status {turn.status}.")


def running_turn(session: Session) -> Turn | None:
    return _RUNNING.first(session.pk) if session.status == Session.Status.RUNNING else None


def require_valid_order(session: Session, turn: Turn | None, messages: Sequence[Message]) -> None:
    """Checks that the messages keep the conversation valid for every back end. Tool calls may be left without
    a result, since the model is then told that they were interrupted."""
    if not session.message_count and messages[0].role not in (Role.USER, Role.NOTE):
        raise ValidationError("A conversation starts with a user message.")
    _require_new_call_ids(session, messages)
    # Only a result, or a user's message in a running turn, can be out of place.
    first = messages[0].role
    awaited = _awaited_calls(session, turn) if first == Role.TOOL or (first == Role.USER and turn) else []
    for message in messages:
        if message.role == Role.TOOL:
            if not awaited:
                raise ValidationError(f"No tool call awaits the result {message.tool_call_id}.")
            if message.tool_call_id != (expected := awaited.pop(0)):
                raise ValidationError(f"Results follow the order of their calls, so {expected} comes next.")
        elif message.role == Role.USER and turn and awaited:
            raise WrongState("tool_results_missing", f"The running turn awaits the result of {awaited[0]}.")
        else:
            awaited = [call["id"] for call in message.tool_calls]


def _awaited_calls(session: Session, turn: Turn | None) -> list[str]:
    shown = session.messages.filter(number__gt=session.compaction.through if session.compaction else 0)
    last = shown.exclude(role=Role.TOOL).order_by("number").last()
    if last is None or (turn and last.turn_id != turn.pk):
        return []
    return [call["id"] for call in last.tool_calls[session.message_count - last.number :]]


def _require_new_call_ids(session: Session, messages: Sequence[Message]) -> None:
    new_ids = [call["id"] for message in messages for call in message.tool_calls]
    if not new_ids:
        return
    earlier = history.conversation(session).filter(role=Role.ASSISTANT).values_list("tool_calls", flat=True)
    used = {call["id"] for calls in earlier for call in calls}
    for call_id in new_ids:
        if call_id in used:
            raise ValidationError(f"The conversation already has a tool call with the id {call_id}.")
        used.add(call_id)
