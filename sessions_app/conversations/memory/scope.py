"""Whose words a chat may see. Recall, memory and /resume all ask here, and never ask a model."""

from datetime import datetime, timedelta

from django.db.models import Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from sessions_app.models import Chat, Contact, Memory, Session
from sessions_app.models.base import without_erased
from sessions_app.rules.address import API_SERVER


def has_memory(session: Session) -> bool:
    return session.chat_id is not None and session.agent.memory


def same_person(contact_id: str) -> QuerySet[Contact]:
    """This contact and all that are linked with it."""
    first = Subquery(Contact.objects.filter(pk=contact_id).values(first=Coalesce("merged_into", "id")))
    return Contact.objects.filter(Q(pk=first) | Q(merged_into=first))


def is_personal(chat: Chat) -> bool:
    """Whether it is one person's direct chat in a chat app. The API's callers keep chats apart by id."""
    return chat.writer_id is not None and chat.platform != API_SERVER


def chats_seen_from(chat: Chat) -> QuerySet[Chat]:
    if chat.platform == API_SERVER:
        return Chat.objects.filter(pk=chat.pk)
    of_agent = Chat.objects.filter(agent=chat.agent_id)
    if chat.writer_id:
        return of_agent.filter(writer__in=same_person(chat.writer_id)).exclude(platform=API_SERVER)
    # A thread sees the chat that it hangs in. That chat does not see its threads, which may have fewer
    # readers.
    return of_agent.filter(
        channel=chat.channel,
        chat_type=chat.chat_type,
        external_id=chat.external_id,
        member_id=chat.member_id,
        thread_id__in=("", chat.thread_id),
    )


def sessions_seen_from(chat: Chat) -> QuerySet[Session]:
    chats = [chat.pk] if chat.platform == API_SERVER else chats_seen_from(chat)
    return without_erased(Session.objects.filter(chat__in=chats))


def facts_seen_from(chat: Chat) -> QuerySet[Memory]:
    """Oldest first."""
    if chat.writer_id is None:
        facts = Memory.objects.filter(is_private=False, chat__in=chats_seen_from(chat))
    else:
        learned = Q(chat=chat.pk)
        if is_personal(chat):
            learned = Q(chat__agent=chat.agent_id) & ~Q(chat__platform=API_SERVER)
        given = Q(chat=None) & (Q(agent=None) | Q(agent=chat.agent_id))
        facts = Memory.objects.filter(
            learned | given, is_private=True, contact__in=same_person(chat.writer_id)
        )
    if cutoff := expired_before(chat):
        facts = facts.filter(updated_at__gte=cutoff)
    return without_erased(facts).order_by("created_at", "pk")


def expired_before(chat: Chat) -> datetime | None:
    """What is older is out of sight at once, although retention deletes it a little later."""
    days = chat.tenant.retention_days
    return None if days is None else timezone.now() - timedelta(days=days)


def is_unexpired(chat: Chat) -> Q:
    """For messages. Those of the chat's open session do not expire."""
    if cutoff := expired_before(chat):
        return Q(created_at__gte=cutoff) | Q(session__chat=chat, session__archived_at=None)
    return Q()
