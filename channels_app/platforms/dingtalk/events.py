"""Turning a robot message, from a callback or a stream, into events."""

from typing import Literal

from channels_app.platforms.base import Account, Event, IncomingMessage, Malformed
from channels_app.platforms.dingtalk.content import read_content, unreadable
from channels_app.platforms.dingtalk.mentions import read_words
from channels_app.platforms.dingtalk.quotes import quotes_bot, read_quote
from channels_app.platforms.dingtalk.routes import read_route
from channels_app.platforms.payload import Fields

_CHAT_TYPES: dict[str, Literal["dm", "group"]] = {"1": "dm", "2": "group"}
_QUOTA_SPENT = "20001"
_WITHHELD = "message withheld because DingTalk's quota is spent (20001)"


def read_event(message: Fields, account: Account) -> list[Event]:
    is_withheld = str(message.data.get("errorCode")) == _QUOTA_SPENT
    if is_withheld and "senderId" not in message:
        raise Malformed("DingTalk withheld the message's content: the organisation's quota is spent (20001).")
    is_a_message = is_withheld or "msgtype" in message
    if not is_a_message or (chat_type := _CHAT_TYPES.get(message.id("conversationType"))) is None:
        return []
    bot_id, sender_id = message.optional_text("chatbotUserId"), message.id("senderId")
    if sender_id == bot_id:
        return []
    mentioned = {user.optional_text("dingtalkId") for user in message.children("atUsers")}
    mentions_bot = message.flag("isInAtList") or (bool(bot_id) and bot_id in mentioned)
    content = unreadable(_WITHHELD) if is_withheld else read_content(message.data)
    words = read_words(
        content.items,
        account.credentials.get("bot_name", ""),
        len(mentioned | {bot_id}) if mentions_bot else 0,
    )
    return [
        IncomingMessage(
            dedupe_key=message.id("msgId"),
            chat_type=chat_type,
            chat_id=message.id("conversationId"),
            sender_id=sender_id,  # outsiders have no staff id, nor has anyone until the robot is published
            text=words.text,
            message_id=message.id("msgId"),
            sender_name=message.optional_text("senderNick"),
            chat_name=message.optional_text("conversationTitle"),
            mentions_bot=mentions_bot,
            bot_mention_at=words.bot_mention_at,
            replies_to_bot=quotes_bot(message.data),
            other_mentions=words.other_mentions,
            attachments=content.attachments,
            quote=read_quote(message.data),
            forwards=content.forwards,
            route=read_route(message, account, is_dm=chat_type == "dm"),
        )
    ]
