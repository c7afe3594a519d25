"""Keeping this process's leases alive, and noticing when one is taken away or its tenant is suspended."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.core.database import release_connection
from sessions_app.core.shares import on_behalf_of
from sessions_app.models import Tenant, Turn
from sessions_app.scoping import all_tenants

logger = logging.getLogger(__name__)

# Short enough for a dead worker's turn to resume within 45 s, even if two calls to another are lost.
LEASE = timedelta(seconds=25)
RENEW_EVERY = timedelta(seconds=5)
LOOK_EVERY_SECONDS = 1.0


@dataclass(eq=False)
class _Held:
    turn_id: str
    lease: str
    tenant: Tenant
    revoked: threading.Event = field(default_factory=threading.Event)


class LeaseKeeper:
    """One thread and one query a second, however many turns are running."""

    def __init__(self) -> None:
        self._held: set[_Held] = set()
        self._lock = threading.Lock()
        self._is_watching = False

    @contextmanager
    def holding(self, turn: Turn) -> Iterator[threading.Event]:
        """Renew the turn's lease inside the block. The event is set if it is lost."""
        held = _Held(turn.pk, turn.lease, turn.tenant)
        with self._lock:
            self._held.add(held)
            if not self._is_watching:
                threading.Thread(target=self._watch, name="leases", daemon=True).start()
                self._is_watching = True
        try:
            yield held.revoked
        finally:
            with self._lock:
                self._held.discard(held)

    def hand_back(self) -> int:
        """At shutdown: let the next worker take the turns at once, and not count them as lost."""
        with self._lock:
            held = list(self._held)
        with all_tenants():
            return _still_ours(held).update(lease="", due_at=timezone.now(), woken_at=None)

    def _watch(self) -> None:
        while True:
            time.sleep(LOOK_EVERY_SECONDS)
            with self._lock:
                held = list(self._held)
                if not held:
                    self._is_watching = False
                    return
            try:
                # With a share of its own, or on a busy pool it would wait until no sweep held a connection.
                with all_tenants(), on_behalf_of("leases"):
                    _renew(held)
            except Exception:
                logger.exception("Could not renew leases.")
            finally:
                release_connection()


def _still_ours(held: list[_Held]) -> QuerySet[Turn]:
    return Turn.objects.filter(pk__in=[one.turn_id for one in held], lease__in=[one.lease for one in held])


def _renew(held: list[_Held]) -> None:
    now = timezone.now()
    rows = _still_ours(held).values_list("lease", "due_at", "tenant__suspended_at")
    found = {lease: (end, suspended_at) for lease, end, suspended_at in rows}
    ageing = []
    for one in held:
        end, one.tenant.suspended_at = found.get(one.lease, (None, one.tenant.suspended_at))
        if end is None:
            one.revoked.set()
        elif end <= now + LEASE - RENEW_EVERY:
            ageing.append(one)
    if ageing:
        _still_ours(ageing).update(due_at=now + LEASE, woken_at=None)


keeper = LeaseKeeper()
