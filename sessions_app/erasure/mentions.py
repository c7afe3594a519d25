"""Erasing events and stored API responses. They have no foreign key to a person, so they are matched by the
ids that they contain."""

import json
import re

from sessions_app.core.errors import Problem
from sessions_app.erasure.footprint import Footprint, ids
from sessions_app.erasure.shared_sessions import turns_with_their_messages
from sessions_app.models import Event, IdempotentRequest, Turn
from sessions_app.models.base import RemovedBy
from sessions_app.models.changes import readable_secret
from sessions_app.models.fields import Secret
from sessions_app.retention.removal import EVENTS_WITH_TEXT, batches, empty_events

_ID = re.compile(r"[a-z]{3}_[0-9a-f]{35}")
_PLACES = ("ses_", "cht_", "con_", "job_")
_SETTINGS = ("key_", "agt_", "chn_", "pol_")


def empty_mentions(found: Footprint) -> None:
    theirs = {found.contact.pk, *found.own_chats, *found.own_sessions, *found.other_ids}
    nearby = found.shared_chats | found.shared_sessions
    _empty_events(found, theirs, nearby)
    _blank_responses(theirs | nearby)


def _empty_events(found: Footprint, theirs: set[str], nearby: set[str]) -> None:
    unfinished = Turn.objects.filter(session__in=found.shared_sessions, status__in=Turn.UNFINISHED)
    awaited = ids(unfinished) - turns_with_their_messages(
        found
    )  # an external agent has yet to answer someone else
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
