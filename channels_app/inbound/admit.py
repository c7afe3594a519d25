"""Admitting a message: the one transaction that stores it before the platform gets its acknowledgement."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from channels_app.accounts.chats import lock_or_create_chat
from channels_app.accounts.log import What, record
from channels_app.commands.approvals import names_waiting_call
from channels_app.commands.linking import void_code
from channels_app.commands.parsing import TypedCommand, parse_command
from channels_app.commands.registry import COMMANDS, Invocation, run_command
from channels_app.deliveries.routes import remember_route
from channels_app.inbound.access import (
    Refusal,
    access_refusal,
    edit_refusal,
    is_let_in,
    length_refusal,
    message_refusal,
    refuse,
)
from channels_app.inbound.albums import earlier_parts, parts_for_the_bot
from channels_app.inbound.attachments import files_digest, label_parts, record_attachments, whole_text
from channels_app.inbound.edits import apply_edit, changes_nothing, is_new_to_the_bot, versions_of
from channels_app.inbound.groups.entering import enter_thread, may_be_new_thread
from channels_app.inbound.groups.follow_ups import is_follow_up, note_speaker
from channels_app.inbound.groups.loops import is_from_our_other_bot, loop_refusal
from channels_app.inbound.groups.overhearing import overhear, show_overheard
from channels_app.inbound.invitations import accept_invitation
from channels_app.inbound.outreach import bring_outreach
from channels_app.inbound.rate_limit import rate_limit_refusal
from channels_app.inbound.senders import look_up_sender, note_sender, resolve_sender
from channels_app.models import Channel, ChannelUser
from channels_app.models.channel import API_SERVER
from channels_app.platforms.base import IncomingMessage
from channels_app.platforms.registry import ADAPTERS
from sessions_app.conversations import takeover
from sessions_app.conversations.chats import lock_parent_if_needed
from sessions_app.conversations.lifecycle import ChatState, accept_message, apply_reset_policy
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.core.clock import local_stamp
from sessions_app.core.database import again_after_deadlock
from sessions_app.core.statements import Query
from sessions_app.core.text import name_in_label, one_line, storable
from sessions_app.models import Agent, Chat, ErasureMark, InboundMessage
from sessions_app.models.chat import NAME_CHARS
from sessions_app.rules.address import Address, key_digest
from sessions_app.rules.silence import MAY_STAY_SILENT
from sessions_app.texts.speaking import say, speaking_for

_MAX_UNNAMED_IDS = 50
_BY_DIGEST = Query(
    lambda one, other: InboundMessage.objects.filter(Q(dedupe_digest=one) | Q(dedupe_digest=other))
)
_ERASED = Query(  # by a message's digest or, until it is deleted, its chat
    lambda one, other: ErasureMark.objects.filter(
        Q(row_id=one) | Q(row_id=other), kind__in=(ErasureMark.Kind.DIGEST, ErasureMark.Kind.OWN_CHAT)
    ).values_list("pk")
)


@again_after_deadlock
def admit(
    channel: Channel, agent: Agent, message: IncomingMessage, *, is_named: bool = False
) -> InboundMessage | None:
    """Returns the message's record, the earlier one for a duplicate, or None if it is not meant for us.
    `is_named` says that the API's caller chose the agent."""
    message = _cleaned(message)
    if message.chat_type == "dm":
        return _admit(channel, agent, message, is_named)
    if (command := _command_in(channel, message)) and command.name == "link":  # even if it is not answered
        void_code(command.argument)
    address, is_addressed = _address(channel, agent, message), _is_addressed(channel, message)
    if message.is_edit and (versions := versions_of(address, message)):
        is_unprompted = not is_addressed and all(one.is_unprompted for one in versions)
        return _admit(channel, agent, message, is_named, is_unprompted=is_unprompted)
    is_command = not is_addressed and command is not None
    is_addressed = is_addressed or is_follow_up(channel, address, message, is_command=is_command)
    if channel.takes_every_message:
        if is_from_our_other_bot(channel, message):
            is_addressed = False
        elif not (is_addressed or is_command or message.is_edit) and is_let_in(channel, message):
            return _admit(channel, agent, message, is_named, is_unprompted=True)
    elif message.album_id:
        with transaction.atomic():
            if parts := parts_for_the_bot(channel, message, addresses_bot=is_addressed):
                inbound, *_others = [_admit(channel, agent, part, is_named) for part in parts]
                return inbound
    if is_addressed:
        return _admit(channel, agent, message, is_named)
    digest = _digest_at(channel, message.chat_id, message.dedupe_key)
    if not is_command and overhear(channel, message, digest):
        record(channel, What.IGNORED, "A group message that is only kept as context.", **_log_ids(message))
    else:
        record(channel, What.IGNORED, "A group message that does not address the bot.", **_log_ids(message))
    return None


