"""Making a tenant from a file, all or nothing."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from tempfile import SpooledTemporaryFile
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import DatabaseError, connection
from django.utils import timezone

from channels_app.models import Channel
from config.ops.transfer.catalogue import Batch, carried_tables
from config.ops.transfer.guards import owners_of, require_own_bots, require_own_file, require_servers_key
from config.ops.transfer.loading import Loader, checked, loader_for
from config.ops.transfer.manifest import END_OF_ROWS, Manifest
from config.ops.transfer.missing import borrow_again, whatever_is_missing
from config.ops.transfer.progress import Progress, Say
from config.ops.transfer.sealed_file import Reader, Record
from config.ops.transfer.unfinished import UnfinishedTenant
from config.ops.transfer.upgrading import is_older, upgraded
from sessions_app.models import Attachment, Tenant
from sessions_app.models.health import Watched
from sessions_app.scoping import all_tenants, tenant_scope
from sessions_app.tenants.audit import audit

_FILE_BYTES_IN_MEMORY = 8 * 2**20
# Until the end, the tenant's row has these of the unfinished tenant. Retention would delete from half of it.
_WRITTEN_LAST = ("slug", "name", "retention_days", "suspended_at")
_NEVER_WRITTEN = ("id", "deleting_since", "move", "move_stamp")


@contextmanager
def well_formed(reader: Reader) -> Iterator[None]:
    """For a file that is sealed correctly, but that `export-tenant` did not write."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, StopIteration) as error:
        raise reader.damaged(f"it holds what no export does ({type(error).__name__})") from error


def read_manifest(reader: Reader) -> Manifest:
    with well_formed(reader):
        return Manifest.model_validate(next(reader.records()))


def after_manifest(reader: Reader) -> Iterator[Record]:
    next(records := reader.records())
    return records


def import_tenant(reader: Reader, manifest: Manifest, slug: str, say: Say, *, suspended: bool) -> list[str]:
    """Returns what the tenant lacks here."""
    must_upgrade = is_older(manifest)
    with all_tenants():
        require_servers_key()
    tenant = UnfinishedTenant(manifest.tenant_id)
    with tenant_scope(tenant.pk):
        tenant.make_way(manifest.move_id, say)
        _require_free(slug)
        tenant.begin(slug)
        try:
            with well_formed(reader), loader_for(tenant) as loader:
                records = after_manifest(reader)
                rows = takewhile(lambda record: record != END_OF_ROWS, records)
                with (
                    upgraded(manifest, rows, say, tenant.keep_alive)
                    if must_upgrade
                    else nullcontext(rows) as current
                ):
                    last = _load_rows(tenant, loader, current, Progress(say, manifest.rows, "rows"))
                _load_files(tenant, records, Progress(say, manifest.files, "files"))
                say("Linking the rows.")
                loader.write_postponed()
                return _complete(tenant, loader, manifest, last | {"slug": slug}, suspended=suspended)
        except sqlite3.Error as error:
            _give_up(tenant, say)
            raise CommandError(f"The import's temporary database refuses: {error}.") from None
        except BaseException:
            _give_up(tenant, say)
            raise


def _require_free(slug: str) -> None:
    try:
        Tenant._meta.get_field("slug").clean(slug, None)
    except ValidationError as error:
        raise CommandError(f"{slug[:80]!r} cannot be a slug. {error.messages[0]}") from None
    if Tenant.objects.filter(slug=slug).exists():
        raise CommandError(
            f"The slug {slug} is in use here. Delete that tenant, or choose another slug with --slug."
        )


def _give_up(tenant: UnfinishedTenant, say: Say) -> None:
    say("Nothing is imported. Removing what was written so far.")
    try:
        tenant.discard()
    except (DatabaseError, OSError, CommandError):
        say("That failed too. The next import removes it, and so does a running server.")


def _load_rows(
    tenant: UnfinishedTenant, loader: Loader, records: Iterable[Any], progress: Progress
) -> dict[str, Any]:
    """Returns the values of the tenant's own row that are written last."""
    tables, last = {one._meta.db_table: one for one in carried_tables()}, {}
    for record in records:
        if (table := tables.get(record["table"])) is None:
            raise CommandError(f"The file has rows of {record['table'][:80]!r}, which is no tenant's table.")
        batch = checked(table, record["columns"])
        if table is Tenant:
            last = _load_tenant(tenant, batch)
        else:
            loader.load(table, batch)
        if table is Channel:  # early, to spare the wait
            require_own_bots(tenant.pk)
        progress.add(len(next(iter(batch.values()))))
    return {name: last[name] for name in _WRITTEN_LAST}


def _load_tenant(tenant: UnfinishedTenant, batch: Batch) -> dict[str, Any]:
    now = {column: value for column, (value,) in batch.items() if column not in _NEVER_WRITTEN}
    last = {name: now.pop(name) for name in _WRITTEN_LAST}
    with tenant.writing():
        _update_tenant(tenant.pk, now)
    return last


def _update_tenant(tenant_id: str, values: dict[str, Any]) -> None:
    """Not through the model, since the values are already as the database takes them."""
    with connection.cursor() as cursor:
        columns = ", ".join(f'"{column}" = %s' for column in values)
        cursor.execute(
            f"UPDATE {Tenant._meta.db_table} SET {columns} WHERE id = %s", [*values.values(), tenant_id]
        )


def _load_files(tenant: UnfinishedTenant, records: Iterator[Any], progress: Progress) -> None:
    for record in records:
        name, size = record["file"], record["size"]
        if owners_of(Attachment, [require_own_file(name, tenant.pk)]) != [tenant.pk]:
            raise CommandError(f"The file {name} belongs to no attachment.")
        with SpooledTemporaryFile(_FILE_BYTES_IN_MEMORY) as content:
            while content.tell() < size:
                content.write(next(records))
            tenant.keep_alive()
            if (stored := default_storage.save(name, File(content))) != name:
                raise CommandError(f"The storage has a file {name} already, and named this one {stored}.")
        progress.add()


def _complete(
    tenant: UnfinishedTenant, loader: Loader, manifest: Manifest, last: dict[str, Any], *, suspended: bool
) -> list[str]:
    missing = [*borrow_again(tenant.row.get(), manifest.lent_models), *whatever_is_missing(manifest)]
    for table in (one for one in carried_tables() if issubclass(one, Watched)):
        for watched in table.objects.all():
            watched.subjects()  # which reviews and metrics ask of all tenants' rows together
    is_move = manifest.kind == "move"
    with tenant.writing():
        _require_free(last["slug"])
        require_own_bots(tenant.pk)
        loader.write_due_times()
        Channel.objects.update(due_at=timezone.now(), woken_at=None)  # to tell the platforms our address
        if suspended or is_move:
            del last["suspended_at"]
        move = {"move": Tenant.Move.ARRIVED.value if is_move else "", "move_stamp": manifest.move_id}
        _update_tenant(tenant.pk, last | move)
        row = Tenant.objects.get(pk=tenant.pk)
        try:
            row.full_clean()
        except ValidationError as error:
            raise CommandError(f"The tenant's settings are not valid here: {error.message_dict}") from None
        audit("command line", "import", row)
    return missing
