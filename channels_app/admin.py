from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from channels_app.configure import merged_credentials, save_channel
from channels_app.models import Channel, ChannelUser, Delivery, DeliveryAttempt
from channels_app.models.channel import API_SERVER
from sessions_app.admin.base import RecordAdmin, RecordInline, SecretInput, TenantOwnedAdmin, TenantOwnedForm
from sessions_app.models import Chat


class ChannelForm(TenantOwnedForm):
    credentials = forms.JSONField(
        required=False,
        widget=SecretInput,
        help_text='A JSON object such as {"bot_token": "…"}, never shown again. Those left out are kept, '
        "unless the API base changes.",
    )

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        platform, given = values.get("platform") or self.instance.platform, values.get("credentials") or {}
        if not isinstance(given, dict):
            raise ValidationError({"credentials": "Expected a JSON object."})
        if platform and "credentials" not in self.errors:
            if "api_base" in self.changed_data:  # as for an agent's key: no saved secret follows a new URL
                self.instance.credentials = {}
            self.instance.credentials = merged_credentials(self.instance, platform, given)
        return values


@admin.register(Channel)
class ChannelAdmin(TenantOwnedAdmin):
    form = ChannelForm
    list_display = ("slug", "platform", "agent", "enabled")
    list_filter = ("platform", "enabled")
    list_select_related = ("agent",)
    readonly_fields = ("webhook_url", "bot_name")
    fixed_fields = ("tenant", "slug", "platform")

    def has_delete_permission(self, request: HttpRequest, obj: Channel | None = None) -> bool:
        """A channel with chats is disabled instead, since they refer to it by slug."""
        in_use = obj is not None and (
            obj.slug == API_SERVER or Chat.objects.filter(tenant_id=obj.tenant_id, channel=obj.slug).exists()
        )
        return not in_use and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Channel, form: Any, change: bool) -> None:
        save_channel(obj)


@admin.register(ChannelUser)
class ChannelUserAdmin(RecordAdmin):
    list_display = ("__str__", "external_id", "channel", "created_at")
    list_select_related = ("channel",)
    search_fields = ("name", "external_id")


class AttemptInline(RecordInline):
    model = DeliveryAttempt
    fields = readonly_fields = ("created_at", "formatted", "outcome", "detail")
    ordering = ("pk",)


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = ("created_at", "chat", "kind", "part", "state", "attempt_count", "error")
    list_filter = ("state", "kind", "fell_back_to_plain")
    list_select_related = ("chat",)
    search_fields = ("=id", "plain_text")
    inlines = (AttemptInline,)


@admin.register(DeliveryAttempt)
class DeliveryAttemptAdmin(RecordAdmin):
    list_display = ("created_at", "delivery", "outcome", "detail")
    list_filter = ("outcome",)
    list_select_related = ("delivery",)
