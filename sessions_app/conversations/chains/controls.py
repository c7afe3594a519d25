"""Stopping, archiving and restoring a session from outside its chat."""

from django.db import transaction
from django.utils import timezone

from sessions_app.conversations.chains import in_chat
from sessions_app.conversations.chats import lock_chat, lock_session
from sessions_app.conversations.lifecycle import apply_reset_policy, end_session, start_afresh, stop_answering
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.turn_queue import Stopped
from sessions_app.core.errors import WrongState
from sessions_app.models import Chat, Session
from sessions_app.texts.speaking import speaking_for


@transaction.atomic
def interrupt(session: Session) -> None:
    session = lock_session(session.pk, session.chat_id)
    stopped = Stopped()
    if session.is_open:
        stopped = stop_answering(session.chat, session, timezone.now(), also_jobs=True)
    if stopped == Stopped():
        detail = f"cannot interrupt session with status {session.status} (must be running)"
        raise WrongState("session_not_running", detail)
    _tell_chat(session.chat, stopped)


@transaction.atomic
def archive(session: Session) -> None:
    session = lock_session(session.pk, session.chat_id)
    if session.is_open:
        _tell_chat(
            session.chat, end_session(session, timezone.now(), Session.EndReason.MANUAL, ended_by=None)
        )


@transaction.atomic
def reset_chat(chat: Chat) -> bool:
    """As /new does. Returns whether it had an open session."""
    state = apply_reset_policy(lock_chat(chat.pk), timezone.now())
    was_open = state.open_session is not None
    _tell_chat(state.chat, start_afresh(state, None))
    return was_open


@transaction.atomic
def restore(earlier: Session) -> Session:
    """As /resume does. Returns the child that is now its chat's open session."""
    if earlier.chat_id is None:
        raise WrongState("session_has_no_chat", "The session belongs to no chat.")
    state = apply_reset_policy(lock_chat(earlier.chat_id), timezone.now())
    earlier = Session.objects.get(pk=earlier.pk)
    if earlier.is_open:
        raise WrongState("session_open", "That is the chat's open session already.")
    stopped = in_chat.resume(state, earlier, None)
    assert state.open_session
    _tell_chat(state.chat, stopped)
    return state.open_session


def _tell_chat(chat: Chat | None, stopped: Stopped) -> None:
    """Tells the chat what was stopped, so that nobody keeps waiting for an answer."""
    if chat is None or stopped == Stopped():
        return
    with speaking_for(chat.tenant):
        notice = "\n".join(stopped.describe())
    outbox().draft(chat, notice, Kind.NOTICE).post(chat.inbound_messages.order_by("pk").last())
    outbox().let_replies_pass(chat)
