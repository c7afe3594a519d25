"""Telling waiting requests, in any process, that a turn has ended."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction

logger = logging.getLogger(__name__)


def announce_end(turn_id: str) -> None:
    def send() -> None:
        try:
            async_to_sync(get_channel_layer().group_send)(turn_id, {"type": "turn.ended"})
        except Exception as error:  # listeners also look at the database now and then
            logger.warning("Could not announce the end of %s (%s).", turn_id, type(error).__name__)

    transaction.on_commit(send)


@contextlib.asynccontextmanager
async def listening_for_end(turn_id: str) -> AsyncIterator[asyncio.Event]:
    """The event is set once the listener is in place and again at each announcement: look then."""
    worth_a_look = asyncio.Event()
    listener = asyncio.create_task(_listen(turn_id, worth_a_look))
    try:
        yield worth_a_look
    finally:
        listener.cancel()
        await asyncio.wait([listener])


async def _listen(turn_id: str, worth_a_look: asyncio.Event) -> None:
    layer = get_channel_layer()
    try:
        channel = await layer.new_channel()
        try:
            await layer.group_add(turn_id, channel)
            while True:
                worth_a_look.set()
                await layer.receive(channel)
        finally:
            await layer.group_discard(turn_id, channel)
    except Exception as error:
        logger.warning("Could not listen for the end of %s (%s).", turn_id, type(error).__name__)
