"""Stopping a message that is already in a chat's line. Callers hold the chat's lock."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils import timezone

from channels_app.deliveries import line
from channels_app.models import Delivery
from sessions_app.conversations.outbox import Kind
from sessions_app.models import Chat

State = Delivery.State
WAITING = (State.PENDING, State.HELD)
UNPROMPTED = (Kind.STAFF, Kind.OUTREACH, Kind.JOB_TEXT, Kind.JOB_ANSWER)
_WITHDRAWN = "It was stopped before this part was sent."
_OUTDATED = "The alert was out of date before it could be sent."


def stoppable(chat: Chat, *, also_jobs: bool) -> QuerySet[Delivery]:
    """What is left of a long answer, and the answers behind it. A short one is worth its one send.

    With `also_jobs`, the rest of a job's answer that has begun to arrive.
    """
    unsent = chat.deliveries.filter(state__in=WAITING)
    chosen = Q(pk__in=[])
    if first := unsent.filter(kind=Kind.ANSWER, part_count__gt=1).order_by("number").first():
        chosen |= Q(kind=Kind.ANSWER, number__gte=first.number)
    if also_jobs and (head := unsent.filter(kind=Kind.JOB_ANSWER, part__gt=1).exclude(due_at=None).first()):
        chosen |= Q(kind=Kind.JOB_ANSWER, source_id=head.source_id)
    return unsent.filter(chosen)


def withdraw(chat: Chat, *, also_jobs: bool) -> int:
    """Returns how many parts will not be sent."""
    parts = stoppable(chat, also_jobs=also_jobs)
    waiting = list(parts.filter(lease="").values_list("pk", flat=True))
    if waiting:
        _withdraw(chat, parts, _WITHDRAWN)
    return len(waiting)


def withdraw_from_sources(chat: Chat, source_ids: Iterable[str], cause: str) -> None:
    """Whatever these have waiting, held or in line. Each gets its `message_ended`."""
    parts = chat.deliveries.filter(state__in=WAITING, source_id__in=list(source_ids))
    messages = {
        part.source_id: part for part in parts.only("chat", "number", "part", "part_count", "source_id")
    }
    if head := _withdraw(chat, parts, cause):
        del messages[head.source_id]  # it reports when it leaves the line
    for part in messages.values():
        line.report_if_ended(chat, part)


def withdraw_alerts(chat: Chat) -> None:
    _withdraw(chat, chat.deliveries.filter(state__in=WAITING, kind=Kind.ALERT), _OUTDATED)


def _withdraw(chat: Chat, parts: QuerySet[Delivery], cause: str) -> Delivery | None:
    """Returns the line's head, if it was among them."""
    head = line.HEAD.first(chat.pk)
    head = head if head and parts.filter(pk=head.pk).exists() else None
    parts.update(state=State.WITHDRAWN, cause=cause, error=cause, finished_at=timezone.now())
    # A part that is being sent stays the head until its attempt ends. It is then sent, or not tried again.
    if head and not head.lease:
        line.finish(chat, head, State.WITHDRAWN)
    return head


def let_replies_pass(chat: Chat) -> None:
    """Move what jobs and staff have waiting to the back of the line."""
    waiting = chat.deliveries.filter(state=State.PENDING, kind__in=UNPROMPTED).order_by("number")
    parts = waiting.only("chat", "number", "part", "part_count")
    if not (messages := {part.number - part.part: part for part in parts}):
        return
    for part in messages.values():
        line.move_to_back(part)
    waiting.filter(lease="").update(due_at=None)
    line.start_if_idle(chat)
