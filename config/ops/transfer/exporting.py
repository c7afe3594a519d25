"""Writing one tenant into a file: the manifest, each table's rows, and then the attachments' files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db.models import QuerySet

from config.ops.transfer.catalogue import Batch, Table, carried_tables, is_secret, our_migrations
from config.ops.transfer.manifest import END_OF_ROWS, LENT, Manifest, StaffMember
from config.ops.transfer.progress import Progress, Say
from config.ops.transfer.reading import Source, snapshot
from config.ops.transfer.sealed_file import Writer, writing
from config.ops.transfer.values import opened
from config.version import running_version
from sessions_app.core.encryption import LEFT_BEHIND, UnreadableSecret
from sessions_app.models import Agent, Attachment, Membership, NamedModel, Tenant

_CHUNK_BYTES = 2**20


def manifest_of(tenant: Tenant, kind: Any, **facts: Any) -> Manifest:
    return Manifest(
        kind=kind,
        version=running_version(),
        migrations=our_migrations(),
        tenant_id=tenant.pk,
        slug=tenant.slug,
        move_id=tenant.move_stamp.partition(" ")[0],
        **facts,
    )


class Export:
    """Use it in the tenant's scope."""

    def __init__(self, tenant: Tenant, say: Say, *, allow_unreadable: bool) -> None:
        self._tenant, self._say, self._allow_unreadable = tenant, say, allow_unreadable
        self.unreadable_secrets = self.unreadable_files = 0

    def write(self, path: Path, passphrase: str) -> None:
        with writing(path, passphrase) as writer:
            with snapshot(self._tenant.pk) as source:
                manifest = self._manifest(source)
                writer.write(manifest.model_dump(mode="json"))
                progress, operators = Progress(self._say, manifest.rows, "rows"), _OperatorsPart()
                for table in carried_tables():
                    for batch in source.batches(table):
                        operators.take_out(table, batch)
                        progress.add(self._write_rows(writer, table, batch))
                writer.write(END_OF_ROWS)
                missing = self._write_files(writer, manifest.files)
            self._account_for(missing)

    def _write_rows(self, writer: Writer, table: Table, batch: Batch) -> int:
        for column in filter(is_secret, batch):
            batch[column] = [self.opened(table, token) for token in batch[column]]
        writer.write({"table": table._meta.db_table, "columns": batch})
        return len(next(iter(batch.values())))

    def _manifest(self, source: Source) -> Manifest:
        if not Tenant.objects.filter(pk=self._tenant.pk, deleting_since=None).exists():
            raise CommandError("The tenant is being deleted.")
        staff = Membership.objects.order_by("user__username").values_list(
            "user__username", "user__email", "role", "reads_transcripts"
        )
        return manifest_of(
            self._tenant,
            "move" if self._tenant.move else "copy",
            rows=sum(map(source.count, carried_tables())),
            files=sum(1 for _ in _stored_files(Attachment.objects.all())),
            lent_models=sorted(NamedModel.objects.exclude(lent_from=None).values_list("slug", flat=True)),
            staff=[
                StaffMember.model_validate(dict(zip(StaffMember.model_fields, one, strict=True)))
                for one in staff
            ],
        )

    def opened(self, table: Table, token: str) -> str | list[str]:
        try:
            return opened(token)
        except UnreadableSecret:
            if not self._allow_unreadable:
                raise CommandError(
                    f"The secret key cannot read a secret in {table._meta.db_table}. Set SECRET_KEY and "
                    "SECRET_KEY_FALLBACKS as the server has them. If it is lost, pass --allow-unreadable."
                ) from None
            self.unreadable_secrets += 1
            return LEFT_BEHIND

    def _write_files(self, writer: Writer, total: int) -> list[tuple[str, str]]:
        """Returns those that are not in the storage."""
        progress, missing = Progress(self._say, total, "files"), []
        for attachment_id, name in _stored_files(Attachment.objects.all()):
            try:
                file = default_storage.open(name)
            except FileNotFoundError:
                missing.append((attachment_id, name))
            except OSError as error:
                raise CommandError(f"Cannot read the file {name}: {error.strerror or error}.") from None
            else:
                with file:
                    writer.write({"file": name, "size": file.size})
                    while chunk := file.read(_CHUNK_BYTES):
                        writer.write(chunk)
            progress.add()
        return missing

    def _account_for(self, missing: list[tuple[str, str]]) -> None:
        """Retention and erasure may have deleted files since the snapshot, with their rows."""
        for attachment_id, name in missing:
            if (attachment_id, name) not in _stored_files(Attachment.objects.filter(pk=attachment_id)):
                continue
            if not self._allow_unreadable:
                raise CommandError(
                    f"The file {name} is not in the media folder. Run this with the server's "
                    "THROUGHLINE_HOME. If the file is lost, pass --allow-unreadable."
                )
            self.unreadable_files += 1


def _stored_files(attachments: QuerySet[Attachment]) -> Iterator[tuple[str, str]]:
    for pk, name, copy in attachments.values_list("pk", "stored_name", "model_copy").iterator(500):
        for one in sorted({name, (copy or {}).get("stored_name", "")} - {""}):
            yield pk, one


class _OperatorsPart:
    """What the tenant's rows hold of the operator's: locked agents' secrets, and lent models' addresses."""

    def __init__(self) -> None:
        agents, models = list(Agent.objects.all()), list(NamedModel.objects.all())
        locked = [agent for agent in agents if agent.locked]
        named = {slug for agent in locked for slugs in agent.named_models.values() for slug in slugs}
        self._locked_ids = {one.pk for one in (*locked, *(one for one in models if one.slug in named))}
        own: list[Agent | NamedModel] = [
            *(one for one in agents if not one.own_model_slug),
            *(one for one in models if not one.is_lent),
        ]
        self._identities = {one.model_identity: LENT + one.slug for one in models if one.is_lent}
        self._identities |= {one.model_identity: one.model_identity for one in own}

    def take_out(self, table: Table, batch: Batch) -> None:
        if table in (Agent, NamedModel):
            for column in filter(is_secret, batch):
                pairs = zip(batch["id"], batch[column], strict=True)
                batch[column] = [LEFT_BEHIND if one and pk in self._locked_ids else one for pk, one in pairs]
        elif table is Attachment:  # one that fits no model of today may be a former loan's
            batch["refused_by"] = [self._identities.get(one, "") for one in batch["refused_by"]]
