"""Pausing a chat so that a person answers instead of the bot.

No turn runs while a chat is paused, so messages are appended to the history directly. Staff can read them at
once, and the model's next request still extends its previous one.

A pause covers the chat's threads. It reaches at once those that are being answered, and each of the others
with its next message, so that a group's old threads do not fill the inbox.
"""

import heapq
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from sessions_app.attachments.rows import attachment_ids_by_inbound
from sessions_app.conversations import history
from sessions_app.conversations.chats import lock_chat, parent_of, threads_of
from sessions_app.conversations.lifecycle import ChatState, apply_reset_policy, move_idle_clock, start_session
from sessions_app.conversations.notes import leave_note, leave_staff_note, take_notes
from sessions_app.conversations.outbox import outbox
from sessions_app.conversations.resets.expiry import reset_due_at
from sessions_app.conversations.turn_queue import stop_queued_turns, stop_turns, unfinished_turns
from sessions_app.core.clock import local_stamp
from sessions_app.core.database import again_after_deadlock
from sessions_app.core.signals import session_changed
from sessions_app.core.text import one_line, without_brackets
from sessions_app.events.log import emit
from sessions_app.models import Attachment, Chat, Event, InboundMessage, Message, Session
from sessions_app.models.chat import AUTHOR_CHARS, Asker
from sessions_app.rules.resets import reset_reason
from sessions_app.texts.speaking import say, speaking_for

_NOT_FOR_THE_BOT = "left for a human colleague to answer"
_AUTHOR = re.compile(r"your human colleague (.+) sent this here, ")
_REMIND_AFTER = timedelta(hours=1)  # of silence, after which a user may have forgotten why the bot is quiet

State = InboundMessage.State


def paused_chats() -> QuerySet[Chat]:
    """Those that have waited longest come first, and those that are answered last."""
    longest_wait = F("waiting_since").asc(nulls_last=True)
    return Chat.objects.filter(paused_at__isnull=False).order_by(longest_wait, "paused_at", "pk")


def waiting_chats() -> QuerySet[Chat]:
    return paused_chats().filter(waiting_since__isnull=False)


@again_after_deadlock
@transaction.atomic
def pause(chat: Chat, author: str = "") -> bool:
    """A person takes over. False if one has already."""
    state = apply_reset_policy(lock_chat(chat.pk), timezone.now())
    chat, session = state.chat, state.open_session
    chat.tenant.require_active()
    if chat.paused_at and not chat.asked_by:
        return False
    if not chat.paused_at:
        _stop_the_bot(chat, session, state.now)
    _staff_came(state, author)
    _cover_busy_threads(chat, state.now)
    return True


def ask_for_person(chat: Chat, session: Session | None, asker: Asker, now: datetime) -> str:
    """The chat is locked and not paused. An agent asks as its turn ends. Returns what to tell the chat."""
    _stop_the_bot(chat, session, now, spares_running_turn=asker == Asker.AGENT)
    chat.update(asked_by=asker, waiting_since=now)
    _emit(chat, session, Event.Type.PERSON_REQUESTED, asked_by=asker.value)
    _cover_busy_threads(chat, now)
    with speaking_for(chat.tenant):
        return say("person_asked_no_commands") if chat.own_platform else say("person_asked")


def follow_parent(thread: ChatState, parent: Chat) -> None:
    """Pause a thread because the chat around it is paused, unless staff have handed the thread back."""
    chat = thread.chat
    if not chat.paused_at and parent.paused_at not in (None, chat.parent_paused_at):
        _stop_the_bot(chat, thread.open_session, thread.now)
        chat.update(
            parent_paused_at=parent.paused_at, asked_by=parent.asked_by, taken_over_by=parent.taken_over_by
        )


def is_paused(chat: Chat) -> bool:
    """Also for a thread that the pause of the chat around it has yet to reach."""
    return bool(chat.paused_at) or _parents_pause(chat) not in (None, chat.parent_paused_at)


def _parents_pause(chat: Chat) -> datetime | None:
    return parent_of(chat).values_list("paused_at", flat=True).first() if chat.thread_id else None


def _cover_busy_threads(chat: Chat, now: datetime) -> None:
    busy = threads_of(chat).filter(sessions__archived_at=None, sessions__status=Session.Status.RUNNING)
    for thread in _locked(busy, now):
        follow_parent(thread, chat)