def _admit(
    channel: Channel, agent: Agent, message: IncomingMessage, is_named: bool, *, is_unprompted: bool = False
) -> InboundMessage | None:
    who, address = _log_ids(message), _address(channel, agent, message)
    with transaction.atomic(), speaking_for(agent.tenant):
        chat = lock_or_create_chat(
            channel, agent, address, is_named=is_named, person_name=message.sender_name
        )
        parent = lock_parent_if_needed(chat)
        versions = versions_of(address, message) if message.is_edit else []
        if not is_unprompted and all(one.is_unprompted for one in versions):  # the edit adds a mention
            versions = []
        digest, other_digest = _digests(channel, chat, message, is_first_version=not versions)
        known, may_repeat = look_up_sender(channel, message.sender_id, digest or "", other_digest or "")
        if digest and may_repeat:
            earlier = _BY_DIGEST.first(digest, other_digest)
            if _ERASED.first(earlier.chat_id if earlier else digest, other_digest):
                transaction.set_rollback(True)  # or its new chat and the log would bring their id back
                return None
            if earlier:
                record(channel, What.DUPLICATE, **who)
                return earlier
        if message.chat_name and message.chat_name != chat.name:
            chat.update(name=message.chat_name)
        remember_route(channel, message)
        sender = resolve_sender(channel, message.sender_id, message.sender_name, known)
        note_sender(chat, sender)
        if parent and parent.model and chat.is_new:  # a new thread starts with the model chosen around it
            chat.update(model=parent.model)
        state = apply_reset_policy(chat, timezone.now())
        if parent:
            takeover.follow_parent(state, parent)
        inbound = _new_inbound(state, channel, sender, message, digest, is_unprompted)
        if changes_nothing(inbound, versions):
            record(channel, What.IGNORED, "An edit that changes nothing.", **who)
            return None
        if message.is_edit and is_new_to_the_bot(versions):
            message = replace(message, is_edit=False)
        _route_message(Invocation(state, channel, sender, inbound, ""), message, versions, parent)
        record(channel, What.REFUSED if inbound.refusal else What.RECEIVED, inbound.refusal, **who)
        return inbound


def _route_message(
    call: Invocation, message: IncomingMessage, versions: list[InboundMessage], parent: Chat | None
) -> None:
    """Treat the message as an invitation, an edit, a message for staff, a refusal, a command or a prompt."""
    state, inbound = call.state, call.inbound
    if not inbound.is_unprompted and (welcome := accept_invitation(call)):
        inbound.text = "/start"  # the code stays out of the records
        _reply_as_command(call, welcome)
        return
    command = _command_in(call.channel, message)
    if command and (command.for_another_bot or not COMMANDS[command.name].exists_in(state.chat)):
        command = None
    if message.chat_type == "group" and may_be_new_thread(call, message):
        note_speaker(call.channel, call.sender, message)
    album = earlier_parts(state.chat, message)
    continues_album = any(part.turn_id for part in album) and not message.is_edit
    if continues_album:  # each part repeats what the album replies to
        message = replace(message, quote=None)
    refusal = access_refusal(call.channel, call.sender, state.chat, state.now)
    if not (refusal or continues_album or (command and command.name == "stop")):
        refusal = rate_limit_refusal(call.channel, call.sender, inbound)
    if call.channel.takes_every_message and message.chat_type == "group":
        is_exempt = refusal or command or message.is_edit or state.chat.paused_at
        refusal = refusal if is_exempt else loop_refusal(inbound)
    if message.is_edit and not (refusal := refusal or edit_refusal(state, message)):
        apply_edit(call, message, versions, is_command=command is not None)
    elif state.chat.paused_at and not refusal and not (command and COMMANDS[command.name].hands_over):
        _keep_for_staff(call, message, parent, is_command=command is not None)
    elif refusal := refusal or (None if command else message_refusal(state, message)):
        was_told = any(part.reply == refusal.reply for part in album)
        refuse(inbound, replace(refusal, reply="") if was_told else refusal)
    elif command:
        reply = run_command(command.name, replace(call, argument=command.argument))
        if message.attachments or message.forwards:
            reply += "\n" + say("command_with_files")
        _reply_as_command(call, reply)
        if COMMANDS[command.name].goes_first:
            outbox().let_replies_pass(state.chat)
    else:
        _bring_context(call, message, parent)
        accept_message(state, inbound)
        record_attachments(inbound, message)


def _bring_context(call: Invocation, message: IncomingMessage, parent: Chat | None) -> None:
    enter_thread(call, message, parent)
    bring_outreach(call.state.chat, message)
    show_overheard(call.channel, call.state.chat, message)


def _reply_as_command(call: Invocation, reply: str) -> None:
    call.inbound.reply, call.inbound.state = reply, InboundMessage.State.COMMAND
    call.inbound.save()
    outbox().draft(call.state.chat, reply, Kind.COMMAND_REPLY).post(call.inbound)


