"""The tables of channels, their users, connections, deliveries and log."""

from channels_app.models.album import GroupAlbum
from channels_app.models.alert import AlertChat
from channels_app.models.channel import Channel
from channels_app.models.connection import Connection, Route
from channels_app.models.day_count import DayCount
from channels_app.models.delivery import Delivery, DeliveryAttempt
from channels_app.models.group import GroupThread, OverheardMessage
from channels_app.models.held import HeldPayload
from channels_app.models.log import LogEntry
from channels_app.models.preview import StoredPreview
from channels_app.models.user import ChannelUser

__all__ = [
    "AlertChat",
    "Channel",
    "ChannelUser",
    "Connection",
    "DayCount",
    "Delivery",
    "DeliveryAttempt",
    "GroupAlbum",
    "GroupThread",
    "HeldPayload",
    "LogEntry",
    "OverheardMessage",
    "Route",
    "StoredPreview",
]
