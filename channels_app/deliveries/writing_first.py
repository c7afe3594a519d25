"""Writing to any chat, new or known, in the bot's name and without its model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from channels_app.accounts.chats import lock_or_create_chat
from channels_app.deliveries.outbox import ChannelOutbox
from channels_app.deliveries.routes import channel_for, destination_of, remember_first_route
from channels_app.models import Channel, Delivery
from channels_app.platforms.registry import ADAPTERS
from sessions_app.attachments.staging import lock_uploads
from sessions_app.conversations.notes import leave_outreach_note
from sessions_app.conversations.outbox import Kind
from sessions_app.core.errors import WrongState
from sessions_app.core.text import storable
from sessions_app.models import Agent, Chat, ChatType, InboundMessage
from sessions_app.rules.address import API_SERVER, Address


@dataclass(frozen=True)
class Outreach:
    chat_id: str
    text: str = ""
    markdown: bool = False
    attachments: Sequence[str] = ()
    chat_type: str = ""  # empty means the known chat's, or else direct
    thread_id: str = ""


@dataclass(frozen=True)
class Written:
    chat: Chat
    deliveries: list[Delivery]
    warning: str


def chat_type_for(channel: Channel, known: QuerySet[Chat], chat_type: str, thread_id: str) -> str:
    """The given type, or that of the `known` chats with the id. Raises if the platform has no such chat."""
    types = {chat_type} if chat_type else set(known.values_list("chat_type", flat=True).distinct())
    if len(types) > 1:
        raise ValidationError({"chat_type": "A direct chat and a group have this id. Say which is meant."})
    if adapter := ADAPTERS.get(channel.platform):
        can = adapter.capabilities
        if ChatType.GROUP in types and not can.groups:
            raise ValidationError({"chat_type": f"A bot on {can.title} has no groups."})
        if thread_id and not can.threads:
            raise ValidationError({"thread_id": f"A bot on {can.title} has no threads."})
    return types.pop() if types else ChatType.DM.value


class Draft:
    """Making one renders the text, which can be slow, so do that before the transaction that posts it."""

    def __init__(
        self,
        channel: Channel,
        agent: Agent,
        message: Outreach,
        *,
        is_named: bool = False,
        kind: Kind = Kind.OUTREACH,
    ) -> None:
        """`is_named` says that the API's caller chose the agent. The model hears of no other `kind`."""
        agent.tenant.require_active()
        channel.require_enabled()
        self._channel, self._agent, self._message, self._is_named = channel, agent, message, is_named
        self._known = Chat.objects.filter(channel=channel.slug, own_platform="", external_id=message.chat_id)
        if channel.slug == API_SERVER:
            self._known = self._known.filter(agent=agent)
        self._chat_type = chat_type_for(channel, self._known, message.chat_type, message.thread_id)
        self._text = storable(message.text) if message.text.strip() else ""
        unsaved = Chat(platform=channel.platform)
        self._rendered = ChannelOutbox().draft(unsaved, self._text, kind, markdown=message.markdown)

    @transaction.atomic
    def post(self) -> Written:
        channel, message = self._channel, self._message
        thread_id = channel.session_thread(self._chat_type, message.thread_id)
        address = Address(self._agent.slug, channel.slug, self._chat_type, message.chat_id, thread_id)
        chat = lock_or_create_chat(channel, self._agent, address, is_named=self._is_named)
        warning = self._check_reach(chat)
        files = lock_uploads(message.attachments)
        rendered = replace(self._rendered, chat=chat, files=files)
        if not (count := len(rendered.parts) + len(files)):
            raise ValidationError({"text": "Nothing of it would be visible in the chat."})
        rendered.post_to(message.thread_id, self._way_into_thread())
        if rendered.kind == Kind.OUTREACH:
            leave_outreach_note(chat, self._text, files)
        return Written(chat, list(chat.deliveries.order_by("-number")[:count])[::-1], warning)

    def _check_reach(self, chat: Chat) -> str:
        """Raises if the platform has no way there. Returns why the message may be late, if it may."""
        if (adapter := ADAPTERS.get(chat.platform)) is None:
            return ""
        can, has_written = adapter.capabilities, InboundMessage.objects.filter(chat__in=self._known).exists()
        if not has_written:
            remember_first_route(self._channel, chat)
        channel = channel_for(chat)
        if not channel.adapter().can_send_unprompted(destination_of(channel, chat, self._message.thread_id)):
            if not has_written:
                detail = f"A bot on {can.title} cannot write to this chat before someone has written there."
                raise WrongState("cannot_write_first", detail)
            return f"{can.title} takes only replies in this chat, so it may be held until the person writes."
        if window := can.send_window:
            return (
                f"{can.title} takes only {window.messages} messages within {window.hours} hours of the "
                "person's last. Anything else is held until they write."
            )
        return ""

    def _way_into_thread(self) -> str:
        adapter, thread_id = ADAPTERS.get(self._channel.platform), self._message.thread_id
        if not (thread_id and adapter and adapter.threads_need_reply):
            return ""
        heard = InboundMessage.objects.filter(chat__in=self._known, thread_id=thread_id).exclude(
            external_id=""
        )
        if (last := heard.order_by("pk").last()) is None:  # it would land in the main chat instead
            detail = "The bot can enter this thread only after someone wrote to it there."
            raise WrongState("cannot_write_first", detail)
        return last.external_id
