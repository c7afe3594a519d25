"""Turning a verified payload into events."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from channels_app.platforms.base import Bot, Event, Handshake, IncomingMessage, Quote
from channels_app.platforms.feishu import cards
from channels_app.platforms.feishu.content import BUNDLE, CARD, SYSTEM, add_content
from channels_app.platforms.feishu.rich_text import RichText
from channels_app.platforms.feishu.webhook import is_handshake
from channels_app.platforms.payload import Fields, dig, object_or_empty

_CHAT_TYPES: dict[str, Literal["dm", "group"]] = {"p2p": "dm", "group": "group", "topic_group": "group"}
_RECEIVED, _EDITED = "im.message.receive_v1", "im.message.updated_v1"


def read_event(payload: Fields, bot: Callable[[], Bot]) -> list[Event]:
    if is_handshake(payload.data):
        return [Handshake(json.dumps({"challenge": payload.text("challenge")}).encode())]
    header = payload.optional_child("header")
    event_type = header.optional_text("event_type")
    if event_type not in (_RECEIVED, _EDITED):
        return []
    event = payload.child("event")
    if event_type == _EDITED and "sender" not in event:
        return []
    sender, message = event.child("sender"), event.child("message")
    chat_type = _CHAT_TYPES.get(message.text("chat_type"))
    is_from_a_person = sender.optional_text("sender_type") in ("user", "")
    if chat_type is None or not is_from_a_person or message.data.get("message_type") == SYSTEM:
        return []
    incoming = _message(message, chat_type, sender.child("sender_id").id("open_id"), bot)
    if event_type == _RECEIVED:
        return [incoming]
    edition = message.id("update_time") if "update_time" in message else header.id("event_id")
    return [replace(incoming, is_edit=True, dedupe_key=f"{incoming.message_id}:{edition}")]


def _message(
    message: Fields, chat_type: Literal["dm", "group"], sender_id: str, bot: Callable[[], Bot]
) -> IncomingMessage:
    message_id, mentions = message.id("message_id"), message.data.get("mentions")
    message_type, content = dig(message.data, str, "message_type") or "", dig(message.data, str, "content")
    own = RichText(message_id, mentions, bot)
    unnamed_ids: tuple[str, ...] = ()
    forwards: tuple[Quote, ...] = ()
    if message_type == BUNDLE or (message_type == CARD and cards.is_left_out(object_or_empty(content))):
        forwards = (Quote(message_id=message_id),)
    elif message_type == CARD:  # an app wrote it, and the sender passes it on
        card = RichText(message_id, mentions, bot=None)
        add_content(card, CARD, content)
        forwards, unnamed_ids = (Quote(card.words.text, attachments=card.attachments),), card.unnamed_ids
    else:
        add_content(own, message_type, content)
        unnamed_ids = own.unnamed_ids
    return IncomingMessage(
        dedupe_key=message_id,  # a redelivery can have a new event_id
        chat_type=chat_type,
        chat_id=message.id("chat_id"),
        sender_id=sender_id,
        text=own.words.text,
        message_id=message_id,
        thread_id=message.optional_text("thread_id"),
        mentions_bot=own.mentions_bot,
        bot_mention_at=own.words.bot_mention_at,
        other_mentions=own.words.other_mentions,
        attachments=own.attachments,
        quote=_quote(message),
        forwards=forwards,
        unnamed_ids=unnamed_ids,
    )


def _quote(message: Fields) -> Quote | None:
    parent_id = message.optional_text("parent_id")
    # In a topic, a message that quotes nothing has the topic's first message as its parent.
    if message.optional_text("thread_id") and message.optional_text("root_id") in (parent_id, ""):
        return None
    return Quote(message_id=parent_id) if parent_id else None
