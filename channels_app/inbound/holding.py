"""Keeping what platforms send while their tenant moves to another install, and admitting it afterwards.

A refusal would lose messages: some platforms retry for only seconds, and most sockets keep nothing.
"""

import logging
from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError, InterfaceError, transaction
from django.utils import timezone

from channels_app.accounts.log import What, record
from channels_app.inbound.intake import events_in, store
from channels_app.models import Channel, HeldPayload
from channels_app.platforms.base import Malformed, PlatformError
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import Suspended
from sessions_app.models import Tenant
from sessions_app.retention.removal import lock_tenant

logger = logging.getLogger(__name__)

# For so long a tenant's row may be trusted. The export of a move waits longer than this before it begins.
STALE_AFTER = timedelta(seconds=2)


def is_moving(tenant: Tenant, read_at: datetime) -> bool:
    """A slow platform or a long batch may have let a move begin since the tenant was read."""
    if tenant.move or timezone.now() - read_at < STALE_AFTER:
        return bool(tenant.move)
    return Tenant.objects.filter(pk=tenant.pk).exclude(move="").exists()


@transaction.atomic
def hold(channel: Channel, tenant: Tenant, payload: dict[str, Any], *, comes_again: bool = True) -> bool:
    """False if the move has just ended, so that the payload is to be admitted as usual. Raises `Suspended`
    once the held ones have been handed over, unless the platform would not send this one again."""
    if (current := lock_tenant(tenant.pk)) is None:
        raise Suspended
    tenant.move, tenant.suspended_at = current.move, current.suspended_at
    if current.deleting_since or (current.move == Tenant.Move.LEFT and comes_again):
        raise Suspended
    if current.move:
        row = HeldPayload(tenant_id=tenant.pk, channel=channel)
        row.payload = payload
        row.insert()
    return bool(current.move)


def catch_up(tenant_id: str) -> None:
    """Admits the held payloads in order, and then ends the move. New ones are held until then, so that none
    overtakes. It may run twice at once. Raises `PlatformError` if a platform must be asked and cannot be."""
    catching_up = Tenant.objects.filter(pk=tenant_id, move=Tenant.Move.CATCHING_UP, suspended_at=None)
    line = HeldPayload.objects.filter(tenant_id=tenant_id).order_by("created_at", "pk")
    while catching_up.exists():
        if first := line.select_related("channel__agent", "channel__tenant").first():
            _admit(first)
            continue
        with transaction.atomic():
            lock_tenant(tenant_id)
            if not line.exists():
                catching_up.update(move="", move_stamp="")


def _admit(held: HeldPayload) -> None:
    channel, row = held.channel, HeldPayload.objects.filter(pk=held.pk)
    try:
        events = events_in(channel, channel.adapter(), held.payload)
        with transaction.atomic():
            if row.delete()[0]:
                store(channel, events)
    except (PlatformError, DatabaseError, InterfaceError, Suspended):
        raise
    except Exception as error:  # it would fail on every try, and block all later messages
        logger.exception("Admitting a held event of %s broke.", channel.pk)
        is_known = isinstance(error, Malformed | UnreadableSecret)
        cause = str(error) if is_known else f"Internal error ({type(error).__name__}); see the log."
        record(channel, What.NOT_STORED, cause)
        row.delete()