def _covered_threads(state: ChatState) -> list[ChatState]:
    reached = threads_of(state.chat).filter(parent_paused_at__isnull=False, paused_at__isnull=False)
    return [one for one in _locked(reached, state.now) if one.chat.paused_at and one.chat.parent_paused_at]


def _locked(chats: QuerySet[Chat], now: datetime) -> list[ChatState]:
    return [apply_reset_policy(lock_chat(pk), now) for pk in sorted(chats.values_list("pk", flat=True))]


def still_waiting_notice() -> str:
    return say("person_still_waiting")


def needs_reminder(state: ChatState) -> bool:
    """Whether someone who writes now should be told again that a person is awaited."""
    chat, session = state.chat, state.open_session
    if not (chat.asked_by and chat.paused_at):
        return False
    return (
        state.now - max(chat.paused_at, session.last_real_prompt_at if session else chat.paused_at)
        >= _REMIND_AFTER
    )


def _stop_the_bot(
    chat: Chat, session: Session | None, now: datetime, *, spares_running_turn: bool = False
) -> None:
    chat.update(paused_at=now, parent_paused_at=None)
    if session is None:
        return
    unfinished = InboundMessage.objects.filter(turn__in=unfinished_turns(session)).order_by("pk")
    if first := unfinished.exclude(state=State.COMMAND).first():
        chat.update(waiting_since=first.created_at)
    waiting = unfinished.filter(state=State.WAITING)
    unanswered = list(waiting)
    waiting.update(state=State.WHILE_PAUSED)
    (stop_queued_turns if spares_running_turn else stop_turns)(session, now)
    _add_to_history(chat, session, unanswered)
    session_changed.send(Session, session=session)


def _staff_came(state: ChatState, author: str) -> None:
    chat, was_awaited = state.chat, bool(state.chat.asked_by)
    _end_request(state, "taken_over")
    chat.update(taken_over_by=one_line(author, AUTHOR_CHARS) or chat.taken_over_by)
    if was_awaited:
        chat.update(parent_paused_at=None)  # so that /bot outside a thread cannot send staff away from it
        for thread in _covered_threads(state):
            thread.chat.update(asked_by="", taken_over_by=chat.taken_over_by)


def _end_request(state: ChatState, reason: str) -> None:
    if state.chat.asked_by:
        state.chat.update(asked_by="")
        if not state.chat.parent_paused_at:  # or the request is that of the chat around it
            _emit(state.chat, state.open_session, Event.Type.PERSON_REQUEST_ENDED, reason=reason)


def _emit(chat: Chat, session: Session | None, kind: Event.Type, **more: str) -> None:
    data = {"chat_id": chat.pk, "channel": chat.channel, **more}
    emit(chat.tenant_id, kind, data, session.pk if session else "")


@again_after_deadlock
@transaction.atomic
def unpause(chat: Chat) -> None:
    """Staff hand back. A user who was promised a person is told that none will come."""
    state = apply_reset_policy(lock_chat(chat.pk), timezone.now())
    chat = state.chat
    if chat.asked_by:
        with speaking_for(chat.tenant):
            notice = say("person_not_coming")
        last = chat.inbound_messages.exclude(state=State.REFUSED).order_by("pk").last()
        outbox().draft_unasked_notice(chat, notice).post(last)
    if chat.paused_at:
        let_the_bot_answer(state, "handed_back")


def cancel_request(state: ChatState) -> None:
    """What /bot does. From a thread it also ends the request of the chat around it that paused it."""
    around = _locked(parent_of(state.chat), state.now) if state.chat.parent_paused_at else []
    for one in (state, *around):
        if one.chat.asked_by:
            let_the_bot_answer(one, "cancelled")


def let_the_bot_answer(state: ChatState, reason: str) -> None:
    """`reason` is for the event, if a person was still awaited."""
    _end_request(state, reason)
    for thread in _covered_threads(state):
        _resume(thread, None)
    _resume(state, _parents_pause(state.chat))


