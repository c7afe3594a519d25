"""A chat's sessions, from the first message to the archive."""

from dataclasses import dataclass
from datetime import datetime

from sessions_app.models import Agent, Chat, Contact, InboundMessage, Session, Turn
from sessions_app.outbox import Kind, outbox
from sessions_app.resets.expiry import expire_if_due, reset_due_at
from sessions_app.resets.notice import reset_notice
from sessions_app.resets.policies import policy_for
from sessions_app.resets.policy import Policy
from sessions_app.resets.rules import Clocks, should_notify
from sessions_app.text import one_line
from sessions_app.turns.queue import Stopped, queue_turn, stop_turns

TITLE_FROM_CHARS = 40


@dataclass
class ChatState:
    """A locked chat, with its reset policy already applied."""

    chat: Chat
    policy: Policy
    latest: Session | None
    now: datetime

    @property
    def open_session(self) -> Session | None:
        return self.latest if self.latest and self.latest.is_open else None


def settle(chat: Chat, now: datetime) -> ChatState:
    """Archive the locked chat's session if it is overdue, without waiting for the sweep."""
    latest = Session.objects.locked().filter(chat=chat).order_by("-number").first()
    policy = policy_for(chat)
    if latest:
        latest.chat, latest.agent = chat, chat.agent
        expire_if_due(latest, policy, now)
    return ChatState(chat, policy, latest, now)


def accept_message(state: ChatState, inbound: InboundMessage) -> Turn:
    """Store a person's ordinary message for the next turn, in a new session if none is open."""
    session = state.open_session
    if session:
        clocks = Clocks(session.started_at, state.now)
        session.update(last_real_prompt_at=state.now, reset_due_at=reset_due_at(state.policy, clocks))
    else:
        session = _start_session(state, inbound)
        inbound.notice = _notice(state, session)
    inbound.turn = turn = queue_turn(session, state.now)
    inbound.state = InboundMessage.State.WAITING
    inbound.save()
    if inbound.notice:
        outbox().draft(state.chat, inbound.notice, Kind.NOTICE).post(inbound, turn)
    return turn


def end_session(
    session: Session, now: datetime, reason: Session.EndReason, *, ended_by: Contact | None
) -> Stopped:
    """Archive a locked, open session on someone's word."""
    stopped = stop_turns(session, now)
    session.update(archived_at=now, end_reason=reason, ended_by=ended_by, reset_due_at=None)
    return stopped


def open_in_chat(state: ChatState, session: Session) -> None:
    """Save a new session as the chat's open one."""
    session.chat, session.agent = state.chat, state.chat.agent
    session.number = state.latest.number + 1 if state.latest else 1
    session.reset_due_at = reset_due_at(state.policy, session.clocks)
    session.save()
    state.latest = session


def title_from(first_text: str) -> str:
    return one_line(first_text, TITLE_FROM_CHARS)


def placeholder_owner(agent: Agent) -> Contact:
    name = f"{agent.created_by or 'Creator'} (for {agent.slug})"
    return Contact.objects.get_or_create(
        tenant_id=agent.tenant_id, placeholder_for=agent, defaults={"name": name}
    )[0]


def _start_session(state: ChatState, first: InboundMessage) -> Session:
    chat, previous = state.chat, state.latest
    session = Session(
        tenant_id=chat.tenant_id,
        owner=placeholder_owner(chat.agent) if chat.is_shared or not first.sender else first.sender,
        title=chat.next_title or title_from(first.text),
        started_at=state.now,
        last_real_prompt_at=state.now,
    )
    if previous:
        session.descend_from(previous, Session.Link.RESET)
        if previous.end_reason in (Session.EndReason.IDLE, Session.EndReason.DAILY):
            session.auto_reset_reason, session.reset_had_activity = previous.end_reason, previous.had_activity
            can_summarise = previous.had_activity and chat.agent.kind.summarises
            session.awaits_carry_over = state.policy.carry_over and can_summarise and not chat.starts_afresh
    open_in_chat(state, session)
    if chat.next_title or chat.starts_afresh:
        chat.update(next_title="", starts_afresh=False)
    return session


def _notice(state: ChatState, session: Session) -> str:
    if not should_notify(state.policy, state.chat.platform, had_activity=session.reset_had_activity):
        return ""
    state.chat.update(listed_sessions=[session.parent_id])  # what the notice's "/resume 1" stands for
    assert session.parent
    policy = Policy.from_dict(session.parent.ended_under)
    return reset_notice(session.auto_reset_reason, policy, carries_over=session.awaits_carry_over)
