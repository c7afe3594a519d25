"""Stopping, archiving and restoring a session from outside its chat."""

from django.db import transaction
from django.utils import timezone, translation

from sessions_app.conversations.chains import in_chat
from sessions_app.conversations.chats import lock_chat, lock_session
from sessions_app.conversations.lifecycle import apply_reset_policy, end_session
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.turn_queue import Stopped, stop_turns
from sessions_app.core.errors import WrongState
from sessions_app.models import Chat, Session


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


@transaction.atomic
def reset_chat(chat: Chat) -> None:
    """As /new does."""
    state = apply_reset_policy(lock_chat(chat.pk), timezone.now())
    if session := state.open_session:
        _tell_chat(session, end_session(session, state.now, Session.EndReason.MANUAL, ended_by=None))
    else:
        state.chat.update(starts_afresh=True)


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
    _tell_chat(state.open_session, stopped)
    return state.open_session


def _tell_chat(session: Session, stopped: Stopped) -> None:
    """Tells the chat what was stopped, so that nobody keeps waiting for an answer."""
    with translation.override(session.tenant.language):
        lines = stopped.describe()
    if session.chat and lines:
        last_heard = session.chat.inbound_messages.order_by("pk").last()
        outbox().draft(session.chat, "\n".join(lines), Kind.NOTICE).post(last_heard)
