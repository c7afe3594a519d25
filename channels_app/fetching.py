"""Getting a message's files and quote from its platform, for the turn's worker."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from channels_app import health
from channels_app.models import Channel, Delivery
from channels_app.platforms.base import Adapter, PlatformError, TooLarge
from channels_app.platforms.base import Attachment as Offered
from channels_app.platforms.registry import ADAPTERS
from sessions_app.attachments.fetcher import Quoted
from sessions_app.attachments.problems import Problem, Unusable
from sessions_app.database import release_connection
from sessions_app.models import Attachment, Chat, InboundMessage
from sessions_app.text import storable

logger = logging.getLogger(__name__)


class ChannelFetcher:
    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        try:
            with _calling(attachment.inbound.chat) as adapter:
                return adapter.download(Offered(**attachment.source), max_bytes)
        except TooLarge:
            raise Unusable(Problem.TOO_LARGE) from None
        except PlatformError as error:
            logger.warning("Could not download %s: %s", attachment.pk, error)
            raise Unusable(Problem.NOT_DOWNLOADED) from None
        finally:
            release_connection()

    def quoted(self, attachment: Attachment) -> Quoted:
        chat, message_id = attachment.inbound.chat, storable(attachment.source["message_id"])
        if known := _said_in(chat, message_id):
            return known
        try:
            with _calling(chat) as adapter:
                text = adapter.read_quoted(message_id).text
        except PlatformError as error:
            logger.warning("Could not read the quote %s: %s", attachment.pk, error)
            text = ""
        if not text.strip():
            raise Unusable(Problem.QUOTE_NOT_FOUND)
        return Quoted(text, attachment.name, attachment.quotes_agent)


def _said_in(chat: Chat, message_id: str) -> Quoted | None:
    heard = InboundMessage.objects.filter(chat=chat, external_id=message_id).select_related("sender").last()
    if heard and heard.text.strip():
        return Quoted(heard.text, heard.sender.name if heard.sender else "")
    sent = Delivery.objects.filter(chat=chat, external_id=message_id).last()
    return Quoted(sent.plain_text, is_agents=True) if sent else None


@contextmanager
def _calling(chat: Chat) -> Iterator[Adapter]:
    channel = Channel.of(chat)
    if ADAPTERS[channel.platform].bans_wrong_secrets and not health.may_call(channel):
        raise PlatformError(f"The channel's credentials are refused: {channel.unhealthy_reason}")
    adapter = channel.adapter()
    release_connection()
    try:
        yield adapter
    except PlatformError as error:
        if adapter.bans_wrong_secrets and health.is_about_credentials(error):
            health.mark_unhealthy(channel, str(error))
        raise
    if adapter.bans_wrong_secrets:
        health.mark_healthy(channel)
