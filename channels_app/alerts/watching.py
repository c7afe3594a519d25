"""Looking at a tenant's bots, and telling its alert chat what is new.

An alert counts as told only once it has arrived. Until then it stays in line for as long as it is true.
"""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Least
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from channels_app.alerts import posting
from channels_app.alerts.findings import findings_of
from channels_app.alerts.incidents import News, news_for, open_keys
from channels_app.deliveries.line import parts_of
from channels_app.deliveries.withdrawing import WAITING
from channels_app.models import AlertChat, Delivery
from sessions_app.core.database import again_after_deadlock
from sessions_app.core.errors import WrongState
from sessions_app.core.signals import event_emitted
from sessions_app.events.health import HEALTH_EVENTS
from sessions_app.models import Event, Tenant
from sessions_app.scoping import tenant_scope

LOOK_TASK = "channels_app.tasks.look_for_alerts"
LOOK_EVERY = timedelta(minutes=10)  # for what gives no event, such as a model that was taken back
_LOOK_DURING_TROUBLE = timedelta(minutes=1)
_GATHER_FOR = timedelta(seconds=10)  # so that what breaks together is told together
_BETWEEN_ALERTS = timedelta(minutes=2)  # twice as long after each that did not arrive
_MOST_DOUBLINGS = 5
_MOST_LINES = 5  # of troubles, and of reliefs
_WORTH_A_LOOK = (*HEALTH_EVENTS, Event.Type.BUDGET_WARNING, Event.Type.BUDGET_EXHAUSTED)


@receiver(event_emitted)
def _look_soon(event: Event, **signal: Any) -> None:
    def bring_forward() -> None:
        soon = Value(timezone.now() + _GATHER_FOR)
        with tenant_scope(event.tenant_id):
            # Even if it is due, so as to wait for a look under way, which may have missed this.
            AlertChat.objects.exclude(due_at=None).update(due_at=Least("due_at", soon))

    if event.type in _WORTH_A_LOOK:
        transaction.on_commit(bring_forward, robust=True)  # when no chat is locked any more


@again_after_deadlock
@transaction.atomic
def look(tenant_id: str) -> None:
    alerts, now = posting.lock_alert_chat(tenant_id), timezone.now()
    if not (alerts and alerts.channel and alerts.is_due(now)) or alerts.tenant.suspended_at:
        return
    with translation.override(alerts.tenant.language):
        findings = findings_of(alerts.tenant, alerts.channel)
        is_waiting = _follow_last(alerts)
        news = news_for(alerts.told, findings, now)
        if is_waiting and not _is_same_news(alerts, news):
            posting.withdraw(alerts)
            is_waiting = _follow_last(alerts)
        if not (is_waiting or news):
            alerts.update(told=news.known)
        elif not is_waiting and _has_rested(alerts, now):
            _tell(alerts, news, now)
    is_calm = not (alerts.delivery_id or open_keys(alerts.told) or any(one.trouble for one in findings))
    alerts.set_due(now + (LOOK_EVERY if is_calm else _LOOK_DURING_TROUBLE))


def _follow_last(alerts: AlertChat) -> bool:
    """Records how the last alert ended. Returns whether it is still under way."""
    if not alerts.delivery_id:
        return False
    first = Delivery.objects.filter(pk=alerts.delivery_id).first()
    parts = list(parts_of(first).order_by("number")) if first else []
    if any(one.state in WAITING or one.lease for one in parts):
        alerts.update(problem=next((one.cause for one in parts if one.cause), ""))
        return True
    if first and first.state == Delivery.State.SENT:
        alerts.update(told=alerts.telling, misses=0, problem="")
    else:
        alerts.update(misses=alerts.misses + 1)
        if first and first.state == Delivery.State.FAILED:
            alerts.update(problem=first.cause)
    alerts.update(delivery_id="", telling={})
    return False


def _is_same_news(alerts: AlertChat, news: News) -> bool:
    return bool(news) and open_keys(alerts.telling) == open_keys(news.known)


def _has_rested(alerts: AlertChat, now: datetime) -> bool:
    pause = _BETWEEN_ALERTS * 2 ** min(alerts.misses, _MOST_DOUBLINGS)
    return alerts.tried_at is None or abs(now - alerts.tried_at) >= pause


def _tell(alerts: AlertChat, news: News, now: datetime) -> None:
    try:
        first = posting.post(alerts, _text(alerts.tenant, news))
    except WrongState as error:
        alerts.update(problem=error.detail)
    except ValidationError as error:
        alerts.update(problem=" ".join(error.messages))
    else:
        alerts.update(delivery_id=first.pk, telling=news.known, tried_at=now)


def _text(tenant: Tenant, news: News) -> str:
    lines = [_("Alert for %(tenant)s") % {"tenant": tenant.slug}]
    for sign, texts in (("⚠️", news.troubles), ("✅", news.reliefs)):
        lines += [f"{sign} {text}".replace("。 ", "。") for text in texts[:_MOST_LINES]]
        if more := len(texts[_MOST_LINES:]):
            lines.append(f"{sign} " + _("And %(count)d more.") % {"count": more})
    if news.troubles and settings.THROUGHLINE_PUBLIC_URL:
        lines.append(f"{settings.THROUGHLINE_PUBLIC_URL}/admin/")
    return "\n".join(lines)