def _keep_for_staff(
    call: Invocation, message: IncomingMessage, parent: Chat | None, *, is_command: bool
) -> None:
    """Store a message in a paused chat. Commands are refused: they could call the model, or end the
    conversation while a person is answering it."""
    state, inbound = call.state, call.inbound
    notice = takeover.still_waiting_notice() if state.chat.asked_by else ""
    if refusal := Refusal(InboundMessage.Refusal.PAUSED, notice) if is_command else length_refusal(message):
        refuse(inbound, refusal)
    else:
        inbound.state = InboundMessage.State.WHILE_PAUSED
        inbound.save()
        _bring_context(call, message, parent)
        if takeover.needs_reminder(state) and not inbound.is_unprompted:
            outbox().draft(state.chat, notice, Kind.NOTICE).post(inbound)
        record_attachments(inbound, message)
        takeover.add_paused_message(state, inbound)
    takeover.emit_paused_message(state, inbound)


def _cleaned(message: IncomingMessage) -> IncomingMessage:
    return replace(
        message,
        text=storable(message.text),
        sender_name=one_line(message.sender_name, NAME_CHARS),
        chat_name=one_line(message.chat_name, NAME_CHARS),
    )


def _log_ids(message: IncomingMessage) -> dict[str, Any]:
    return {"chat_id": message.chat_id, "user_id": message.sender_id}


def _command_in(channel: Channel, message: IncomingMessage) -> TypedCommand | None:
    command = parse_command(
        message.text,
        COMMANDS,
        bot_name=channel.bot_name,
        mentioned=message.other_mentions,
        bot_mention_at=message.bot_mention_at,
    )
    # What follows /start comes from a link that the tenant made, and is for its agent.
    return None if command and command.name == "start" and command.argument else command


def _is_addressed(channel: Channel, message: IncomingMessage) -> bool:
    if message.mentions_bot:
        return True
    command = _command_in(channel, message)
    if names_waiting_call(channel, message.chat_id, command):
        return True
    return message.replies_to_bot and not (command and command.for_another_bot)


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


def _digests(
    channel: Channel, chat: Chat, message: IncomingMessage, *, is_first_version: bool
) -> tuple[str | None, str | None]:
    """The digest to store, and a second one whose presence also makes this message a duplicate.

    An edit can arrive before its original. The edit then replaces it, and the original is a duplicate.
    """
    own = _dedupe_digest(channel, chat, message, message.dedupe_key)
    as_edit = _dedupe_digest(channel, chat, message, f"edit of {message.message_id}")
    if not message.is_edit:
        return own, as_edit
    return (as_edit, as_edit) if is_first_version else (own, own)


def _dedupe_digest(channel: Channel, chat: Chat, message: IncomingMessage, key: str) -> str | None:
    """Uses the platform's chat id, so a redelivery is recognised even after the channel's group setting
    has changed. For the API it uses our own chat's id: a caller's ids are unique only per chat."""
    return _digest_at(channel, chat.pk if channel.platform == API_SERVER else message.chat_id, key)


def _digest_at(channel: Channel, place: str, key: str) -> str | None:
    return key_digest(json.dumps([channel.pk, place, key])) if key else None


def _new_inbound(
    state: ChatState,
    channel: Channel,
    sender: ChannelUser,
    message: IncomingMessage,
    digest: str | None,
    is_unprompted: bool,
) -> InboundMessage:
    label = [name_in_label(str(sender))] if state.chat.is_shared else []
    if state.chat.agent.tells_time:
        label.append(local_stamp(state.now, state.chat.zone_name))
    label += label_parts(state.chat, message)
    if is_unprompted and not state.chat.paused_at:
        label.append(MAY_STAY_SILENT)
    unnamed = list(dict.fromkeys(map(storable, message.unnamed_ids)))[:_MAX_UNNAMED_IDS]
    if not sender.name and channel.platform in ADAPTERS and ADAPTERS[channel.platform].looks_up_names:
        unnamed.insert(0, sender.external_id)
    sent_at = None if message.is_edit else message.sent_at  # an edit has its original's time
    return InboundMessage(
        tenant_id=state.chat.tenant_id,
        chat=state.chat,
        dedupe_digest=digest,
        sender=sender.contact,
        sender_external_id=sender.external_id,
        is_anonymous=message.is_anonymous,
        is_unprompted=is_unprompted,
        text=whole_text(message)[: settings.THROUGHLINE_MAX_MESSAGE_CHARS],
        label=" ".join("; ".join(label).split()),
        external_id=message.message_id,
        thread_id=message.thread_id,
        album_id=message.album_id,
        sent_at=datetime.fromtimestamp(sent_at, UTC) if sent_at else None,
        may_be_batched=bool(message.forwards or message.attachments) and channel.platform != API_SERVER,
        files_digest=files_digest(message),
        unnamed_ids=unnamed,
        created_at=state.now,
    )
