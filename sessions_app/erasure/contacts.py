"""Erasing a person, all or nothing."""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from sessions_app.conversations.chats import lock_chat
from sessions_app.conversations.turn_queue import stop_turns
from sessions_app.core.errors import WrongState
from sessions_app.erasure.footprint import PARTS, Footprint, footprint_of
from sessions_app.erasure.mentions import empty_mentions
from sessions_app.erasure.shared_sessions import leave_shared_sessions
from sessions_app.models import Chat, Contact, Session
from sessions_app.retention.descendants import lock_sessions
from sessions_app.retention.removal import batches, lock_tenant


@dataclass(frozen=True)
class Erased:
    id: str
    deleted_chats: int
    deleted_sessions: int
    shared_chats: int


def require_person(contact: Contact) -> None:
    if contact.placeholder_for_id:
        raise WrongState("contact_is_placeholder", "This contact stands for an agent, not for a person.")


@transaction.atomic
def erase_contact(contact: Contact) -> Erased:
    require_person(contact)
    lock_tenant(contact.tenant_id)
    contact.refresh_from_db()
    found, now = _locked_footprint(contact), timezone.now()
    empty_mentions(found)  # first, so that the events of the turns stopped below still go out
    for batch in batches(found.own_sessions):
        for session in Session.objects.filter(pk__in=batch, status=Session.Status.RUNNING):
            stop_turns(session, now)
    for part in PARTS:
        part.erase(found)
    leave_shared_sessions(found, now)
    for batch in batches(sorted(found.own_sessions, reverse=True)):
        Session.objects.filter(pk__in=batch).delete()
    Chat.objects.filter(pk__in=found.own_chats).delete()
    Contact.objects.filter(pk=contact.pk).delete()
    return Erased(contact.pk, len(found.own_chats), len(found.own_sessions), len(found.shared_chats))


def _locked_footprint(contact: Contact) -> Footprint:
    """Locks the contact's chats, sessions and row. Repeats, since more can appear until all are locked."""
    chats: set[str] = set()
    sessions: set[str] = set()
    is_contact_locked = False
    while True:
        found = footprint_of(contact)
        if more := found.chats - chats:
            chats |= {lock_chat(pk).pk for pk in sorted(more)}
        elif more := (found.own_sessions | found.shared_sessions) - sessions:
            lock_sessions(more)
            sessions |= more
        elif not is_contact_locked:
            # While this lock is held, no message from them can be committed in any other chat.
            is_contact_locked = bool(Contact.objects.select_for_update().get(pk=contact.pk))
        else:
            return found
