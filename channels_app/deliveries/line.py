"""A chat's line: its pending deliveries, sent in order.

Only the first, the head, has a due time. Callers hold the chat's lock unless a function says otherwise.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Max, QuerySet, Subquery
from django.dispatch import Signal
from django.utils import timezone

from channels_app.deliveries.news import announce
from channels_app.models import AlertChat, Channel, Delivery, GroupThread, OverheardMessage, StoredPreview
from channels_app.platforms.base import Outcome
from channels_app.platforms.registry import ADAPTERS, is_hosted
from sessions_app.conversations.chats import lock_chat, move_chats
from sessions_app.conversations.notes import record_outreach_delivery
from sessions_app.conversations.outbox import Kind
from sessions_app.conversations.takeover import record_staff_delivery
from sessions_app.core.clock import CLOCK_SLACK
from sessions_app.core.statements import Query
from sessions_app.core.validation import external_id_problem
from sessions_app.core.waking import wake
from sessions_app.events.log import emit
from sessions_app.models import Chat, Event, Session

# Sent, under the chat's lock, when no part of a message is pending any more, and again after a held message
# has been retried. Arguments: chat, source_id, state, error.
message_ended = Signal()
# Sent, under the chat's lock, when staff put a message back in line. Argument: source_id.
message_retried = Signal()

State = Delivery.State
DELIVER_TASK = "channels_app.tasks.deliver_chat"
_NEXT = Query(
    lambda chat_id: Delivery.objects.filter(chat=chat_id, state=State.PENDING).order_by("number")[:1]
)
HEAD = Query(lambda chat_id: Delivery.objects.locked().filter(chat=chat_id, due_at__isnull=False))
_HAS_PENDING_AND_HELD = Query(
    lambda chat_id: Chat.objects.filter(pk=chat_id).values_list(
        Exists(Delivery.objects.filter(chat=chat_id, state=State.PENDING)),
        Exists(Delivery.objects.filter(chat=chat_id, state=State.HELD)),
    )
)


def end_of_line(chat_id: Any) -> dict[str, Any]:
    """Annotations: the last delivery's number, and whether one is under way."""
    deliveries = Delivery.objects.filter(chat=chat_id)
    return {
        "last_number": Subquery(deliveries.order_by("-number").values("number")[:1]),
        "has_head": Exists(deliveries.filter(due_at__isnull=False)),
    }


def make_due(delivery: Delivery, at: datetime, **values: object) -> None:
    delivery.set_due(at, lease="", **values)
    wake(DELIVER_TASK, delivery.tenant_id, delivery.chat_id, at=at)


def finish(chat: Chat, delivery: Delivery, state: Delivery.State, **values: object) -> None:
    if delivery.addressee_ids == Delivery.ERASED:
        values |= {"plain_text": "", "formatted_text": "", "error": values.get("cause", "")}
        delivery.attempts.update(detail="")
    delivery.set_due(None, state=state, lease="", finished_at=timezone.now(), **values)
    _after_leaving_line(chat, delivery)


def hold(chat: Chat, delivery: Delivery, since: datetime, cause: str, error: str) -> None:
    """Take the delivery and the rest of its message out of the line until the user writes after `since`."""
    delivery.set_due(None, lease="", state=State.HELD, held_at=since, cause=cause, error=error)
    parts_of(delivery).filter(state=State.PENDING).update(
        state=State.HELD, held_at=since, cause=cause, error=error
    )
    _after_leaving_line(chat, delivery)


def release_held_for_credentials(channel: Channel) -> None:
    """Put back in line what was held for bad credentials. This takes the chats' locks itself."""
    held = Delivery.objects.filter(
        chat__channel=channel.slug, state=State.HELD, error__startswith=Outcome.BAD_CREDENTIALS
    )
    for chat_id in set(held.values_list("chat_id", flat=True)):
        with transaction.atomic():
            chat = lock_chat(chat_id)
            held.filter(chat=chat).update(state=State.PENDING)
            start_if_idle(chat)


def start_if_idle(chat: Chat) -> None:
    if HEAD.first(chat.pk) is None:
        _start_next(chat)


def _after_leaving_line(chat: Chat, left: Delivery) -> None:
    _start_next(chat)
    if is_hosted(chat.platform):
        announce(chat)
    if left.is_unsent:
        kind = Event.Type.DELIVERY_HELD if left.state == State.HELD else Event.Type.DELIVERY_FAILED
        data = {"delivery_id": left.pk, "chat_id": chat.pk, "channel": chat.channel, "error": left.cause}
        emit(chat.tenant_id, kind, data, left.turn.session_id if left.turn else "")
    if left.source_id:
        report_if_ended(chat, left)
    elif left.kind in (Kind.STAFF, Kind.OUTREACH):
        _correct_note(chat, left)


