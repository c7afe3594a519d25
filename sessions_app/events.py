"""A tenant's log of events.

PostgreSQL hands out ids before their transactions commit, so a reader who followed ids could pass one that
shows up later. Readers follow `number` instead, which only committed events get. Writers wait for nobody.
"""

import time
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from sessions_app.models import Event, Tenant
from sessions_app.signals import event_emitted

KEPT_FOR = timedelta(days=30)
_NUMBERING_BATCH = 500
_TRIES_FOR_THE_LOCK = 15


def emit(
    tenant_id: str,
    kind: Event.Type,
    data: dict[str, Any],
    session_id: str = "",
    *,
    may_have_webhooks: bool = True,
) -> Event:
    event = Event(tenant_id=tenant_id, type=kind, data=data, session_id=session_id).insert()
    event_emitted.send(Event, event=event, may_have_webhooks=may_have_webhooks)
    return event


def event_log(tenant_id: str) -> QuerySet[Event]:
    """The committed events, each with its number. During an erasure, the newest wait for a later look."""
    events, tries = Event.objects.filter(tenant_id=tenant_id), 0
    while tries < _TRIES_FOR_THE_LOCK and events.filter(number=None).exists():
        if not _number_a_batch(tenant_id):
            tries += 1
            time.sleep(0.01)
    return events.exclude(number=None)


@transaction.atomic
def _number_a_batch(tenant_id: str) -> bool:
    # Waiting for a long holder would tie up threads that all tenants share.
    if not Tenant.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=tenant_id).first():
        return False
    events = Event.objects.filter(tenant_id=tenant_id)
    last = events.aggregate(last=Max("number", default=0))["last"]
    batch = list(events.filter(number=None).order_by("pk").only("tenant_id")[:_NUMBERING_BATCH])
    for number, event in enumerate(batch, start=last + 1):
        event.number = number
    Event.objects.bulk_update(batch, ["number"])
    return True


def expired_events() -> QuerySet[Event]:
    """The last one that was read stays, since a quiet tenant's cursor still points at it."""
    later = Event.objects.filter(tenant_id=OuterRef("tenant_id"), number__gt=OuterRef("number"))
    old = Event.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    return old.filter(Exists(later)) | old.filter(number=None)
