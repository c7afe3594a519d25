from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.admin.people import LinkedPersonAdmin
from channels_app.admin.trail import trail_context
from channels_app.inbound.access import set_status
from channels_app.models import ChannelUser, Delivery, LogEntry
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.display import badge_column
from sessions_app.models import Chat, ChatType, InboundMessage

Status = ChannelUser.Status


class LiveCodeFilter(admin.SimpleListFilter):
    title, parameter_name = gettext_lazy("pairing code"), "code"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("valid", _("Still valid"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(pairing_expires_at__gt=timezone.now()) if self.value() else queryset


@admin.register(ChannelUser)
class ChannelUserAdmin(LinkedPersonAdmin):
    list_display = ("__str__", "external_id", "channel", badge_column("status"), "pairing_code", "created_at")
    list_filter = ("status", LiveCodeFilter)
    list_select_related = ("channel",)
    link_filters = ("channel",)
    search_fields = ("name", "external_id", "=pairing_code")
    panel_template, panel_is_live, folds_fields = "admin/people/channel_user.html", True, True

    def panel_context(self, request: HttpRequest, row: ChannelUser) -> dict[str, Any]:
        inbound = InboundMessage.objects.filter(sender_id=row.contact_id)
        chats = list(Chat.objects.filter(pk__in=inbound.values("chat_id")).order_by("-pk")[:20])
        sent = Delivery.objects.filter(chat__in=[chat for chat in chats if chat.chat_type == ChatType.DM])
        log = LogEntry.objects.filter(channel_id=row.channel_id, user_id=row.external_id)
        return (
            trail_context(request, inbound, log, sent)
            | {"chats": chats}
            | super().panel_context(request, row)
        )

    @RowAction(
        gettext_lazy("Approve"),
        "check_circle",
        when=lambda user: user.status != Status.APPROVED,
        in_bulk=True,
    )
    def approve(self, request: HttpRequest, user: ChannelUser) -> str:
        set_status(user, Status.APPROVED)
        return _("Approved.")

    @RowAction(gettext_lazy("Block"), "block", when=lambda user: user.status != Status.BLOCKED, in_bulk=True)
    def block(self, request: HttpRequest, user: ChannelUser) -> str:
        set_status(user, Status.BLOCKED)
        return _("Blocked.")

    @RowAction(
        gettext_lazy("Withdraw the decision"),
        "undo",
        when=lambda user: user.status in (Status.APPROVED, Status.BLOCKED),
        in_bulk=True,
    )
    def withdraw(self, request: HttpRequest, user: ChannelUser) -> str:
        set_status(user, Status.UNREVIEWED)
        return _("The channel's access rule decides again.")
