"""Moving a tenant that is in use, so that one install at a time serves it and no message is lost.

    old install:  leaving ──────────────────────────▶ left
                     │ the whole tenant                 │ the rest: what it held meanwhile
    new install:     ╰▶ importing ▶ arrived ▶ listening ╰▶ catching up ▶ served

Use these functions in the tenant's scope.
"""

import secrets
import time
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from channels_app.inbound.holding import STALE_AFTER, catch_up
from channels_app.models import Channel, Connection, Delivery, HeldPayload
from channels_app.platforms.base import PlatformError
from channels_app.platforms.registry import polled_platforms
from config.ops.transfer.exporting import Export, manifest_of
from config.ops.transfer.guards import lacks_servers_key, require_servers_key
from config.ops.transfer.importing import after_manifest, well_formed
from config.ops.transfer.manifest import Manifest
from config.ops.transfer.progress import Say
from config.ops.transfer.sealed_file import Reader, writing
from config.ops.transfer.unfinished import WAITING_FOR_REST
from config.ops.transfer.values import sealed
from sessions_app.core.errors import Suspended
from sessions_app.models import InboundMessage, Tenant, Turn, Webhook
from sessions_app.retention.removal import lock_tenant
from sessions_app.tenants.audit import audit
from sessions_app.tenants.operating import set_suspended

Move = Tenant.Move

GRACE_SECONDS = STALE_AFTER.total_seconds() + 2  # for requests that read the tenant just before it changed
_LOOK_EVERY_SECONDS = 0.2
_CONNECT_SECONDS = 30
_ACTOR = "command line"


def leave(tenant: Tenant, say: Say) -> None:
    """Suspends the tenant, holds what arrives for it, and waits for the calls that are under way."""
    with transaction.atomic():
        _lock(tenant)
        if tenant.move != Move.LEAVING:  # or an earlier export failed, or its file was lost
            require_settled(tenant)
            if tenant.suspended_at:
                raise CommandError("The tenant is suspended, so nothing arrives for it. Leave out --move.")
            set_suspended(tenant, True)
            _set(tenant, move=Move.LEAVING, move_stamp=secrets.token_hex(16))
            audit(_ACTOR, "begin_move", tenant)
    say("The tenant is suspended, and what its platforms send is held.")
    time.sleep(GRACE_SECONDS)
    _wait_for(_calls_under_way, "calls under way", say)
    _set(tenant, move_stamp=f"{tenant.move_stamp.partition(' ')[0]} {_recently_accepted(tenant)}")


def require_settled(tenant: Tenant) -> None:
    if tenant.move:
        raise CommandError(
            f"The tenant is in a move ({tenant.move}). Finish it, or end it with `resume-tenant`."
        )


def listen(tenant: Tenant) -> None:
    """Has the server open the sockets of a tenant that has arrived, and waits until it has."""
    with transaction.atomic():
        _lock(tenant)
        if tenant.move not in WAITING_FOR_REST:
            raise CommandError("--listen is for a tenant that has arrived from `export-tenant --move`.")
        if tenant.move == Move.ARRIVED:
            Connection.objects.update(lease="", lease_ends_at=None, connected_at=None)  # the old install's
            _set(tenant, move=Move.LISTENING)
    connecting = Channel.objects.filter(mode=Channel.Mode.CONNECT, enabled=True)
    closed = connecting.exclude(platform__in=polled_platforms()).filter(connection__connected_at=None)
    give_up_at = time.monotonic() + _CONNECT_SECONDS
    while slugs := sorted(closed.values_list("slug", flat=True)):
        if time.monotonic() >= give_up_at:
            raise CommandError(
                f"Not connected yet: {', '.join(slugs)}. Check that `serve` or `connect` is running here, "
                "read those channels' logs, and run this again."
            )
        time.sleep(_LOOK_EVERY_SECONDS)


def write_rest(tenant: Tenant, export: Export, path: Path, passphrase: str, say: Say) -> list[str]:
    """Stops receiving for good, and writes what was held and how far the connectors got. Returns warnings."""
    with transaction.atomic():
        _lock(tenant)
        if tenant.move not in (Move.LEAVING, Move.LEFT) or " " not in tenant.move_stamp:
            raise CommandError("The tenant is not leaving. Export it with --move first.")
        _set(tenant, move=Move.LEFT)
    connected = Connection.objects.exclude(lease="")
    if _wait_for(lambda: connected.filter(lease_ends_at__gt=timezone.now()).count(), "connectors", say):
        time.sleep(GRACE_SECONDS)
    with writing(path, passphrase) as writer:
        writer.write(manifest_of(tenant, "rest").model_dump(mode="json"))
        for held in HeldPayload.objects.iterator(100):
            place = {"channel": held.channel_id, "at": held.created_at.isoformat()}
            payload = export.opened(HeldPayload, held.encrypted_payload)
            writer.write({"held": held.pk, **place, "payload": payload})
        for one in Connection.objects.exclude(encrypted_cursor=""):
            cursor = export.opened(Connection, one.encrypted_cursor)
            writer.write({"cursor": cursor, "channel": one.pk, "of": one.cursor_account})
    if (late := _recently_accepted(tenant) - int(tenant.move_stamp.partition(" ")[2])) > 0:
        return [f"Messages that were accepted here after the export, and so stay here: {late:,}."]
    return []


