"""The app's one slash command, which stands in for all of ours: Slack keeps "/" for itself."""

from typing import Any

from channels_app.platforms.base import Destination, IncomingMessage
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields
from channels_app.platforms.slack.api import SlackApi
from channels_app.platforms.slack.text import Decoder

_RESPONSE_HOSTS = ["hooks.slack.com"]


def read_command(command: Fields) -> IncomingMessage:
    """Its `user_name` is a login, which must not replace the name that people see."""
    channel, trigger = command.id("channel_id"), command.id("trigger_id")
    is_direct = channel.startswith("D") or command.optional_text("channel_name") == "directmessage"
    decoder = Decoder()
    text = decoder.read(command.optional_text("text"))
    return IncomingMessage(
        dedupe_key=f"{channel}:{trigger}",
        chat_type="dm" if is_direct else "group",
        chat_id=channel,
        sender_id=command.id("user_id"),
        text="/" + (text.text.strip().removeprefix("/") or "help"),
        message_id=trigger,
        mentions_bot=True,
        bot_mention_at=0,
        other_mentions=text.other_mentions,
        typed_anywhere=is_direct,
        unnamed_ids=decoder.unnamed_ids,
        reply_route={"command_id": trigger, "response_url": command.optional_text("response_url")},
    )


def respond(api: SlackApi, destination: Destination, content: dict[str, Any]) -> bool:
    """A command can be typed where the bot may not post. Show the reply to its sender alone, if possible."""
    url = destination.route.get("response_url", "")
    if destination.reply_to != destination.route.get("command_id") or not api.is_own_url(
        url, _RESPONSE_HOSTS
    ):
        return False
    api.transport.conceal(url)
    try:
        reply = api.transport.call("POST", url, content | {"response_type": "ephemeral"})
    except CallFailed:
        return False
    return reply.status == 200 and reply.body.get("ok") is not False
