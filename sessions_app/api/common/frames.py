"""What a caller is told while its turn runs. The WebSocket and server-sent events carry the same frames."""

import json
from dataclasses import asdict
from typing import Any

from rest_framework.utils.encoders import JSONEncoder

from sessions_app.api.common.problems import as_problem
from sessions_app.conversations.approvals import pending_for
from sessions_app.conversations.serializers import ApprovalSerializer
from sessions_app.core.errors import Problem
from sessions_app.events.live.deltas import Delta, News
from sessions_app.models import Turn

Frame = tuple[str, dict[str, Any]]  # its type and its fields


def frame_of(news: News, session_id: str) -> Frame:
    return "delta" if isinstance(news, Delta) else "tool", {"session_id": session_id, **asdict(news)}


def error_frame(problem: Problem) -> Frame:
    response = problem.response()
    wait = {"retry_after": int(response["Retry-After"])} if "Retry-After" in response else {}
    return "error", {"error": json.loads(response.content) | wait}


class ApprovalFrames:
    """Tells one caller of each approval that its turn waits for, and then of the decision. They are read from
    the database, so a caller who comes back is asked again."""

    def __init__(self) -> None:
        self._asked_id: str | None = None

    def since_last(self, turn: Turn) -> list[Frame]:
        pending = pending_for(turn)
        if (pending_id := pending.pk if pending else None) == self._asked_id:
            return []
        decided = turn.approvals.filter(pk=self._asked_id).first() if self._asked_id else None
        self._asked_id = pending_id
        return [
            ("approval", {"approval": ApprovalSerializer(approval).data, "notice": notice})
            for approval, notice in ((decided, None), (pending, turn.notice))
            if approval
        ]


class FrameEvents:
    """Frames as server-sent events."""

    def __init__(self, acknowledgement: dict[str, Any], session_id: str) -> None:
        self._acknowledgement, self._session_id = acknowledgement, session_id

    def opening(self) -> bytes:
        return as_events([("ack", self._acknowledgement)])

    def more(self, news: News) -> bytes:
        return as_events([frame_of(news, self._session_id)])

    def closing(self, outcome: list[Frame]) -> bytes:
        return as_events(outcome)

    def failure(self, error: Exception) -> bytes:
        return as_events([error_frame(as_problem(error))])


def as_events(frames: list[Frame]) -> bytes:
    # ASCII, since some readers take U+2028 for the end of a line.
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, cls=JSONEncoder)}\n\n"
        for kind, fields in frames
    ).encode()
