"""Storing what a turn did. Every function that writes needs the session's lock."""

from dataclasses import asdict

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.attachments.rows import files_sent_in
from sessions_app.backends.base import OVER_LIMIT, Completion, Failure
from sessions_app.backends.tokens import estimate_tokens
from sessions_app.conversations import history
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.takeover import ask_for_person
from sessions_app.conversations.turn_queue import end_turn
from sessions_app.core.text import joined, storable
from sessions_app.models import InboundMessage, Message, Session, Tenant, Turn
from sessions_app.models.chat import Asker
from sessions_app.rules.silence import MAY_STAY_SILENT, SILENT, is_silence
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.usage.budgets import Exhaustion, budget_notice, sender_knows


def add_model_step(session: Session, turn: Turn, completion: Completion) -> Message:
    calls = [
        {name: storable(value) for name, value in asdict(call).items()} for call in completion.tool_calls
    ]
    message = Message(
        turn=turn,
        role=Message.Role.ASSISTANT,
        content=storable(completion.text),
        reasoning=storable(completion.reasoning),
        replay=dict(completion.replay),
        tool_calls=calls,
    )
    history.append(session, [message])
    # A back end with its own loop reports the sum of its steps, which says nothing of the context's size.
    counted = 0 if session.agent.kind.self_contained else completion.usage.prompt_tokens
    session.update(
        context_tokens=counted and counted + estimate_tokens(completion.text),
        claude_session_id=completion.claude_session_id or session.claude_session_id,
    )
    return message


def answer_of(turn: Turn) -> str:
    """All that the agent said to the user. A job delivers only its last step, and an external agent
    chooses what is delivered."""
    texts = list(_steps(turn).values_list("content", flat=True))
    return joined(texts[-1:] if turn.kind == Turn.Kind.JOB or turn.runs_elsewhere else texts)


def tell(session: Session, turn: Turn, in_reply_to: InboundMessage | None, notice: str) -> None:
    turn.update(notice=f"{turn.notice}\n{notice}".lstrip())
    if session.chat and not (turn.is_unprompted and not _steps(turn).exists()):
        outbox().draft(session.chat, notice, Kind.NOTICE).post(in_reply_to, turn)


def was_told(turn: Turn, notice: str) -> bool:
    """Whole lines count, since a tenant's wording of one notice may be a part of another's."""
    return not notice or f"\n{notice}\n" in f"\n{turn.notice}\n"


def _steps(turn: Turn) -> QuerySet[Message]:
    return turn.messages.filter(role=Message.Role.ASSISTANT).order_by("number")


def post_held_notices(session: Session, turn: Turn, in_reply_to: InboundMessage | None) -> None:
    """`tell` holds them back in a turn that nobody asked for. Call it before the agent's first words."""
    if session.chat and turn.is_unprompted and turn.notice:
        outbox().draft(session.chat, turn.notice, Kind.NOTICE).post(in_reply_to, turn)


def is_silent(session: Session, turn: Turn, text: str) -> bool:
    """When it was addressed, only the exact marker counts, and only where the agent has been taught it."""
    if turn.is_unprompted:
        return is_silence(text)
    if session.chat is None or text.strip() != SILENT:
        return False
    return history.conversation(session).filter(label__contains=MAY_STAY_SILENT).exists()


def say_nothing(session: Session, turn: Turn, in_reply_to: InboundMessage | None) -> None:
    if not turn.is_unprompted:
        with speaking_for(session.tenant):
            tell(session, turn, in_reply_to, say("answer_silent"))


def call_person(session: Session, turn: Turn, in_reply_to: InboundMessage | None) -> None:
    """Just before the turn ends, since nothing may join a history between a turn's steps."""
    if turn.asks_for_person and session.chat:
        notice = ask_for_person(session.chat, session, Asker.AGENT, timezone.now())
        tell(session, turn, in_reply_to, notice)


def fail(
    session: Session,
    turn: Turn,
    in_reply_to: InboundMessage | None,
    code: str,
    cause: str,
    *,
    body: str = "",
    spent: Exhaustion | None = None,
) -> None:
    """`cause` and the server's `body` are stored for staff. The chat gets only an apology, and nothing is
    added to the history."""
    call_person(session, turn, in_reply_to)
    end_turn(
        session,
        turn,
        Turn.Status.FAILED,
        timezone.now(),
        error_code=code,
        error=storable(cause),
        body=storable(body),
    )
    if session.chat is None or (turn.is_unprompted and not _has_spoken(turn)):
        return
    if outbox().rations_sends(session.chat) and not turn.runs_elsewhere:  # its steps' texts were held back
        outbox().draft(session.chat, answer_of(turn), Kind.ANSWER, files_sent_in(turn)).post(
            in_reply_to, turn
        )
    if code in OVER_LIMIT and spent:
        if _record_budget_refusal(turn, spent):
            tell(session, turn, in_reply_to, budget_notice(spent, session.chat))
    elif not turn.asks_for_person:
        outbox().draft(session.chat, apology(turn, session.tenant), Kind.APOLOGY).post(in_reply_to, turn)


def _has_spoken(turn: Turn) -> bool:
    said = answer_of(turn)
    return bool(said) and not turn.runs_elsewhere and not is_silence(said)


def _record_budget_refusal(turn: Turn, spent: Exhaustion) -> bool:
    """Returns whether any of the senders has not been told yet."""
    turn.inbound_messages.update(refusal=spent.failure.value, refused_until=spent.returns_at)
    return not all(map(sender_knows, turn.inbound_messages.all()))


def apology(failed: Turn, tenant: Tenant) -> str:
    with speaking_for(tenant):
        if failed.kind == Turn.Kind.SUMMARY:
            return say("apology_summary")
        match failed.error_code:
            case Failure.CONTENT_REFUSED:
                return say("apology_content_filter")
            case Failure.CONTEXT_OVERFLOW:
                return say("apology_too_long")
            case Failure.MAX_TURNS:
                return say("apology_step_limit")
        return say("apology")
