"""Deleting a conversation from an agent's server, once retention or an erasure has taken its session."""

import logging
from datetime import timedelta

from django.db.models import F, QuerySet
from django.utils import timezone

from sessions_app.backends.base import BackendError
from sessions_app.backends.registry import get_deletion
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.models import RemoteConversation

logger = logging.getLogger(__name__)

DELETE_TASK = "sessions_app.tasks.delete_remote_copy"
RETRY_WAITS = (*(timedelta(minutes=one) for one in (1, 10, 60, 360)), *[timedelta(days=1)] * 7)


def copies_to_delete() -> QuerySet[RemoteConversation]:
    """A suspended tenant calls nothing. It may be a copy, and its conversations in use elsewhere."""
    return RemoteConversation.objects.filter(session=None, tenant__suspended_at=None)


def delete_copy(row_id: str) -> None:
    now = timezone.now()
    due = copies_to_delete().filter(pk=row_id, due_at__lte=now)
    if (row := due.select_related("agent").first()) is None:
        return
    is_last_try = row.failed_deletions >= len(RETRY_WAITS)
    # It counts as failed beforehand, which keeps other workers away and covers this one's death.
    next_try = now + RETRY_WAITS[min(row.failed_deletions, len(RETRY_WAITS) - 1)]
    if not due.update(due_at=next_try, woken_at=None, failed_deletions=F("failed_deletions") + 1):
        return
    if not row.conversation_id and not row.failed_deletions:  # a turn under way may yet learn it
        return
    if why := _try_deleting(row):
        outcome = "It stays there." if is_last_try else "It will be tried again."
        logger.warning(
            "Conversation %r was not deleted by its server: %s %s", row.conversation_id, why, outcome
        )
    if is_last_try or not why:
        RemoteConversation.objects.filter(pk=row.pk).delete()


def _try_deleting(row: RemoteConversation) -> str:
    """Why it failed, if it did."""
    backend = row.address.partition(" ")[0]
    if not (row.conversation_id and (delete := get_deletion(backend))):
        return ""
    if row.address != RemoteConversation.address_of(row.agent):  # its key is for the new address
        return "The agent's address has changed."
    release_connection()
    try:
        delete(row.agent.model_settings(), row.conversation_id, row.user)
    except (BackendError, UnreadableSecret) as error:
        return str(error)
    return ""