def _resume(state: ChatState, exempt_from: datetime | None) -> None:
    state.chat.update(
        paused_at=None, asked_by="", waiting_since=None, taken_over_by="", parent_paused_at=exempt_from
    )
    if session := state.open_session:
        if reset_reason(state.policy, session.clocks, state.now) == "daily":
            session.update(started_at=state.now)  # or the overdue reset would drop the take-over's messages
        session.update(reset_due_at=reset_due_at(state.policy, session.clocks))
        session_changed.send(Session, session=session)


def add_paused_message(state: ChatState, inbound: InboundMessage) -> None:
    """Put a paused chat's ordinary message in its history."""
    if session := state.open_session:
        move_idle_clock(state, session)
    else:
        session = start_session(state, inbound.text, inbound.sender)
    _add_to_history(state.chat, session, [inbound])
    if not state.chat.waiting_since:
        state.chat.update(waiting_since=state.now)


def show_correction(state: ChatState) -> None:
    """Staff read a paused chat's history, so a correction cannot wait for the next turn."""
    if session := state.open_session:
        _add_to_history(state.chat, session, [])


def emit_paused_message(state: ChatState, inbound: InboundMessage) -> None:
    _emit(state.chat, state.open_session, Event.Type.MESSAGE_WHILE_PAUSED, message_id=inbound.public_id)


def unanswered_senders(state: ChatState) -> set[str | None]:
    """Who has written in a paused chat since the bot or staff last did."""
    if not (state.chat.paused_at and state.open_session):
        return set()
    messages = state.open_session.messages.order_by("number")
    answers = messages.filter(sender=None).exclude(role=Message.Role.NOTE, addressee_ids=None)
    answered = answers.values_list("number", flat=True).last()  # other notes, such as a job's, answer nobody
    return set(messages.filter(number__gt=answered or 0).values_list("sender_id", flat=True))


def record_staff_message(
    state: ChatState,
    text: str,
    author: str,
    addressee: InboundMessage | None,
    addressee_ids: str,
    files: Sequence[Attachment] = (),
) -> None:
    """Record for the model what staff wrote in the chat. Unless the chat is paused, it enters the history
    with the next turn."""
    name = without_brackets(one_line(author, AUTHOR_CHARS))
    who = f"your human colleague {name}" if name else "a human colleague of yours"
    label = f"{who} sent this here, {local_stamp(state.now, state.chat.zone_name)}"
    leave_staff_note(state.chat, label, text, addressee_ids, files)
    if state.chat.paused_at:
        session = state.open_session or start_session(state, text, addressee.sender if addressee else None)
        _add_to_history(state.chat, session, [])
        _staff_came(state, author)
        state.chat.update(waiting_since=None)


def staff_author(label: str) -> str:
    """From the label that `record_staff_message` wrote. Empty if it names nobody."""
    found = _AUTHOR.match(label)
    return found[1] if found else ""


def record_staff_delivery(chat: Chat, written_at: datetime, *, has_arrived: bool) -> None:
    """The model was told that the message was sent, and its history only grows, so a note corrects that."""
    label = f"about your human colleague's message of {local_stamp(written_at, chat.zone_name)}"
    text = "It has now reached this chat." if has_arrived else "It did not reach this chat, or not all of it."
    leave_note(chat, label, text)
    if not chat.paused_at or written_at < chat.paused_at:
        return
    if not has_arrived:
        chat.update(waiting_since=min(written_at, chat.waiting_since or written_at))
    elif chat.waiting_since == written_at:
        later = chat.inbound_messages.filter(state=State.WHILE_PAUSED, created_at__gt=written_at)
        chat.update(waiting_since=later.order_by("pk").values_list("created_at", flat=True).first())


def _add_to_history(chat: Chat, session: Session, inbound: Sequence[InboundMessage]) -> None:
    InboundMessage.objects.filter(pk__in=[one.pk for one in inbound]).update(session=session)
    attachment_ids = attachment_ids_by_inbound(inbound)
    said = [
        Message(
            role=Message.Role.USER,
            sender_id=one.sender_id,
            label="; ".join(filter(None, (one.label, _NOT_FOR_THE_BOT))),
            content=one.text,
            attachment_ids=attachment_ids[one.pk],
            created_at=one.created_at,
        )
        for one in inbound
        if one.text.strip() or one.label or attachment_ids[one.pk]
    ]
    history.append(session, list(heapq.merge(take_notes(chat), said, key=attrgetter("created_at"))))
