"""A turn's part in an approval: asking for it, waiting without a worker, and acting on the decision."""

import json
import re
import unicodedata
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from sessions_app.backends.base import ToolSpec
from sessions_app.conversations import approvals, history
from sessions_app.conversations.corrections import takes_corrections, waiting_corrections
from sessions_app.conversations.outbox import outbox
from sessions_app.conversations.senders import sole_sender
from sessions_app.conversations.turn_queue import ANSWER_TASK, queued_turn
from sessions_app.core.text import one_line, with_lines
from sessions_app.core.waking import wake
from sessions_app.models import Approval, Turn
from sessions_app.tenants.agents import warn
from sessions_app.texts.speaking import say
from sessions_app.turns.finish import tell
from sessions_app.turns.run import TurnRun

Status, By = Approval.Status, Approval.By

_DESCRIPTION_CHARS = 200
_REFUSALS_FOR_THE_MODEL: dict[str, str] = {
    By.TIMEOUT: "Nobody approved this call in time, so it did not run.",
    By.NEW_MESSAGE: "This call did not run: the user wrote again before it was approved.",
    By.NOBODY_TO_ASK: "This call did not run: it needs an approval, and nobody can be asked here.",
}
_DENIED_FOR_THE_MODEL = "This call was denied, so it did not run. Do not try it again, or in another way."
_NEEDS_STAFF_NOW = "This call did not run: it now needs staff's approval. Make it again to ask them."
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp")
# Letters, marks and symbols that show nothing. Variation selectors can carry a whole text.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


class AwaitsApproval(Exception):
    """The turn has been put aside, and its worker is free."""


def seek_approval(
    run: TurnRun, spec: ToolSpec, arguments: dict[str, Any], *, needs_staff: bool, note: str
) -> str:
    """For the first call that has no result. Returns why it may not run, or nothing if it may, in which case
    it counts as started. Raises `AwaitsApproval`."""
    with run.commit():
        approval = open_approval_of(run.turn) or _ask(run, spec, arguments, needs_staff, note)
        turn, now = run.turn, timezone.now()
        if approval.status == Status.PENDING and approval.expires_at <= now:
            approvals.settle(approval, turn, Status.DENIED, By.TIMEOUT, now)
            notice = say("approval_timed_out", tool=_title(spec))
            tell(run.session, turn, run.in_reply_to, notice)
        lacks_staff = needs_staff and approval.decided_by in (By.USER, By.ADMIN)  # the lists have changed
        if until := _waits_until(run, approval, now):
            turn.set_due(until, lease="", slot=None, has_open_approval=True)
            wake(ANSWER_TASK, turn.tenant_id, turn.pk, at=until)
        elif approval.status == Status.APPROVED and not lacks_staff:
            approval.update(started_at=now)
            turn.update(has_open_approval=False)
    if until:
        raise AwaitsApproval
    if approval.decided_by == By.NOBODY_TO_ASK:
        warn(run.agent, [_warning(spec)])
    if approval.status == Status.APPROVED:
        return _NEEDS_STAFF_NOW if lacks_staff else ""
    return _REFUSALS_FOR_THE_MODEL.get(approval.decided_by, _DENIED_FOR_THE_MODEL)


def _waits_until(run: TurnRun, approval: Approval, now: datetime) -> datetime | None:
    if approval.status == Status.PENDING:
        return approval.expires_at
    # The model is to hear what the user wrote instead, and more of that burst or album may follow.
    queued = queued_turn(run.session) if approval.decided_by == By.NEW_MESSAGE else None
    return queued.not_before if queued and queued.not_before and queued.not_before > now else None


def open_approval_of(turn: Turn) -> Approval | None:
    """The one whose call has neither started nor been given a result."""
    if not turn.has_open_approval:
        return None
    return turn.approvals.select_related("step").order_by("step__number", "position").last()


def close_approval(run: TurnRun) -> None:
    """Inside the commit that stores its call's result. The tool may have gone while the turn waited."""
    if pending := approvals.pending_for(run.turn):
        approvals.settle(pending, run.turn, Status.DENIED, By.TURN_ENDED, timezone.now())
    if run.turn.has_open_approval:
        run.turn.update(has_open_approval=False)


def _ask(run: TurnRun, spec: ToolSpec, arguments: dict[str, Any], needs_staff: bool, note: str) -> Approval:
    session, turn, now = run.session, run.turn, timezone.now()
    found, asked = history.open_calls(turn), sole_sender(turn)
    assert found
    approval = Approval(
        tenant_id=turn.tenant_id,
        turn=turn,
        step=found[0],
        position=found[1],
        note=note,
        tool=spec.name,
        arguments=_as_json(arguments),
        asker_id=asked.sender_id if asked else None,
        needs_staff=needs_staff or turn.inbound_messages.filter(is_anonymous=True).exists(),
        expires_at=now + timedelta(seconds=run.agent.tools_timeout_seconds),
    ).insert()
    if session.chat is None or turn.is_unattended or not run.agent.kind.waits_for_approval:
        approvals.settle(approval, turn, Status.DENIED, By.NOBODY_TO_ASK, now)
        turn.update(warning=with_lines(turn.warning, [_warning(spec)]))
    elif _is_corrected(run):  # nobody should be asked about a call that they have just taken back
        approvals.settle(approval, turn, Status.DENIED, By.NEW_MESSAGE, now)
    else:
        approvals.announce(approval, turn)
        _tell_chat(run, approval, spec, arguments)
    return approval


def _is_corrected(run: TurnRun) -> bool:
    queued = queued_turn(run.session) if takes_corrections(run.session) else None
    return bool(queued and waiting_corrections(run.session, run.turn, queued))


def _tell_chat(run: TurnRun, approval: Approval, spec: ToolSpec, arguments: dict[str, Any]) -> None:
    session, turn, tool, code = run.session, run.turn, _title(spec), approval.code
    assert session.chat
    what = one_line(spec.description.strip().partition("\n")[0], _DESCRIPTION_CHARS)
    lines = [what, *argument_lines(arguments)]
    commands = [
        (say("approval_approve_button"), f"/approve {code}"),
        (say("approval_deny_button"), f"/deny {code}"),
    ]
    if approval.needs_staff:
        heading = say("approval_staff_question", tool=tool)
        how, commands = say("approval_staff_how", code=code), []
    else:
        heading = say("approval_question", tool=tool)
        how = say("approval_how", code=code) if approval.asker_id else say("approval_how_admins", code=code)
    text = "\n".join(filter(None, [heading, *lines]))
    turn.update(notice=f"{text}\n\n{how}\n{turn.notice}".rstrip())
    outbox().draft_question(session.chat, text, how, commands).post(run.in_reply_to, turn)


def argument_lines(arguments: dict[str, Any]) -> list[str]:
    return [f"{_as_json(name)[1:-1]}: {_as_json(value)}" for name, value in arguments.items()]


def _as_json(value: Any) -> str:
    """On one line, with invisible characters escaped, so that what is approved is what was seen."""
    written = json.dumps(value, ensure_ascii=False)
    return "".join(json.dumps(one)[1:-1] if _is_hidden(one) else one for one in written)


def _is_hidden(character: str) -> bool:
    return unicodedata.category(character) in _HIDDEN_CATEGORIES or bool(_BLANK.match(character))


def _title(spec: ToolSpec) -> str:
    return spec.title or spec.name


def _warning(spec: ToolSpec) -> str:
    return f"A call of {spec.name} was denied, since it needs an approval and nobody could be asked."
