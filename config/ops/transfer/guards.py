"""What a file's rows may not do to the rest of the install. Its author may have written anything."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

from django.core.management import CommandError
from django.db import connection

from channels_app.models import Channel, Connection
from config.ops.transfer.catalogue import Batch, Table, carried_tables
from sessions_app.models import ApiKey, Attachment, Erasure, ErasureMark, OperatorKey
from sessions_app.scoping import all_tenants


def owners_of(table: Table, ids: Collection[Any]) -> list[str]:
    """A tenant's id for each of these rows that exists."""
    if not ids:
        return []
    meta: Any = table._meta
    places = ", ".join(["%s"] * len(ids))
    with connection.cursor() as cursor:
        cursor.execute(
            f'SELECT tenant_id FROM "{meta.db_table}" WHERE "{meta.pk.column}" IN ({places})', [*ids]
        )
        return [owner for (owner,) in cursor.fetchall()]


def require_own_file(name: str, tenant_id: str) -> str:
    """Returns the id of the attachment in whose folder it is."""
    if not (found := re.fullmatch(rf"attachments/{tenant_id}/([\w-]+)/[\w-]+", name, re.ASCII)):
        raise CommandError(f"The file name {name[:200]!r} is outside the tenant's folder.")
    return found[1]


def require_own_bots(tenant_id: str) -> None:
    for channel in Channel.objects.filter(tenant_id=tenant_id):
        channel.update(bot_digest=channel.identify_bot())
        with all_tenants():
            same = Channel.objects.filter(bot_digest=channel.bot_digest, enabled=True)
            rival = same.exclude(tenant_id=tenant_id).select_related("tenant").first()
        if rival and channel.bot_digest and channel.enabled:
            raise CommandError(
                f"The bot of the channel {channel} is in use here, by the channel {rival} of the tenant "
                f"{rival.tenant.slug}. Disable one of the two."
            )


def _attachments(batch: Batch, tenant_id: str) -> None:
    copies = [(json.loads(one) or {}).get("stored_name") for one in set(batch["model_copy"])]
    for name in filter(None, [*batch["stored_name"], *copies]):
        require_own_file(name, tenant_id)


def _api_keys(batch: Batch, tenant_id: str) -> None:
    names = dict(zip(batch["digest"], batch["name"], strict=True))
    with all_tenants():
        for keys in (ApiKey.objects, OperatorKey.objects):
            if taken := keys.filter(digest__in=names).first():
                raise CommandError(
                    f"The API key {names[taken.digest]!r} has the same value as a key in this install."
                )


def _marks(batch: Batch, tenant_id: str) -> None:
    """A mark hides the row with its id, whoever's that is."""
    for table in carried_tables()[1:]:
        if prefix := getattr(getattr(table._meta.pk, "default", None), "prefix", ""):
            marked = {one for one in batch["row_id"] if one.startswith(f"{prefix}_")}
            if set(owners_of(table, marked)) - {tenant_id}:
                raise CommandError("An erasure in the file names another tenant's row.")


def _erasures(batch: Batch, tenant_id: str) -> None:
    """A step that had got to an integer id starts again, which is safe."""
    batch["done_through"] = ["0" if one.isdecimal() else one for one in batch["done_through"]]


def _connections(batch: Batch, tenant_id: str) -> None:
    """No process of this install holds them."""
    for column, free in (("lease", ""), ("lease_ends_at", None), ("connected_at", None)):
        batch[column] = [free] * len(batch[column])


# Each sees a batch before it is written, and may refuse or change it.
BEFORE_WRITING: dict[Table, Callable[[Batch, str], None]] = {
    Attachment: _attachments,
    ApiKey: _api_keys,
    ErasureMark: _marks,
    Erasure: _erasures,
    Connection: _connections,
}
