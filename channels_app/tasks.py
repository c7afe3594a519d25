from celery import shared_task

from channels_app.commands.menu import publish_menu
from channels_app.deliveries.outbox import DELIVER_TASK
from channels_app.deliveries.sending import deliver_next
from channels_app.models import Delivery
from sessions_app.scoping import tenant_scope
from sessions_app.waking import wake_overdue


@shared_task
def deliver_chat(tenant_id: str, chat_id: str) -> None:
    with tenant_scope(tenant_id):
        deliver_next(chat_id)


@shared_task
def sweep_deliveries() -> None:
    wake_overdue(Delivery.objects.all(), DELIVER_TASK, "chat_id")


@shared_task
def publish_command_menu(tenant_id: str, channel_id: str) -> None:
    with tenant_scope(tenant_id):
        publish_menu(channel_id)
