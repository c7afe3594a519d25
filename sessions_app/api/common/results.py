"""What a request that started a turn gets back."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from sessions_app.attachments.links import in_place_of
from sessions_app.attachments.rows import files_sent_in
from sessions_app.conversations.approvals import is_behind_approval, waiting_notice
from sessions_app.conversations.serializers import (
    SESSION_RELATIONS,
    SentFileSerializer,
    SessionSerializer,
    TurnSerializer,
)
from sessions_app.core.text import joined
from sessions_app.models import Session, Turn
from sessions_app.models.base import IsBeingDeleted
from sessions_app.texts.speaking import speaking_for
from sessions_app.turns.finish import answer_of, apology


@dataclass(frozen=True)
class TurnResult:
    body: dict[str, Any]
    is_finished: bool


def turn_result(turn_id: str, *, may_read: bool = True) -> TurnResult:
    turns = Turn.objects.select_related(*(f"session__{name}" for name in SESSION_RELATIONS))
    turn = turns.get(~IsBeingDeleted("session_id"), pk=turn_id)
    if not may_read:
        leave_out_error_bodies(turn.session, turn)
    body = {
        "session": SessionSerializer(turn.session).data,
        "turn": TurnSerializer(turn).data,
        "reply": reply_of(turn),
        "attachments": SentFileSerializer(files_sent_in(turn), many=True).data,
        "notice": notice_of(turn) or None,
    }
    return TurnResult(body, turn.is_finished)


def notice_of(turn: Turn) -> str:
    if not is_behind_approval(turn):
        return turn.notice
    with speaking_for(turn.tenant):
        return waiting_notice()


def leave_out_error_bodies(session: Session | None, turn: Turn | None) -> None:
    """For a caller who may not read transcripts, since a server's error can quote the whole chat. It saves
    nothing."""
    if turn:
        turn.error, turn.quotes = turn.cause, ""
    if session:
        session.error = turn.cause if turn and turn.error_code == session.error_code else ""


def reply_with_links(turn: Turn) -> str:
    """For readers who are shown only text."""
    with speaking_for(turn.tenant) if turn.file_count else nullcontext():
        return joined([reply_of(turn) or "", *map(in_place_of, files_sent_in(turn))])


def reply_of(turn: Turn) -> str | None:
    if turn.status == Turn.Status.COMPLETED:
        return answer_of(turn) or None
    if turn.status == Turn.Status.FAILED and turn.session.chat:
        said = "" if turn.runs_elsewhere else answer_of(turn)
        return joined([said, apology(turn, turn.tenant)])
    return None
