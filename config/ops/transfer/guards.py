"""What a command or a file's rows may not do to the install. A file's author may have written anything."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from django.core.management import CommandError
from django.db import connection

from channels_app.models import Channel, Connection, HeldPayload
from config.ops.transfer.catalogue import Batch, Table, carried_tables
from sessions_app.core.encryption import LEFT_BEHIND, UnreadableSecret, decrypt
from sessions_app.models import Agent, ApiKey, Attachment, Erasure, ErasureMark, OperatorKey, OperatorModel
from sessions_app.scoping import all_tenants

_SAMPLED_SECRETS: dict[Table, str] = {
    Channel: "encrypted_credentials",
    Agent: "encrypted_api_key",
    HeldPayload: "encrypted_payload",
    OperatorModel: "encrypted_api_key",
}


def lacks_servers_key() -> bool:
    """Whether it reads none of the secrets in scope, as in a shell that is set up for the other install."""
    tokens = [
        token
        for table, column in _SAMPLED_SECRETS.items()
        for token in table._default_manager.exclude(**{f"{column}__in": ("", LEFT_BEHIND)})
        .order_by("-created_at")
        .values_list(column, flat=True)[:20]
    ]
    for token in tokens:
        with suppress(UnreadableSecret):
            decrypt(token)
            return False
    return bool(tokens)


def require_servers_key() -> None:
    if lacks_servers_key():
        raise CommandError(
            "The secret key cannot read this install's secrets, so nothing was done. "
            "Set SECRET_KEY and SECRET_KEY_FALLBACKS as the server has them."
        )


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
