"""Routes: the tokens and addresses that a platform needs from us in order to send to a chat."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from channels_app.models import Channel, Route
from channels_app.platforms.base import Destination, IncomingMessage
from channels_app.platforms.registry import ADAPTERS
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.statements import Query
from sessions_app.models import Chat
from sessions_app.models.changes import readable_secret
from sessions_app.texts.speaking import say

# The key, in a route's values, of {message id: [time received, its `reply_route`]}, oldest first.
_REPLIES = "replies"
_MAX_REPLY_ROUTES = 100
_REPLY_ROUTE_SECONDS = 3600  # Slack's expire after 30 minutes


def channel_with_route(tenant_id: Any, slug: Any, external_chat_id: Any) -> QuerySet[Channel]:
    """The channel, annotated with the chat's route for `destination_of`."""
    route = Route.objects.filter(channel=OuterRef("pk"), external_id=external_chat_id)
    channels = Channel.objects.filter(tenant_id=tenant_id, slug=slug)
    return channels.annotate(encrypted_route=Subquery(route.values("encrypted_values")))


_CHANNEL_WITH_ROUTE = Query(channel_with_route)


def channel_for(chat: Chat) -> Channel:
    return _CHANNEL_WITH_ROUTE.get(chat.tenant_id, chat.channel, chat.external_id)


def remember_route(channel: Channel, message: IncomingMessage) -> None:
    if message.route or message.reply_route:
        route = Route.objects.locked().get_or_create(
            tenant_id=channel.tenant_id, channel=channel, external_id=message.chat_id
        )[0]
        values = readable_secret(route, "values") or {}
        replies = _pop_reply_routes(values)
        if message.reply_route:
            replies[message.message_id] = [timezone.now().timestamp(), dict(message.reply_route)]
        newest = dict(list(replies.items())[-_MAX_REPLY_ROUTES:])
        route.values = {**values, **message.route, **({_REPLIES: newest} if newest else {})}
        route.save()


def remember_first_route(channel: Channel, chat: Chat) -> None:
    """For a chat in which nobody has written."""
    if values := ADAPTERS[chat.platform].first_route(chat.chat_type, chat.external_id):
        route = Route.objects.locked().get_or_create(
            tenant_id=channel.tenant_id, channel=channel, external_id=chat.external_id
        )[0]
        route.values = dict(values)
        route.save()


def destination_of(channel: Channel, chat: Chat, thread_id: str = "", reply_to: str = "") -> Destination:
    """`channel` comes from `channel_for`."""
    sealed = vars(channel)["encrypted_route"]
    values = (readable_secret(Route(encrypted_values=sealed), "values") if sealed else None) or {}
    if reply := _pop_reply_routes(values).get(reply_to):
        values |= reply[1]
    return Destination(chat.chat_type, chat.external_id, thread_id, reply_to, values)


def _pop_reply_routes(values: dict[str, Any]) -> dict[str, Any]:
    """Remove the reply routes from a route's values, and return those that have not expired."""
    oldest = timezone.now().timestamp() - _REPLY_ROUTE_SECONDS
    return {message_id: one for message_id, one in values.pop(_REPLIES, {}).items() if one[0] > oldest}


def reach_warning(chat: Chat) -> str:
    """What to tell someone who schedules a message to this chat, if it may not arrive on time."""
    if chat.platform not in ADAPTERS:
        return ""
    if window := ADAPTERS[chat.platform].capabilities.send_window:
        return say("job_send_window", hours=window.hours, messages=window.messages)
    channel = channel_for(chat)
    try:
        if channel.adapter().can_send_unprompted(destination_of(channel, chat)):
            return ""
    except UnreadableSecret:
        return ""  # each delivery will say so
    return say("job_reply_only")
