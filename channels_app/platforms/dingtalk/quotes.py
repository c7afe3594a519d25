"""The message that another replies to."""

from dataclasses import replace

from channels_app.platforms.base import Quote
from channels_app.platforms.dingtalk.content import Data, fields_of, first_text, read_inner
from channels_app.platforms.payload import dig


def read_quote(message: Data) -> Quote | None:
    quoted, sender_name = _quoted(message), first_text(_quoted(message), "senderNick")
    message_id = first_text(quoted, "msgId") or first_text(message, "originalMsgId")
    if quotes_bot(message):  # a proactive send is known to us by its receipt
        message_id = first_text(message, "originalProcessQueryKey") or message_id
    if not quoted:
        text = first_text(fields_of(message), "quoteContent")
        return Quote(text, message_id) if text or message_id else None
    quote = read_inner(quoted, first_text(message, "robotCode")).as_quote(sender_name)
    is_left_out = not quote.text and all(one.kind == "other" for one in quote.attachments)
    if is_left_out and message_id and "fileName" not in fields_of(quoted):
        return Quote(message_id=message_id, sender_name=sender_name)  # it may be one that we have stored
    return replace(quote, message_id=message_id)


def quotes_bot(message: Data) -> bool:
    author = first_text(_quoted(message), "senderId")
    return bool(author) and author == message.get("chatbotUserId")


def _quoted(message: Data) -> Data:
    return dig(fields_of(message), dict, "repliedMsg") or dig(message, dict, "quoteMessage") or {}
