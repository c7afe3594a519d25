"""Upkeep after a channel has changed: moving its chats to its agent, registering our webhook and command menu
with its platform, and sending the deliveries that were held for bad credentials."""

import hashlib
import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from channels_app.accounts.chats import move_to_agent
from channels_app.accounts.health import (
    ask_about_webhook,
    check_channel,
    is_about_credentials,
    quoted,
    record_webhook_set,
)
from channels_app.accounts.log import What, record
from channels_app.deliveries.line import release_held_for_credentials
from channels_app.models import Channel
from channels_app.platforms.base import PlatformError
from channels_app.platforms.registry import ADAPTERS
from channels_app.platforms.transport import recording_calls
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.signals import language_changed
from sessions_app.core.waking import wake
from sessions_app.models import Tenant
from sessions_app.scoping import all_tenants, tenant_scope
from sessions_app.texts.menu import descriptions
from sessions_app.texts.speaking import speaking_for

UPKEEP_TASK = "channels_app.tasks.keep_up_channel"
TRY_AGAIN_AFTER = timedelta(minutes=5)


def run_upkeep(channel_id: str) -> None:
    now = timezone.now()
    again_at, this = now + TRY_AGAIN_AFTER, Channel.objects.filter(pk=channel_id)
    if not this.filter(due_at__lte=now, tenant__suspended_at=None).update(due_at=again_at, woken_at=None):
        return
    channel = this.select_related("tenant").get()
    is_usable = channel.enabled and channel.platform in ADAPTERS and not channel.unhealthy_since
    if is_usable:
        release_held_for_credentials(channel)
    if not move_to_agent(channel):
        this.update(due_at=timezone.now(), woken_at=None)
        wake(UPKEEP_TASK, channel.tenant_id, channel_id)
    elif not is_usable or _set_up(channel):
        this.filter(due_at=again_at).update(due_at=None)  # unless it has changed again meanwhile


def review_all() -> None:
    """Schedule upkeep for all channels, since the public URL or the commands may have changed."""
    with all_tenants():
        _channels_with_setup().filter(due_at=None).update(due_at=timezone.now(), woken_at=None)


@receiver(language_changed)
def _follow_language(tenant: Tenant, **signal: Any) -> None:
    with tenant_scope(tenant.pk):
        _channels_with_setup().update(due_at=timezone.now(), woken_at=None)


def _channels_with_setup() -> QuerySet[Channel]:
    platforms = [name for name, kind in ADAPTERS.items() if kind.has_command_menu or kind.sets_own_webhook]
    return Channel.objects.filter(platform__in=platforms, enabled=True)


def _set_up(channel: Channel) -> bool:
    """Register the webhook and the command menu. Returns False if that should be retried."""
    kind = ADAPTERS[channel.platform]
    with speaking_for(channel.tenant):
        menu = descriptions(channel.tenant) if kind.has_command_menu else {}
    url = channel.webhook_url if kind.sets_own_webhook and settings.THROUGHLINE_PUBLIC_URL else ""
    setup = [menu, url, kind.webhook_events, channel.account_digest]
    digest = hashlib.sha256(json.dumps(setup).encode()).hexdigest()
    if not (menu or url):
        return True
    release_connection()
    if digest == channel.set_up_digest:
        with suppress(PlatformError, UnreadableSecret):  # the next review asks again
            ask_about_webhook(channel)
        return True
    with recording_calls() as calls:
        try:
            if url:
                _set_webhook(channel, url)
            if menu:
                channel.adapter().set_command_menu(menu)
        except (PlatformError, UnreadableSecret) as error:
            record(channel, What.SET_UP_FAILED, quoted(error), calls=calls)
            # Stop only if a full check is refused too: a server that refuses just these calls can still take
            # messages.
            if is_about_credentials(error):
                check_channel(channel)
            return channel.unhealthy_since is not None
    channel.update(set_up_digest=digest)
    with_webhook = "Set the webhook and command menu." if menu else "Set the webhook."
    record(channel, What.SET_UP, with_webhook if url else "Set the command menu.", calls=calls)
    return True


def _set_webhook(channel: Channel, url: str) -> None:
    try:
        channel.adapter().set_webhook(url)
    except PlatformError as error:
        record_webhook_set(channel, error)
        raise
    record_webhook_set(channel)
