"""Erasing a person: hidden in one short transaction, then deleted in batches that any worker can take up."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from itertools import dropwhile

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.core.database import again_after_deadlock
from sessions_app.core.errors import WrongState
from sessions_app.core.waking import wake
from sessions_app.erasure import hiding
from sessions_app.erasure.footprint import Footprint, Step, footprint_of
from sessions_app.erasure.marks import Kind, marked_footprint
from sessions_app.erasure.steps import steps_of
from sessions_app.models import Contact, Erasure, ErasureMark
from sessions_app.retention.removal import lock_tenant
from sessions_app.retention.sessions import DEDUPE_FOR

logger = logging.getLogger(__name__)

ERASE_TASK = "sessions_app.tasks.erase_person"
REQUEST_SECONDS = 3.0  # enough for most people; a worker does the rest
WORK_SECONDS = 5.0  # then other tasks get their turn
ABANDONED_AFTER = timedelta(seconds=15)
_KEYS_IN_MEMORY = 10_000
_REST_SECONDS = 0.01  # after a full batch, so that SQLite's other writers get in


class _Overtaken(Exception):
    """Another process has gone on with the erasure, or its tenant is deleted."""


def require_person(contact: Contact) -> None:
    if contact.placeholder_for_id:
        raise WrongState("contact_is_placeholder", "This contact stands for an agent, not for a person.")


def erasure_of(contact_id: str) -> Erasure | None:
    """One that is under way, or finished lately."""
    marks = ErasureMark.objects.filter(row_id=contact_id, kind=Kind.OWN_ROW).select_related("erasure")
    return next((mark.erasure for mark in marks), None) if contact_id.startswith("con_") else None


def erase_contact(contact: Contact) -> Erasure:
    """They are hidden when this returns, and deleted too if the result has `finished_at`."""
    require_person(contact)
    stop_at = time.monotonic() + REQUEST_SECONDS
    while (erasure := _begin(contact, footprint_of(contact))) is None:
        pass
    try:
        _work(erasure, stop_at)
    except DatabaseError as error:
        logger.warning("Erasure %s is left to a worker (%s).", erasure.pk, type(error).__name__)
    return erasure


def erase_more(erasure_id: str) -> None:
    if erasure := Erasure.objects.filter(pk=erasure_id, finished_at=None).first():
        _work(erasure, time.monotonic() + WORK_SECONDS)


def expired_erasures() -> QuerySet[Erasure]:
    return Erasure.objects.filter(finished_at__lt=timezone.now() - DEDUPE_FOR)


@again_after_deadlock
@transaction.atomic
def _begin(contact: Contact, found: Footprint) -> Erasure | None:
    """The search is too slow to hold locks for, so its result is checked here. None means search again."""
    tenant = lock_tenant(contact.tenant_id)
    if erasure := erasure_of(contact.pk):
        return erasure
    if tenant and tenant.move:  # the other install's copy, or a held message, would bring them back
        raise WrongState("tenant_moving", "The tenant is being moved. Erase them once the move has ended.")
    hiding.lock_chats(found)
    if hiding.is_outdated(found):
        return None
    due_at = timezone.now() + ABANDONED_AFTER
    erasure = Erasure(tenant_id=contact.tenant_id, contact_id=contact.pk, due_at=due_at).insert()
    hiding.hide(erasure, found)
    return erasure


def _work(erasure: Erasure, stop_at: float) -> None:
    with suppress(_Overtaken):
        while not erasure.finished_at:
            found, steps = marked_footprint(erasure), steps_of(erasure)
            left = list(dropwhile(lambda step: step.name != erasure.step, steps)) or steps
            if not all(_take(erasure, found, step, stop_at) for step in left):
                wake(ERASE_TASK, erasure.tenant_id, erasure.pk)
                return
            _finish(erasure, found)


def _take(erasure: Erasure, found: Footprint, step: Step, stop_at: float) -> bool:
    """Returns whether the step is done. Its rows are looked for outside any transaction."""
    while True:
        rows = step.rows(found).order_by("pk")
        if erasure.step == step.name:
            rows = rows.filter(pk__gt=erasure.done_through)
        keys = list(rows.values_list("pk", flat=True)[:_KEYS_IN_MEMORY])
        for start in range(0, len(keys), step.batch):
            batch = keys[start : start + step.batch]
            with transaction.atomic():
                _advance(erasure, step.name, str(batch[-1]))
                step.act(found, rows.model.objects.filter(pk__in=batch))
            if time.monotonic() >= stop_at:
                return False
            if connection.vendor == "sqlite" and len(batch) == step.batch:
                time.sleep(_REST_SECONDS)
        if len(keys) < _KEYS_IN_MEMORY:
            return True


def _advance(erasure: Erasure, step: str, done_through: str) -> None:
    lock_tenant(erasure.tenant_id)
    as_we_left_it = Erasure.objects.filter(
        pk=erasure.pk, step=erasure.step, done_through=erasure.done_through
    )
    due_at = timezone.now() + ABANDONED_AFTER
    if not as_we_left_it.filter(finished_at=None).update(
        step=step, done_through=done_through, due_at=due_at, woken_at=None
    ):
        raise _Overtaken
    erasure.step, erasure.done_through = step, done_through


@transaction.atomic
def _finish(erasure: Erasure, found: Footprint) -> None:
    """Or begin again, with whatever was committed for them just as they were being hidden."""
    _advance(erasure, "", "")
    contacts = Contact.objects.select_for_update().filter(pk__in=found.person.contact_ids)
    for contact in contacts:
        said = (rows.filter(sender=contact) for rows in (found.inbound, found.messages))
        if contact.sessions.exists() or any(rows.exists() for rows in said):
            late = footprint_of(contact)
            late.person.contact_ids = found.person.contact_ids
            hiding.lock_chats(late)
            hiding.hide(erasure, late)
            return
    Contact.objects.filter(pk__in=found.person.contact_ids).delete()
    erasure.set_due(None, finished_at=timezone.now(), person={})
