"""Admitting a message: the one transaction between a channel and its acknowledgement."""

import json
from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from channels_app.commands.parsing import TypedCommand, parse_command
from channels_app.commands.registry import COMMANDS, Invocation, carry_out
from channels_app.models import Channel, ChannelUser
from channels_app.models.channel import API_SERVER
from channels_app.platforms.base import IncomingMessage
from channels_app.senders import resolve_sender
from sessions_app.address import Address, key_digest
from sessions_app.chats import lock_or_create_chat
from sessions_app.clock import local_stamp
from sessions_app.lifecycle import ChatState, accept_message, settle
from sessions_app.models import Agent, Chat, InboundMessage
from sessions_app.models.chat import NAME_CHARS
from sessions_app.outbox import Kind, outbox
from sessions_app.text import one_line, storable
from sessions_app.turns.queue import waiting_message_count

_LABEL_NAME_CHARS = 64
_NO_BRACKETS = str.maketrans("[]", "()")  # so that a name cannot close its own label


def admit(channel: Channel, agent: Agent, message: IncomingMessage) -> InboundMessage | None:
    """Returns the message's record, the earlier one for a duplicate, or None if it is not meant for us."""
    message = _cleaned(message)
    command = parse_command(
        message.text,
        COMMANDS,
        bot_name=channel.bot_name,
        mentioned=message.other_mentions,
        bot_mention_at=message.bot_mention_at,
    )
    if not _is_addressed(message, command):
        return None
    with transaction.atomic(), translation.override(agent.tenant.language):
        chat = lock_or_create_chat(agent, _address(channel, agent, message), channel.platform)
        digest = _dedupe_digest(channel, chat, message)
        if digest and (earlier := InboundMessage.objects.filter(dedupe_digest=digest).first()):
            return earlier
        if message.chat_name and message.chat_name != chat.name:
            chat.update(name=message.chat_name)
        sender = resolve_sender(channel, message.sender_id, message.sender_name)
        state = settle(chat, timezone.now())
        inbound = _record(state, sender, message, digest)
        if command and not command.for_another_bot:
            reply = carry_out(command.name, Invocation(state, channel, sender, inbound, command.argument))
            _answer_ourselves(inbound, InboundMessage.State.COMMAND, Kind.COMMAND_REPLY, reply)
        elif refusal := _refusal(state, message):
            _answer_ourselves(inbound, InboundMessage.State.REFUSED, Kind.REFUSAL, refusal)
        else:
            accept_message(state, inbound)
        return inbound


def _cleaned(message: IncomingMessage) -> IncomingMessage:
    return replace(
        message,
        text=storable(message.text),
        sender_name=one_line(message.sender_name, NAME_CHARS),
        chat_name=one_line(message.chat_name, NAME_CHARS),
    )


def _is_addressed(message: IncomingMessage, command: TypedCommand | None) -> bool:
    if message.chat_type == "dm":
        return True
    for_another_bot = command is not None and command.for_another_bot
    return message.mentions_bot or (message.replies_to_bot and not for_another_bot)


def _address(channel: Channel, agent: Agent, message: IncomingMessage) -> Address:
    per_member = message.chat_type == "group" and channel.group_sessions == Channel.GroupSessions.PER_MEMBER
    return Address(
        agent.slug,
        channel.slug,
        message.chat_type,
        message.chat_id,
        thread_id=channel.session_thread(message.chat_type, message.thread_id),
        member_id=message.sender_id if per_member else "",
    )


def _dedupe_digest(channel: Channel, chat: Chat, message: IncomingMessage) -> str | None:
    """A platform's redelivery is known even if the channel's agent or group setting has changed since.
    An API caller's ids need only be unique in one of our chats."""
    place = chat.pk if channel.platform == API_SERVER else message.chat_id
    return key_digest(json.dumps([channel.pk, place, message.dedupe_key])) if message.dedupe_key else None


def _record(
    state: ChatState, sender: ChannelUser, message: IncomingMessage, digest: str | None
) -> InboundMessage:
    label = [str(sender)[:_LABEL_NAME_CHARS].translate(_NO_BRACKETS)] if state.chat.is_shared else []
    if state.chat.agent.tells_time:
        label.append(local_stamp(state.now, state.chat.zone_name))
    if message.attachments:
        kinds = ", ".join(sorted({attachment.kind for attachment in message.attachments}))
        label.append(f"attachment that you cannot see: {kinds}")
    return InboundMessage(
        tenant_id=state.chat.tenant_id,
        chat=state.chat,
        dedupe_digest=digest,
        sender=sender.contact,
        sender_external_id=sender.external_id,
        text=message.text[: settings.THROUGHLINE_MAX_MESSAGE_CHARS],
        label=" ".join("; ".join(label).split()),
        external_id=message.message_id,
        thread_id=message.thread_id,
        created_at=state.now,
    )


def _refusal(state: ChatState, message: IncomingMessage) -> str | None:
    if not message.text.strip():
        if message.attachments:
            return _("I can only read text. Please send your message as text.")
        return _("I am here. Send me a message to get an answer.")
    if len(message.text) > (limit := settings.THROUGHLINE_MAX_MESSAGE_CHARS):
        return _("That message is over the limit of %(limit)d characters, so I did not take it.") % {
            "limit": limit
        }
    limit = settings.THROUGHLINE_MAX_WAITING_MESSAGES
    if state.open_session and waiting_message_count(state.open_session) >= limit:
        return _(
            "The limit of %(limit)d waiting messages is reached, so I did not take this one. "
            "Please send it again after my next answer."
        ) % {"limit": limit}
    return None


def _answer_ourselves(inbound: InboundMessage, state: InboundMessage.State, kind: Kind, reply: str) -> None:
    inbound.state, inbound.reply = state, reply
    inbound.save()
    outbox().draft(inbound.chat, reply, kind).post(inbound)
