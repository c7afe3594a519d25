"""Putting messages in a chat's line."""

import logging
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from django.utils import timezone

from channels_app.commands.registry import COMMANDS
from channels_app.deliveries.routes import destination_of
from channels_app.deliveries.typing import showing_typing
from channels_app.markup import Part
from channels_app.models import Channel, Delivery
from channels_app.platforms.base import Account
from channels_app.platforms.registry import ADAPTERS
from sessions_app.changes import readable_secret
from sessions_app.models import Chat, InboundMessage, Turn
from sessions_app.outbox import Kind
from sessions_app.statements import Query
from sessions_app.waking import wake

logger = logging.getLogger(__name__)

DELIVER_TASK = "channels_app.tasks.deliver_chat"
_OUR_OWN_WORDS = (Kind.NOTICE, Kind.COMMAND_REPLY, Kind.REFUSAL, Kind.APOLOGY)
_COMMAND = re.compile(r"“[^”]{0,200}”|(?<![A-Za-z0-9_/])/([a-z]+)")  # what is in quotes is the user's
_LAST = Query(
    lambda chat_id: Delivery.objects.filter(chat=chat_id).order_by("-number").values_list("number")[:1]
)
HEAD = Query(lambda chat_id: Delivery.objects.locked().filter(chat=chat_id, due_at__isnull=False))


@dataclass(frozen=True)
class Draft:
    chat: Chat
    kind: Kind
    parts: list[Part]

    def post(self, in_reply_to: InboundMessage | None, turn: Turn | None = None) -> None:
        self.post_to(*_thread_and_message(self.chat, in_reply_to), turn=turn)

    def post_to(
        self, thread_id: str, reply_to: str, *, turn: Turn | None = None, source_id: str = ""
    ) -> None:
        if not self.parts:
            return
        (last_number,) = _LAST.first(self.chat.pk) or (0,)
        deliveries = [
            Delivery(
                tenant_id=self.chat.tenant_id,
                chat=self.chat,
                number=last_number + index,
                turn=turn,
                kind=self.kind,
                part=index,
                part_count=len(self.parts),
                source_id=source_id,
                thread_id=thread_id,
                reply_to=reply_to,
                formatted_text=part.formatted,
                plain_text=part.plain,
            )
            for index, part in enumerate(self.parts, start=1)
        ]
        if HEAD.first(self.chat.pk) is None:
            deliveries[0].due_at = timezone.now()
            wake(DELIVER_TASK, self.chat.tenant_id, self.chat.pk)
        Delivery.objects.bulk_create(deliveries)


class ChannelOutbox:
    """The API's own channel has no adapter and gets no deliveries: its callers read the result."""

    def draft(self, chat: Chat, text: str, kind: Kind) -> Draft:
        if chat.platform not in ADAPTERS:
            return Draft(chat, kind, [])
        if kind in _OUR_OWN_WORDS and not chat.thread_id:
            text = _with_command_prefix(text, ADAPTERS[chat.platform].command_prefix)
        render = ADAPTERS[chat.platform](Account("", "", {})).render
        try:
            return Draft(chat, kind, render(text, markdown=kind in (Kind.ANSWER, Kind.JOB_ANSWER)))
        except Exception:
            logger.exception("Could not render Markdown for %s; sending it as written.", chat.pk)
            return Draft(chat, kind, render(text, markdown=False))

    def is_open(self, chat: Chat) -> bool:
        return Channel.of(chat).enabled

    def rations_sends(self, chat: Chat) -> bool:
        return chat.platform in ADAPTERS and ADAPTERS[chat.platform].capabilities.send_window is not None

    def typing(self, chat: Chat, in_reply_to: InboundMessage | None) -> AbstractContextManager[None]:
        if chat.platform not in ADAPTERS or not ADAPTERS[chat.platform].capabilities.typing:
            return nullcontext()
        channel = Channel.of(chat)
        if not channel.enabled or channel.unhealthy_since or not readable_secret(channel, "credentials"):
            return nullcontext()
        destination = destination_of(channel, chat, *_thread_and_message(chat, in_reply_to))
        return showing_typing(channel.adapter(), destination)


def _thread_and_message(chat: Chat, in_reply_to: InboundMessage | None) -> tuple[str, str]:
    """The message's thread, since one session may span all of a group's threads."""
    return (in_reply_to.thread_id, in_reply_to.external_id) if in_reply_to else (chat.thread_id, "")


def _with_command_prefix(text: str, prefix: str) -> str:
    return _COMMAND.sub(lambda found: prefix + found[1] if found[1] in COMMANDS else found[0], text)
