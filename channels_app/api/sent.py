"""What the sender of a message gets back: at once, after a wait, or frame by frame."""

from django.conf import settings
from django.http import HttpResponseBase
from rest_framework.response import Response

from sessions_app.api.common.base import KeyedView
from sessions_app.api.common.frames import ApprovalFrames, Frame, FrameEvents, as_events
from sessions_app.api.common.problems import not_found
from sessions_app.api.common.results import leave_out_error_bodies, turn_result
from sessions_app.api.common.waiting import (
    Ending,
    Meanwhile,
    Wait,
    cut_short,
    stream_at_once,
    stream_until_over,
)
from sessions_app.conversations.serializers import SESSION_RELATIONS, SessionSerializer, TurnSerializer
from sessions_app.models import InboundMessage, Turn
from sessions_app.scoping import tenant_scope


class Sent:
    """A stored message, and the turn that its sender follows."""

    def __init__(self, inbound: InboundMessage, turn: Turn | None, *, may_read: bool) -> None:
        self.inbound, self.turn, self._may_read = inbound, turn, may_read
        self.acknowledgement = dict(message_result(inbound, may_read).data)
        self._approvals = ApprovalFrames()

    def look(self) -> list[Frame]:
        """What is new in the database. Once the turn has ended, the last is the reply."""
        assert self.turn
        with tenant_scope(self.inbound.tenant_id):
            turns = Turn.objects.only("status", "has_open_approval", "notice", "session_id")
            if (turn := turns.filter(pk=self.turn.pk).first()) is None:
                raise not_found("turn")
            frames = self._approvals.since_last(turn)
            if not turn.is_finished:
                return frames
            body = result_of_turn(self.inbound, turn.pk, self._may_read, waited=False).data
        return [*frames, ("reply", body | {"reply": body["reply"] or self.inbound.reply or None})]

    def as_stream(self, view: KeyedView) -> HttpResponseBase:
        if (turn := self.turn) is None:
            return stream_at_once(FrameEvents(self.acknowledgement, ""), [("reply", self.acknowledgement)])

        def conclude(ending: Ending) -> list[Frame] | Meanwhile:
            if ending is not Ending.FINISHED:
                raise cut_short(ending, turn.pk)
            return self.look()

        def tell_approvals(unfinished: Turn) -> Meanwhile | None:
            frames = self._approvals.since_last(unfinished)
            return Meanwhile(as_events(frames)) if frames else None

        seconds = settings.THROUGHLINE_COMPLETION_WAIT_SECONDS
        wait = Wait(turn.tenant_id, turn.pk, seconds, conclude, tell_approvals)
        return stream_until_over(
            view, wait, turn.session_id, FrameEvents(self.acknowledgement, turn.session_id)
        )


def message_result(inbound: InboundMessage, may_read: bool) -> Response:
    """The message's current result, without waiting for its turn."""
    if inbound.state in (InboundMessage.State.COMMAND, InboundMessage.State.DELETED):
        return _result_at_once(inbound, may_read, 200)
    if inbound.turn_id is None:  # its chat is paused
        return _result_at_once(inbound, may_read, 202)
    return result_of_turn(inbound, inbound.turn_id, may_read, waited=False)


def result_of_turn(inbound: InboundMessage, turn_id: str, may_read: bool, *, waited: bool) -> Response:
    result = turn_result(turn_id, may_read=may_read)
    notice = "\n".join(filter(None, (inbound.notice, result.body["notice"]))) or None
    return Response(result.body | {"notice": notice}, status=200 if waited and result.is_finished else 202)


def _result_at_once(inbound: InboundMessage, may_read: bool, status: int) -> Response:
    session = inbound.chat.sessions.select_related(*SESSION_RELATIONS).filter(archived_at=None).first()
    if not may_read:
        leave_out_error_bodies(session, inbound.turn)
    return Response(
        {
            "session": SessionSerializer(session).data if session else None,
            "turn": TurnSerializer(inbound.turn).data if inbound.turn else None,
            "reply": inbound.reply or None,
            "attachments": [],
            "notice": None,
        },
        status=status,
    )
