"""Keeping a platform's command menu in step with the registry and the tenant's language."""

import hashlib
import json
import logging
from datetime import timedelta

from django.db import connection
from django.utils import timezone, translation

from channels_app.commands.registry import descriptions
from channels_app.models import Channel
from channels_app.platforms.base import PlatformError
from channels_app.platforms.registry import ADAPTERS
from sessions_app.waking import wake

logger = logging.getLogger(__name__)

_TRY_AGAIN_AFTER = timedelta(hours=1)


def refresh_menu_if_stale(channel: Channel) -> None:
    """Called when the bot hears from someone, which shows that the channel is really in use."""
    now = timezone.now()
    if not ADAPTERS[channel.platform].has_command_menu or channel.menu_digest == _digest(_menu(channel)):
        return
    if channel.menu_tried_at is None or now - channel.menu_tried_at > _TRY_AGAIN_AFTER:
        channel.update(menu_tried_at=now)
        wake("channels_app.tasks.publish_command_menu", channel.tenant_id, channel.pk)


def publish_menu(channel_id: str) -> None:
    channel = Channel.objects.select_related("agent__tenant").filter(pk=channel_id, enabled=True).first()
    if channel is None:
        return
    menu = _menu(channel)
    connection.close()
    try:
        channel.adapter().set_command_menu(menu)
    except PlatformError as error:
        logger.warning("Could not set the command menu of %s: %s", channel.pk, error)
    else:
        channel.update(menu_digest=_digest(menu), menu_tried_at=None)


def _menu(channel: Channel) -> dict[str, str]:
    assert channel.agent
    with translation.override(channel.agent.tenant.language):
        return descriptions()


def _digest(menu: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(menu).encode()).hexdigest()
