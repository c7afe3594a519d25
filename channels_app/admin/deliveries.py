from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.deliveries.staff_actions import retry
from channels_app.models import Delivery, DeliveryAttempt
from sessions_app.admin.common.actions import Caution, RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge_column, said_column, worded_column
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.waiting import wait_briefly


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = (
        "created_at",
        "chat",
        "kind",
        said_column("plain_text", "Text"),
        badge_column("state"),
        worded_column("cause"),
    )
    list_filter = ("state", "kind", ("created_at", DaysFilter))
    list_select_related = ("chat",)
    said_field = "plain_text"
    transcript_fields = ("plain_text", "formatted_text", "error")
    panel_template, panel_is_live, folds_fields = "admin/conversations/delivery.html", True, True

    def panel_context(self, request: HttpRequest, row: Delivery) -> dict[str, Any]:
        return {"attempts": row.attempts.order_by("-pk")[:50]}

    @RowAction(gettext_lazy("Retry"), "replay", when=lambda delivery: delivery.is_unsent, in_bulk=True)
    def retry(self, request: HttpRequest, delivery: Delivery) -> str:
        retry(delivery)
        # A platform that held it back will often do so again, at once.
        pending = Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.PENDING)
        wait_briefly(request, lambda: not pending.exists())
        delivery.refresh_from_db()
        if delivery.is_unsent:
            return Caution(
                _("It was tried again, and is still not sent: %(cause)s") % {"cause": worded(delivery.cause)}
            )
        if delivery.state == Delivery.State.SENT:
            return _("It was sent.")
        return Caution(_("It is not sent yet, and will be tried again. Its state will show the result."))


@admin.register(DeliveryAttempt)
class DeliveryAttemptAdmin(RecordAdmin):
    list_display = ("created_at", "delivery", badge_column("outcome"), said_column("detail"))
    list_filter = ("outcome",)
    list_select_related = ("delivery",)
    transcript_fields = ("detail",)
