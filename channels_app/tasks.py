from contextlib import suppress

from celery import shared_task

from channels_app.accounts import health
from channels_app.alerts.watching import LOOK_TASK, look
from channels_app.deliveries.line import DELIVER_TASK
from channels_app.deliveries.previews import stored
from channels_app.deliveries.sending import deliver_next
from channels_app.inbound.albums import forget_old_albums
from channels_app.inbound.holding import catch_up
from channels_app.models import AlertChat, Channel, Delivery
from channels_app.upkeep import UPKEEP_TASK, review_all, run_upkeep
from sessions_app.core.log_context import logged_as
from sessions_app.core.waking import Sweep
from sessions_app.models import Chat
from sessions_app.scoping import tenant_scope

_sweep_deliveries = Sweep(
    lambda now: Delivery.objects.filter(tenant__suspended_at=None), DELIVER_TASK, "chat_id"
)
_sweep_previews = Sweep(lambda now: stored.abandoned(), stored.REMOVE_TASK)
_sweep_channels = Sweep(lambda now: Channel.objects.filter(tenant__suspended_at=None), UPKEEP_TASK)
_sweep_alert_chats = Sweep(lambda now: AlertChat.objects.filter(tenant__suspended_at=None), LOOK_TASK)


@shared_task
def deliver_chat(tenant_id: str, chat_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(chat_id=chat_id), suppress(Chat.DoesNotExist):
        deliver_next(chat_id)


@shared_task
def sweep_deliveries() -> None:
    _sweep_deliveries()


@shared_task
def remove_preview(tenant_id: str, preview_id: str) -> None:
    with tenant_scope(tenant_id), suppress(Chat.DoesNotExist):
        stored.remove(preview_id)


@shared_task
def sweep_previews() -> None:
    _sweep_previews()


@shared_task
def keep_up_channel(tenant_id: str, channel_id: str) -> None:
    with tenant_scope(tenant_id), logged_as(channel_id=channel_id):
        catch_up(tenant_id)  # in case the command that ends a move was interrupted
        run_upkeep(channel_id)


@shared_task
def sweep_channels() -> None:
    _sweep_channels()
    forget_old_albums()
    _sweep_alert_chats()


@shared_task
def look_for_alerts(tenant_id: str, alert_chat_id: str) -> None:
    with tenant_scope(tenant_id):
        look(tenant_id)


@shared_task
def review_channels() -> None:
    review_all()


@shared_task
def review_health() -> None:
    health.review_channels()
