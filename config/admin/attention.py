"""The dashboard's counts of rows that need attention."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, Model, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from channels_app.models import ChannelUser, Delivery
from cron_app.models import Job
from sessions_app.admin.common.display import list_url
from sessions_app.conversations.approvals import awaiting_staff
from sessions_app.conversations.takeover import waiting_chats
from sessions_app.models import Approval, Chat, Tenant, Turn

_FAILURES_SHOWN_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Item:
    text: str
    url: str
    count: int


def needing_attention(tenant: Tenant | None) -> list[Item]:
    own = {"tenant__id__exact": tenant.pk} if tenant else {}

    def item(text: str, rows: QuerySet, **query: Any) -> Item:
        return Item(text, list_url(rows.model, **query, **own), rows.count())

    def where(text: str, model: type[Model], **lookups: object) -> Item:
        return item(text, model._default_manager.filter(**lookups), **lookups)

    since = timezone.localtime() - _FAILURES_SHOWN_FOR
    since = since.replace(hour=0, minute=0, second=0, microsecond=0)
    troubled = Delivery.objects.filter(error__gt="")  # this condition matches a partial index
    counted = [
        Item(_("Waiting for a person"), reverse("admin:inbox"), waiting_chats().count()),
        Item(_("Tool calls waiting for staff"), reverse("admin:inbox"), awaiting_staff().count()),
        item(
            _("Tool calls denied this week, with nobody to ask"),
            Approval.objects.filter(decided_by=Approval.By.NOBODY_TO_ASK, created_at__gte=since),
            decided_by__exact=Approval.By.NOBODY_TO_ASK,
            created_at_from=since.date(),
        ),
        item(
            _("Failed deliveries this week"),
            troubled.filter(state=Delivery.State.FAILED, created_at__gte=since),
            state__exact="failed",
            created_at_from=since.date(),
        ),
        item(_("Held deliveries"), troubled.filter(state=Delivery.State.HELD), state__exact="held"),
        where(_("Paused jobs"), Job, state__exact="paused"),
        item(
            _("Waiting pairings"),
            ChannelUser.objects.filter(pairing_expires_at__gt=timezone.now()),
            code="valid",
        ),
        where(_("Chats taken over"), Chat, paused_at__isnull=False),
    ]
    fell_back = Turn.objects.filter(fallback__gt="", created_at__gte=since)
    for cause, count in (
        fell_back.values_list("fallback_cause").annotate(Count("pk")).order_by("fallback_cause")
    ):
        text = _("Turns that a fallback answered this week, because %(why)s")
        url = list_url(Turn, fallback_cause=cause, created_at_from=since.date(), **own)
        counted.append(Item(text % {"why": Turn(fallback_cause=cause).why_it_fell_back}, url, count))
    return [one for one in counted if one.count]