def take_rest(reader: Reader, manifest: Manifest, warn: Say) -> Tenant:
    """It reads plain records and no tables, so it needs no upgrading."""
    tenant = Tenant.objects.filter(pk=manifest.tenant_id, move_stamp=manifest.move_id).first()
    if tenant is None or tenant.move not in (*WAITING_FOR_REST, Move.CATCHING_UP):
        raise CommandError(
            f"This is the rest of a move of {manifest.slug}, and no tenant here waits for it. "
            "Either it is imported already, or the file that --move wrote must be imported first."
        )
    require_servers_key()
    without_channel = 0
    with well_formed(reader), transaction.atomic():
        _lock(tenant)
        if tenant.move in WAITING_FOR_REST:
            channel_ids = set(Channel.objects.values_list("pk", flat=True))
            records: Iterable[Any] = after_manifest(reader)
            for record in records:
                if record["channel"] in channel_ids:
                    _take(tenant, record)
                else:  # a refusal would keep back every other channel's messages, for good
                    without_channel += "held" in record
            _start_catching_up(tenant)
    if without_channel:
        warn(f"Left out, since the tenant has no such channel here: {without_channel:,} of what was held.")
    return tenant


def _take(tenant: Tenant, record: Any) -> None:
    place = {"tenant": tenant, "channel_id": record["channel"]}
    if "held" in record:
        at = datetime.fromisoformat(record["at"])
        HeldPayload(
            pk=record["held"], created_at=at, encrypted_payload=sealed(record["payload"]), **place
        ).insert()
    else:
        cursor = {"encrypted_cursor": sealed(record["cursor"]), "cursor_account": record["of"]}
        Connection.objects.update_or_create(cursor, **place)


def resume(tenant: Tenant, *, force: bool) -> None:
    """Serves the tenant in this install, whatever became of its move. `finish` must follow."""
    with transaction.atomic():
        _lock(tenant)
        if tenant.move == Move.IMPORTING:
            raise CommandError("This import is not finished, so the tenant cannot be served.")
        if tenant.move in (Move.LEFT, *WAITING_FOR_REST) and not force:
            raise CommandError(
                "The other install may be serving this tenant, or holding messages for it. "
                "If it is not, and never will, pass --force."
            )
        if tenant.move:
            _start_catching_up(tenant)
        else:
            set_suspended(tenant, False)


def finish(tenant: Tenant, say: Say) -> None:
    if waiting := HeldPayload.objects.count():
        if lacks_servers_key():  # it would take them all for broken
            raise CommandError(
                "The secret key cannot read what was held, so the server will admit it. "
                "This command's SECRET_KEY is not the server's."
            )
        say(f"Admitting what was held: {waiting:,}.")
    try:
        catch_up(tenant.pk)
    except (PlatformError, Suspended) as error:
        raise CommandError(f"Some of it is still held, and the server will go on with it: {error}") from None


def _start_catching_up(tenant: Tenant) -> None:
    _set(tenant, move=Move.CATCHING_UP)
    set_suspended(tenant, False)
    # Their upkeep tells the platforms our address, and catches up if this command is interrupted.
    Channel.objects.update(due_at=timezone.now(), woken_at=None, set_up_digest="")
    audit(_ACTOR, "end_move", tenant)


def _lock(tenant: Tenant) -> None:
    if (current := lock_tenant(tenant.pk)) is None or current.deleting_since:
        raise CommandError("The tenant is being deleted.")
    tenant.refresh_from_db()


def _set(tenant: Tenant, **values: str) -> None:
    Tenant.objects.filter(pk=tenant.pk).update(**values)
    vars(tenant).update(values)


def _calls_under_way() -> int:
    """Their outcomes must be in the file, or the other install would make them again."""
    work: list[QuerySet[Any]] = [
        Turn.objects.filter(runs_elsewhere=False),
        Delivery.objects.all(),
        Webhook.objects.all(),
    ]
    return sum(rows.filter(due_at__gt=timezone.now()).exclude(lease="").count() for rows in work)


def _wait_for(count: Callable[[], int], things: str, say: Say) -> bool:
    """Returns whether there were any."""
    said = 0
    while left := count():
        if left != said:
            say(f"  Waiting for {things}: {(said := left):,}")
        time.sleep(_LOOK_EVERY_SECONDS)
    return bool(said)


def _recently_accepted(tenant: Tenant) -> int:
    """Only recent ones, which retention leaves alone."""
    assert tenant.suspended_at
    since = tenant.suspended_at - timedelta(hours=1)
    return InboundMessage.objects.filter(created_at__gte=since).count()
