"""Stopping and archiving a session from outside its chat."""

from django.db import transaction
from django.utils import timezone, translation

from sessions_app.chats import lock_session
from sessions_app.errors import WrongState
from sessions_app.lifecycle import end_session
from sessions_app.models import Session
from sessions_app.outbox import Kind, outbox
from sessions_app.turns.queue import Stopped, stop_turns


@transaction.atomic
def interrupt(session: Session) -> None:
    session = lock_session(session.pk, session.chat_id)
    if session.status != Session.Status.RUNNING:
        detail = f"cannot interrupt session with status {session.status} (must be running)"
        raise WrongState("session_not_running", detail)
    _tell_chat(session, stop_turns(session, timezone.now()))


@transaction.atomic
def archive(session: Session) -> None:
    session = lock_session(session.pk, session.chat_id)
    if session.is_open:
        _tell_chat(session, end_session(session, timezone.now(), Session.EndReason.MANUAL, ended_by=None))


def _tell_chat(session: Session, stopped: Stopped) -> None:
    """Someone who waits for an answer learns that none is coming."""
    with translation.override(session.tenant.language):
        lines = stopped.describe()
    if session.chat and lines:
        last_heard = session.chat.inbound_messages.order_by("pk").last()
        outbox().draft(session.chat, "\n".join(lines), Kind.NOTICE).post(last_heard)