def _correct_note(chat: Chat, left: Delivery) -> None:
    """Once the whole message has ended. One that is held still counts as on its way."""
    parts = list(parts_of(left).order_by("number").only("state", "created_at"))
    states = {part.state for part in parts}
    if not states & {State.PENDING, State.HELD} and (State.FAILED in states or left.retried_at):
        record = record_staff_delivery if left.kind == Kind.STAFF else record_outreach_delivery
        record(chat, parts[0].created_at, has_arrived=State.FAILED not in states)


def _start_next(chat: Chat) -> None:
    has_pending, has_held = _HAS_PENDING_AND_HELD.get(chat.pk)
    following = _NEXT.first(chat.pk) if has_pending else _release_next_held(chat) if has_held else None
    if following:
        make_due(following, timezone.now())


def give_way_to_answer(chat: Chat, delivery: Delivery) -> bool:
    """Where a platform allows only a few sends per user message, hold an old delivery so that the answer to
    the user's new message goes first. Returns whether it was held."""
    was_refused = delivery.held_at or delivery.error.startswith(Outcome.THROTTLED_OR_CLOSED)
    if not (was_refused and ADAPTERS[chat.platform].capabilities.send_window):
        return False
    inbound_at = _last_inbound_at(chat)
    if inbound_at is None or inbound_at < delivery.created_at:
        return False
    replies = Delivery.objects.filter(chat=chat, state=State.PENDING, created_at__gte=inbound_at)
    if not (replies.exists() or _is_answering(chat)):
        return False
    hold(chat, delivery, inbound_at - timedelta(microseconds=1), delivery.cause, delivery.error)
    return True


def _release_next_held(chat: Chat) -> Delivery | None:
    """Put the oldest held message back in line, if the user has written since and has been answered."""
    held = Delivery.objects.filter(chat=chat, state=State.HELD)
    last_held_at = held.aggregate(at=Max("held_at"))["at"]
    inbound_at = last_held_at and _last_inbound_at(chat)
    if not inbound_at or inbound_at <= last_held_at or _is_answering(chat):
        return None
    first = held.earliest("number")
    parts_of(first).filter(state=State.HELD).update(state=State.PENDING)
    return first


def _last_inbound_at(chat: Chat) -> datetime | None:
    """None if it is ahead of the clock, where it would seem newer than every refusal to come."""
    at = chat.inbound_messages.order_by("-pk").values_list("created_at", flat=True).first()
    return at if at and at <= timezone.now() + CLOCK_SLACK else None


def _is_answering(chat: Chat) -> bool:
    return chat.sessions.filter(archived_at=None, status=Session.Status.RUNNING).exists()


def report_if_ended(chat: Chat, delivery: Delivery) -> None:
    errors = dict(parts_of(delivery).values_list("state", "cause"))
    if State.PENDING not in errors:
        state = next(one for one in (State.HELD, State.FAILED, State.SENT, State.WITHDRAWN) if one in errors)
        message_ended.send(
            Delivery, chat=chat, source_id=delivery.source_id, state=state, error=errors[state]
        )


def parts_of(delivery: Delivery) -> QuerySet[Delivery]:
    first = delivery.number - delivery.part + 1
    return Delivery.objects.filter(
        chat_id=delivery.chat_id, number__range=(first, first + delivery.part_count - 1)
    )


def move_to_back(delivery: Delivery) -> None:
    """Its whole message, whose parts keep consecutive numbers."""
    last = Delivery.objects.filter(chat=delivery.chat_id).aggregate(last=Max("number"))["last"]
    first = delivery.number - delivery.part + 1
    parts_of(delivery).update(number=F("number") + max(last + 1 - first, delivery.part_count))


@transaction.atomic
def follow_move(channel: Channel, old_id: str, new_id: str) -> None:
    if not new_id or external_id_problem(old_id) or external_id_problem(new_id):
        return
    chats = move_chats(channel.tenant_id, channel.slug, old_id, new_id)
    # Message ids start afresh in the new group, where an old one would quote the wrong message.
    Delivery.objects.filter(chat__in=chats, state=Delivery.State.PENDING).update(reply_to="")
    StoredPreview.objects.filter(chat__in=chats).delete()
    OverheardMessage.objects.filter(channel=channel, chat_id=old_id).update(chat_id=new_id, external_id="")
    GroupThread.objects.filter(channel=channel, chat_id=old_id).delete()
    AlertChat.objects.filter(channel=channel, chat_id=old_id).update(chat_id=new_id)
