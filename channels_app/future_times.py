"""This app's part in correcting stored times that are ahead of the clock."""

from datetime import timedelta

from channels_app.alerts.watching import LOOK_EVERY
from channels_app.deliveries import sending
from channels_app.deliveries.previews.stored import LONGEST_WAIT
from channels_app.inbound.access import CODE_LASTS
from channels_app.inbound.connectors import supervisor
from channels_app.models import (
    AlertChat,
    Channel,
    ChannelUser,
    Connection,
    Delivery,
    GroupAlbum,
    StoredPreview,
)
from channels_app.upkeep import TRY_AGAIN_AFTER
from sessions_app.future_times import TimeCheck


def correct_channel_times(check: TimeCheck) -> None:
    check.cap(Connection.objects.all(), "lease_ends_at", supervisor.LEASE)
    check.cap(Connection.objects.all(), "refused_at")
    for field in ("bot_checked_at", "unhealthy_since", "credentials_tried_at"):
        check.cap(Channel.objects.all(), field)
    check.end_wait(Channel.objects.all(), "due_at", TRY_AGAIN_AFTER)
    unsent = Delivery.objects.filter(state__in=(Delivery.State.PENDING, Delivery.State.HELD))
    for field in ("held_at", "retried_at"):
        check.cap(unsent, field)
    check.cap(Delivery.objects.exclude(lease=""), "due_at", sending.LEASE)
    longest_wait = timedelta(seconds=sending.LONGEST_RETRY_AFTER_SECONDS)
    check.end_wait(Delivery.objects.filter(lease=""), "due_at", longest_wait)
    check.end_wait(StoredPreview.objects.all(), "due_at", LONGEST_WAIT)
    check.cap(ChannelUser.objects.all(), "pairing_expires_at", CODE_LASTS)
    check.end_wait(AlertChat.objects.all(), "due_at", LOOK_EVERY)
    check.cap(GroupAlbum.objects.all(), "created_at")
