"""Nudges for an external agent. A nudge counts as made when its event is emitted, and is uncounted if it
fails.

Callers hold the session's lock and save the state.
"""

from datetime import datetime, timedelta

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.core.clock import iso_utc
from sessions_app.events.log import emit
from sessions_app.models import Event, KeepWarm, Session, Turn
from sessions_app.usage.books import booking_turn

NUDGE_WINDOW = timedelta(minutes=10)


def hand_over_nudge(session: Session, state: KeepWarm, now: datetime) -> datetime:
    """Emits the nudge's event. Returns the deadline for acting on it."""
    assert state.expires_at
    act_before = state.expires_at - state.lifetime.last_chance
    data = {"text": NUDGE_TEXT, "act_before": iso_utc(act_before)}
    emit(session.tenant_id, Event.Type.KEEP_WARM_NUDGE, data, session.pk)
    state.awaited_nudge = booking_turn(session, Turn.Kind.KEEP_WARM, started_at=now)
    state.nudges, state.last_nudge_at, state.error = state.nudges + 1, now, ""
    state.nudge_window_ends_at, state.nudge_submitted = now + NUDGE_WINDOW, False
    return act_before


def fail_awaited_nudge(state: KeepWarm, now: datetime, cause: str) -> None:
    """Marks the awaited nudge as failed. Its window stays open, so if it arrives late it still counts as a
    nudge."""
    if state.awaited_nudge is None:
        return
    state.awaited_nudge.update(status=Turn.Status.FAILED, error_code="nudge_failed", error=cause)
    made = Turn.objects.filter(session_id=state.pk, kind=Turn.Kind.KEEP_WARM, status=Turn.Status.COMPLETED)
    state.last_nudge_at = made.order_by("started_at").values_list("started_at", flat=True).last()
    state.nudges, state.awaited_nudge = state.nudges - 1, None
    state.error, state.retry_at = cause, now + state.lifetime.retry


def give_up_if_too_late(state: KeepWarm, now: datetime) -> None:
    if state.expires_at is None or now >= state.expires_at - state.lifetime.last_chance:
        fail_awaited_nudge(state, now, "The agent reported no refreshed cache in time.")
