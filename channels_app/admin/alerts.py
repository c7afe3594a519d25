"""The page of the chat that is told when a tenant's bots break."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.alerts.configure import (
    check_alert_chat,
    remove_alert_chat,
    save_alert_chat,
    send_test_alert,
    warnings_about,
)
from channels_app.models import Delivery
from channels_app.models.alert import AlertChat, can_notify
from channels_app.platforms.registry import ADAPTERS
from sessions_app.admin.common.actions import Caution, RowAction
from sessions_app.admin.common.base import TenantOwnedAdmin
from sessions_app.admin.common.display import list_url, page_url, worded_column
from sessions_app.admin.common.forms import TenantOwnedForm
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.waiting import wait_briefly
from sessions_app.conversations.outbox import Kind
from sessions_app.models import Chat

_LATEST = 10


class AlertChatForm(TenantOwnedForm):
    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if self.errors:
            return values
        tenant_id = values["channel"].tenant_id
        if self.instance._state.adding and AlertChat.objects.filter(tenant=tenant_id).exists():
            raise ValidationError(_("This tenant has a chat for alerts already. Change that one."))
        if {"channel", "chat_id"} & set(self.changed_data) and "chat_type" not in self.changed_data:
            values["chat_type"] = ""  # it was the earlier chat's
        wanted = AlertChat(**values | {"tenant": values["channel"].tenant})
        check_alert_chat(wanted)
        return values | {"chat_id": wanted.chat_id, "chat_type": wanted.chat_type}


@admin.register(AlertChat)
class AlertChatAdmin(TenantOwnedAdmin):
    form = AlertChatForm
    fields = ("tenant", "channel", "chat_id", "chat_type", "thread_id")
    list_display = ("__str__", "chat_id", worded_column("problem"))
    list_select_related = ("channel",)
    panel_template, panel_is_live = "admin/channels/alert_chat.html", True

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_foreignkey(db_field, request, **kwargs)
        if db_field.name == "channel":
            field.queryset = field.queryset.filter(platform__in=list(filter(can_notify, ADAPTERS)))
            hint = _("It is easier to open the chat under Chats, and press “Send alerts here”.")
            field.help_text = f"{field.help_text} {hint}"
        return field

    def related_lists(self, row: AlertChat) -> dict[str, str]:
        return {_("Choose from the chats"): list_url(Chat, tenant__id__exact=row.tenant_id)}

    def panel_context(self, request: HttpRequest, row: AlertChat) -> dict[str, Any]:
        stored = AlertChat.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        sent = Delivery.objects.filter(chat__in=stored.chats, kind=Kind.ALERT, part=1)
        return {
            "stored": stored,
            "chat": stored.chats.order_by("member_id", "thread_id").first(),
            "warnings": warnings_about(stored),
            "latest": sent.order_by("-pk")[:_LATEST],
        }

    def save_model(self, request: HttpRequest, obj: AlertChat, form: Any, change: bool) -> None:
        save_alert_chat(obj)

    def delete_model(self, request: HttpRequest, obj: AlertChat) -> None:
        remove_alert_chat(obj.tenant_id)

    def response_post_save_add(self, request: HttpRequest, obj: AlertChat) -> HttpResponse:
        return HttpResponseRedirect(page_url(obj))  # which has its warnings, and the test

    response_post_save_change = response_post_save_add

    @RowAction(gettext_lazy("Send a test"), "send", when=lambda alerts: alerts.channel_id)
    def test(self, request: HttpRequest, alerts: AlertChat) -> str:
        sent = Delivery.objects.filter(pk=send_test_alert(alerts.tenant).pk)
        wait_briefly(request, lambda: not sent.filter(state=Delivery.State.PENDING, cause="").exists())
        delivery = sent.get()
        if delivery.state == Delivery.State.SENT:
            return _("The platform took the test. Look for it in the chat.")
        if delivery.cause:
            return Caution(_("It failed: %(cause)s") % {"cause": worded(delivery.cause)})
        return Caution(_("It is waiting to be sent. Its state will show the result."))
