"""Putting an alert in its chat's line, where at most one waits."""

from django.db.models import QuerySet

from channels_app.deliveries.withdrawing import withdraw_alerts
from channels_app.deliveries.writing_first import Draft, Outreach
from channels_app.models import AlertChat, Delivery
from sessions_app.conversations.outbox import Kind
from sessions_app.models import Chat


def lock_alert_chat(tenant_id: str) -> AlertChat | None:
    """Its chats are locked first, as they are by an erasure and by a group's move."""
    rows = AlertChat.objects.filter(tenant=tenant_id)
    if (unlocked := rows.select_related("channel").first()) is None:
        return None
    list(_written_to(unlocked).select_for_update(no_key=True).order_by("pk"))
    return AlertChat.objects.locked().filter(tenant=tenant_id).first()


def draft(alerts: AlertChat, text: str) -> Draft:
    """Raises if the channel is disabled, or has no such kind of chat."""
    assert alerts.channel
    assert alerts.channel.agent
    message = Outreach(alerts.chat_id, text, chat_type=alerts.chat_type, thread_id=alerts.thread_id)
    return Draft(alerts.channel, alerts.channel.agent, message, kind=Kind.ALERT)


def post(alerts: AlertChat, text: str) -> Delivery:
    """Returns its first part."""
    withdraw(alerts)
    return draft(alerts, text).post().deliveries[0]


def withdraw(alerts: AlertChat) -> None:
    for chat in _written_to(alerts):
        withdraw_alerts(chat)


def _written_to(alerts: AlertChat) -> QuerySet[Chat]:
    return alerts.chats.filter(member_id="", thread_id__in=("", alerts.thread_id))
