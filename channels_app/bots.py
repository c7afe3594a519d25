"""Who a channel's bot is. Needed to judge mentions, so it is kept and asked for only now and then."""

from datetime import timedelta

from django.utils import timezone

from channels_app.models import Channel
from channels_app.platforms.base import Adapter, Bot, PlatformError
from sessions_app.text import one_line

_ASK_AGAIN_AFTER = timedelta(hours=1)  # bots can be renamed


def bot_of(channel: Channel, adapter: Adapter) -> Bot:
    now = timezone.now()
    if channel.bot_checked_at is None or now - channel.bot_checked_at > _ASK_AGAIN_AFTER:
        try:
            bot = adapter.identify()
        except PlatformError:
            if channel.bot_checked_at is None:
                raise
            bot = Bot(channel.bot_id, channel.bot_name)
        channel.update(bot_id=one_line(bot.id, 255), bot_name=one_line(bot.name, 255), bot_checked_at=now)
    return Bot(channel.bot_id, channel.bot_name)
