"""The rows of previews, by which any worker can take back what a stopped or dead one has shown."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.db import OperationalError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from channels_app.accounts.log import What, record
from channels_app.deliveries.line import end_of_line
from channels_app.deliveries.routes import channel_for, destination_of
from channels_app.models import Channel, Delivery, StoredPreview
from channels_app.platforms.base import Outcome, SendResult
from sessions_app.conversations.chats import lock_chat
from sessions_app.core.database import release_connection
from sessions_app.core.statements import Query
from sessions_app.core.waking import wake
from sessions_app.models import Turn
from sessions_app.texts.speaking import say, speaking_for

logger = logging.getLogger(__name__)

REMOVE_TASK = "channels_app.tasks.remove_preview"
LEASE = timedelta(seconds=40)  # longer than opening or removing one may take
LONGEST_WAIT = timedelta(minutes=30)
_MOST_ATTEMPTS = 20
_WORTH_REPEATING = (Outcome.RETRY, Outcome.UNKNOWN, Outcome.BAD_CREDENTIALS)
_STANDING = Query(
    lambda turn_id, lease, chat_id: Turn.objects.filter(
        pk=turn_id, lease=lease, tenant__suspended_at=None
    ).values_list(*end_of_line(chat_id).values())
)


@dataclass(frozen=True)
class Standing:
    last_number: int
    is_line_busy: bool


def standing_of(turn_id: str, lease: str, chat_id: str) -> Standing | None:
    """None if the turn was stopped or taken over."""
    found = _STANDING.first(turn_id, lease, chat_id)
    return Standing(found[0] or 0, bool(found[1])) if found else None


def keep_handle(preview: StoredPreview, handle: Mapping[str, str]) -> bool:
    """False if the database is down, or if this worker took so long that another began to remove it."""
    untouched = StoredPreview.objects.filter(pk=preview.pk, attempt_count=0)
    try:
        return bool(untouched.update(handle=dict(handle), due_at=timezone.now(), woken_at=None))
    except OperationalError:
        return False
    finally:
        release_connection()


def let_go(preview: StoredPreview, *, is_replaced: bool = False) -> bool:
    """Its turn is done with it. Returns whether a delivery of the same transaction is to replace it."""
    is_there = StoredPreview.objects.filter(pk=preview.pk).update(turn_lease="")
    if not is_replaced:
        wake(REMOVE_TASK, preview.tenant_id, preview.pk)
    return is_replaced and bool(is_there)


def abandoned() -> QuerySet[StoredPreview]:
    writing = Turn.objects.filter(pk=OuterRef("turn_id"), lease=OuterRef("turn_lease")).exclude(lease="")
    in_line = Q(state=Delivery.State.PENDING) | Q(due_at__isnull=False)
    replacing = Delivery.objects.filter(in_line, preview=OuterRef("pk"))
    return StoredPreview.objects.filter(~Exists(writing), ~Exists(replacing), tenant__suspended_at=None)


def remove(preview_id: str) -> None:
    if (preview := _take(preview_id)) is None:
        return
    channel = channel_for(preview.chat)
    result = _ask_platform(channel, preview)
    this = StoredPreview.objects.filter(pk=preview.pk)
    if result.outcome in _WORTH_REPEATING and preview.attempt_count < _MOST_ATTEMPTS:
        wait = min(timedelta(seconds=result.retry_after or 2 ** (preview.attempt_count - 1)), LONGEST_WAIT)
        this.update(due_at=timezone.now() + wait, woken_at=None)
        return
    this.delete()
    if result.outcome != Outcome.SENT:
        detail = f"An unfinished answer could not be removed: {result.detail}"
        record(channel, What.NO_PREVIEW, detail, chat_id=preview.chat.external_id)


@transaction.atomic
def _take(preview_id: str) -> StoredPreview | None:
    chat_id = StoredPreview.objects.filter(pk=preview_id).values_list("chat_id", flat=True).first()
    if chat_id is None:
        return None
    chat, now = lock_chat(chat_id), timezone.now()
    if preview := abandoned().filter(pk=preview_id, due_at__lte=now).select_related("turn").first():
        Delivery.objects.filter(preview=preview).update(preview=None)  # a held one may be sent yet
        preview.chat = chat
        preview.set_due(now + LEASE, attempt_count=preview.attempt_count + 1)
    return preview


def _ask_platform(channel: Channel, preview: StoredPreview) -> SendResult:
    if not channel.enabled or channel.unhealthy_since:
        return SendResult(Outcome.RETRY, "The channel is disabled, or its credentials are refused.")
    with speaking_for(preview.chat.tenant):
        was_stopped = preview.turn and preview.turn.status == Turn.Status.INTERRUPTED
        mark = say("live_stopped") if was_stopped else "…"
    destination = destination_of(channel, preview.chat, preview.thread_id, preview.reply_to)
    release_connection()
    try:
        return channel.adapter().remove_preview(destination, preview.on_platform, mark)
    except Exception as error:
        logger.exception("Removing %s broke.", preview.pk)
        return SendResult(Outcome.UNKNOWN, f"Internal error ({type(error).__name__}); see the log.")
