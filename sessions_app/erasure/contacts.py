"""Erasing a person, all or nothing."""

import json
import re
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from sessions_app.conversations.chats import lock_chat
from sessions_app.conversations.turn_queue import stop_turns
from sessions_app.core.errors import Problem, WrongState
from sessions_app.erasure.footprint import PARTS, Footprint, footprint_of, ids
from sessions_app.erasure.shared_sessions import leave_shared_sessions, turns_with_their_messages
from sessions_app.models import Chat, Contact, Event, IdempotentRequest, Session, Turn
from sessions_app.models.base import RemovedBy
from sessions_app.models.changes import readable_secret
from sessions_app.models.fields import Secret
from sessions_app.retention.removal import EVENTS_WITH_TEXT, batches, empty_events, lock_sessions, lock_tenant

_ID = re.compile(r"[a-z]{3}_[0-9a-f]{35}")
_PLACES = ("ses_", "cht_", "con_", "job_")
_SETTINGS = ("key_", "agt_", "chn_", "pol_")


def empty_mentions(found: Footprint) -> None:
    """Events and stored responses have no foreign key to a person, so they are matched by their ids."""
    theirs = {found.contact.pk, *found.own_chats, *found.own_sessions, *found.other_ids}
    nearby = found.shared_chats | found.shared_sessions
    _empty_events(found, theirs, nearby)
    _blank_responses(theirs | nearby)


def _empty_events(found: Footprint, theirs: set[str], nearby: set[str]) -> None:
    unfinished = Turn.objects.filter(session__in=found.shared_sessions, status__in=Turn.UNFINISHED)
    # An external agent has yet to answer someone else in these.
    awaited = ids(unfinished) - turns_with_their_messages(found)
    events = Event.objects.filter(removed_by="").values_list("pk", "type", "session_id", "data")
    matching = []
    for pk, kind, session_id, data in events.iterator():
        named = {session_id, *_ID.findall(json.dumps(data))}
        if named & theirs or (kind in EVENTS_WITH_TEXT and named & nearby and not named & awaited):
            matching.append(pk)
    for batch in batches(matching):
        empty_events(Event.objects.filter(pk__in=batch), RemovedBy.ERASURE)


def _blank_responses(concerned: set[str]) -> None:
    """The rows stay, or a repeated request would run again."""
    stored = IdempotentRequest.objects.exclude(encrypted_body="").exclude(status=None)  # those hold only ids
    matching = [
        row.pk for row in stored.iterator(100) if _may_mention(readable_secret(row, "body") or "", concerned)
    ]
    gone = Problem(410, "response_erased", "The request was carried out, and its response has been erased.")
    response = gone.response()
    for batch in batches(matching):
        stored.filter(pk__in=batch).update(
            status=response.status_code,
            content_type=response["Content-Type"],
            encrypted_body=Secret.sealed(response.content.decode()),
            busy_until=None,
        )


def _may_mention(body: str, concerned: set[str]) -> bool:
    """A response that names no one, such as the reply to /new, is assumed to be about the person."""
    named = set(_ID.findall(body))
    return bool(named & concerned) or not any(one.startswith(_PLACES + _SETTINGS) for one in named)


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
