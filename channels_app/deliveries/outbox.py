"""Putting messages in a chat's line."""

import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from django.db.models import Max
from django.utils import timezone

from channels_app.deliveries.typing import showing_typing
from channels_app.markup import Part
from channels_app.models import Channel, Delivery
from channels_app.platforms.base import Account, Destination
from channels_app.platforms.registry import ADAPTERS
from sessions_app.models import Chat, InboundMessage, Turn
from sessions_app.outbox import Kind
from sessions_app.waking import wake

logger = logging.getLogger(__name__)

DELIVER_TASK = "channels_app.tasks.deliver_chat"


@dataclass(frozen=True)
class Draft:
    chat: Chat
    kind: Kind
    parts: list[Part]

    def post(self, in_reply_to: InboundMessage | None, turn: Turn | None = None) -> None:
        destination = _destination(self.chat, in_reply_to)
        self.post_to(destination.thread_id, destination.reply_to, turn=turn)

    def post_to(
        self, thread_id: str, reply_to: str, *, turn: Turn | None = None, source_id: str = ""
    ) -> None:
        if not self.parts:
            return
        line = Delivery.objects.filter(chat=self.chat)
        last_number = line.aggregate(last=Max("number", default=0))["last"]
        deliveries = [
            Delivery(
                tenant_id=self.chat.tenant_id,
                chat=self.chat,
                number=last_number + index,
                turn=turn,
                kind=self.kind,
                part=index,
                source_id=source_id,
                thread_id=thread_id,
                reply_to=reply_to,
                formatted_text=part.formatted,
                plain_text=part.plain,
            )
            for index, part in enumerate(self.parts, start=1)
        ]
        if not line.filter(due_at__isnull=False).exists():
            deliveries[0].due_at = timezone.now()
            wake(DELIVER_TASK, self.chat.tenant_id, self.chat.pk)
        Delivery.objects.bulk_create(deliveries)


class ChannelOutbox:
    """The API's own channel has no adapter and gets no deliveries: its callers read the result."""

    def draft(self, chat: Chat, text: str, kind: Kind) -> Draft:
        if chat.platform not in ADAPTERS:
            return Draft(chat, kind, [])
        render = ADAPTERS[chat.platform](Account("", "", {})).render
        try:
            return Draft(chat, kind, render(text, markdown=kind in (Kind.ANSWER, Kind.JOB_ANSWER)))
        except Exception:
            logger.exception("Could not render Markdown for %s; sending it as written.", chat.pk)
            return Draft(chat, kind, render(text, markdown=False))

    def typing(self, chat: Chat, in_reply_to: InboundMessage | None) -> AbstractContextManager[None]:
        if chat.platform not in ADAPTERS or not (channel := Channel.of(chat)).enabled:
            return nullcontext()
        return showing_typing(channel.adapter(), _destination(chat, in_reply_to))


def _destination(chat: Chat, in_reply_to: InboundMessage | None) -> Destination:
    if in_reply_to is None:
        return Destination(chat.chat_type, chat.external_id, chat.thread_id)
    # The message's thread, since one session may span all of a group's threads.
    return Destination(chat.chat_type, chat.external_id, in_reply_to.thread_id, in_reply_to.external_id)
