"""Storing how a turn ended. Every function here needs the session's lock."""

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from sessions_app import history
from sessions_app.backends.base import Completion, Usage
from sessions_app.models import InboundMessage, Message, Session, Turn
from sessions_app.outbox import Kind, outbox
from sessions_app.text import storable
from sessions_app.turns.queue import end_turn


def apology(language: str) -> str:
    with translation.override(language):
        return _("Sorry, I could not answer that. Please try again.")


def book_usage(session: Session, turn: Turn, usage: Usage) -> None:
    if usage.total_tokens:
        turn.update(**turn.counts_plus(usage))
        session.update(**session.counts_plus(usage))


def succeed(session: Session, turn: Turn, completion: Completion) -> None:
    answer = Message(
        turn=turn,
        role=Message.Role.ASSISTANT,
        content=storable(completion.text),
        reasoning=storable(completion.reasoning),
        replay=dict(completion.replay),
    )
    history.append(session, [answer])
    end_turn(session, turn, Turn.Status.COMPLETED, timezone.now())


def fail(session: Session, turn: Turn, in_reply_to: InboundMessage | None, code: str, cause: str) -> None:
    """The cause is for staff. The chat gets only an apology, and the history nothing."""
    end_turn(session, turn, Turn.Status.FAILED, timezone.now(), error_code=code, error=storable(cause))
    if session.chat:
        outbox().draft(session.chat, apology(session.tenant.language), Kind.APOLOGY).post(in_reply_to, turn)
