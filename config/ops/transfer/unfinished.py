"""A tenant while it is imported.

One transaction would keep SQLite's other writers out for minutes. So the rows are committed in small
batches, under a suspended tenant with a stand-in slug, and one last transaction makes it the real one.
Whatever a killed import wrote belongs to that tenant, and goes with it: at the next import, or by a sweep.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from config.ops.data.embedded import configured_file
from config.ops.data.in_use import is_served
from config.ops.transfer.progress import Say
from sessions_app.conversations.search.sql import compact_index
from sessions_app.erasure.tenants import BATCH, delete_files, referrers_first
from sessions_app.models import Tenant

WAITING_FOR_REST = (Tenant.Move.ARRIVED, Tenant.Move.LISTENING)
_KEEP_ALIVE_SECONDS = 1


class UnfinishedTenant:
    def __init__(self, tenant_id: str) -> None:
        self.pk, self._stamp = tenant_id, secrets.token_hex(16)
        self._sqlite_file = configured_file()
        self._written_at = self._may_write_at = 0.0

    @property
    def row(self) -> QuerySet[Tenant]:
        """Empty once another import has taken over, or a worker has begun to delete it."""
        return _unfinished(self.pk).filter(move_stamp=self._stamp)

    def make_way(self, move_id: str, say: Say) -> None:
        if _unfinished(self.pk).update(move_stamp=self._stamp, suspended_at=timezone.now()):
            say("Removing what an interrupted import left.")
            self.discard()
        if present := Tenant.objects.filter(pk=self.pk).first():
            raise CommandError(f"This tenant is here already, as {present.slug}. {_advice(present, move_id)}")
        folder = f"attachments/{self.pk}"
        with suppress(FileNotFoundError):
            if any(default_storage.listdir(folder)):  # a failed import, or a deletion, would take them along
                raise CommandError(
                    f"The media storage has this tenant's files already, in {folder}. Two installs cannot "
                    "share one, so give this install its own. If no install uses these files, remove them."
                )

    def begin(self, slug: str) -> None:
        Tenant.objects.create(
            pk=self.pk,
            slug=f"importing-{self._stamp}",
            name=f"Unfinished import of {slug}",
            suspended_at=timezone.now(),
            move=Tenant.Move.IMPORTING,
            move_stamp=self._stamp,
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction. Beside a server on SQLite, it leaves the write lock free for half of the time."""
        time.sleep(max(self._may_write_at - time.monotonic(), 0))
        with transaction.atomic():
            began_at = time.monotonic()
            if not self.row.update(suspended_at=timezone.now()):
                raise CommandError("Another import of this tenant has begun, or the tenant was deleted.")
            yield
        self._written_at = time.monotonic()
        if self._sqlite_file and is_served(self._sqlite_file):
            self._may_write_at = 2 * self._written_at - began_at

    def keep_alive(self) -> None:
        """Between files, whose writing takes no transaction."""
        if time.monotonic() - self._written_at > _KEEP_ALIVE_SECONDS:
            with self.writing():
                pass

    def discard(self) -> None:
        if not self.row.exists():
            return
        delete_files(self.pk)  # first, since the disk may be full
        for table in referrers_first():
            rows = table.objects.filter(tenant_id=self.pk)
            while batch := list(rows.values_list("pk", flat=True)[:BATCH]):
                with self.writing():
                    rows.filter(pk__in=batch).delete()
        with self.writing():
            self.row.delete()
        compact_index()


def _advice(present: Tenant, move_id: str) -> str:
    if present.deleting_since:
        return "That copy is being deleted. Try again when it is gone."
    if present.move in WAITING_FOR_REST and present.move_stamp == move_id:
        return "It is imported, and holds what arrives. Go on with the move, and import what --rest writes."
    if present.move == Tenant.Move.LEFT:
        return "That copy stayed when it moved away. Delete it, and try again when it is gone."
    return "To replace that copy, delete it first."


def _unfinished(tenant_id: str) -> QuerySet[Tenant]:
    return Tenant.objects.filter(pk=tenant_id, move=Tenant.Move.IMPORTING, deleting_since=None)
