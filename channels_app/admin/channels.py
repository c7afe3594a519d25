from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.accounts.configure import delete_channel, is_in_use, save_channel
from channels_app.accounts.health import check_channel
from channels_app.admin.channel_form import PREFIX, form_for, listening_fields
from channels_app.admin.weixin_login import WeixinLoginPages
from channels_app.models import Channel, ChannelUser, Connection, LogEntry, Route
from channels_app.models.channel import API_SERVER, WEB_SETTINGS, credentials_of
from channels_app.platforms.registry import ADAPTERS, is_hosted
from sessions_app.admin.agents.kinds import FormPerKindAdmin
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge_column, list_url, page_url, worded_column
from sessions_app.admin.common.health import HealthFilter, health_column, outcome_of
from sessions_app.admin.common.scope import may
from sessions_app.models import Chat
from sessions_app.tenants.staff import Right


@admin.register(Channel)
class ChannelAdmin(WeixinLoginPages, FormPerKindAdmin):
    kind_field = "platform"
    list_display = ("slug", "platform", "agent", "mode", "access", health_column)
    list_filter = (HealthFilter, "platform", "enabled")
    list_select_related = ("agent", "connection")
    ordering = ("slug",)
    fixed_fields = ("tenant", "slug", "platform")
    panel_template = "admin/channels/channel.html"

    def _platform(self, request: HttpRequest, channel: Model | None) -> str:
        chosen = self.kind_of(request, channel)
        return chosen if chosen in (*ADAPTERS, API_SERVER) else ""

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        platform = self._platform(request, obj)
        if not platform:
            return [(None, {"fields": ("tenant", "platform")})]
        secrets = [PREFIX + one.name for one in credentials_of(platform)]
        if obj and obj.encrypted_credentials:
            secrets.append("remove_credentials")
        has_groups = platform == API_SERVER or ADAPTERS[platform].capabilities.groups
        can_stream = platform != API_SERVER and ADAPTERS[platform].capabilities.previews
        if not self.has_change_permission(request, obj):
            secrets = []
        sections = {
            None: ["tenant", "platform", "slug", "agent", "enabled", *(["streaming"] if can_stream else [])],
            _("Connection"): []
            if platform == API_SERVER or is_hosted(platform)
            else ["mode", *secrets, "api_base"],
            _("Web chat"): [*WEB_SETTINGS, *secrets] if is_hosted(platform) else [],
            _("Who may talk"): ["access", "allowlist", "admins"],
            _("Limits for each user"): ["messages_per_minute", "jobs_per_user", "job_runs_per_day"],
            _("Groups"): ["group_sessions", "group_control", *listening_fields(platform)]
            if has_groups
            else [],
        }
        return [(title, {"fields": names}) for title, names in sections.items() if names]

    def get_form(
        self, request: HttpRequest, obj: Model | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        return super().get_form(
            request, obj, change, **kwargs | {"form": form_for(self._platform(request, obj))}
        )

    def related_lists(self, row: Channel) -> dict[str, str]:
        may_log_in = row.platform == "weixin" and may(Right.MANAGE, row=row)
        return ({_("Log in by QR code"): page_url(row, "weixin_login")} if may_log_in else {}) | {
            _("Whole log"): list_url(LogEntry, channel__id__exact=row.pk),
            _("Users"): list_url(ChannelUser, channel__id__exact=row.pk),
            _("Chats"): list_url(Chat, tenant__id__exact=row.tenant_id, channel=row.slug),
        }

    def panel_context(self, request: HttpRequest, row: Channel) -> dict[str, Any]:
        row = Channel.objects.get(pk=row.pk)  # an invalid form has left its values on `row`
        url = row.webhook_url if self.has_change_permission(request, row) else row.masked_webhook_url
        return {
            "stored": row,
            "webhook_url": url,
            "chat_url": row.page_url and request.build_absolute_uri(row.page_url),
            "log": row.log.order_by("-created_at")[:8],
        }

    @RowAction(
        gettext_lazy("Check connection"),
        "network_check",
        when=lambda channel: channel.platform != API_SERVER,
        in_bulk=True,
    )
    def check_connection(self, request: HttpRequest, channel: Channel) -> str:
        return outcome_of(check_channel(channel), channel)

    def why_undeletable(self, row: Channel) -> str:
        return _("It has chats or is built in. Disable it instead.") if is_in_use(row) else ""

    def save_model(self, request: HttpRequest, obj: Channel, form: Any, change: bool) -> None:
        save_channel(obj)

    def delete_model(self, request: HttpRequest, obj: Channel) -> None:
        delete_channel(obj)


@admin.register(LogEntry)
class LogEntryAdmin(RecordAdmin):
    list_display = (
        "created_at",
        "channel",
        badge_column("what"),
        "chat_id",
        "user_id",
        worded_column("detail"),
    )
    list_filter = ("what",)
    list_select_related = ("channel",)
    link_filters = ("channel",)
    search_fields = ("=chat_id", "=user_id", "detail")


@admin.register(Connection)
class ConnectionAdmin(RecordAdmin):
    list_display = ("channel", "connected_at", "lease_ends_at", worded_column("error"))
    list_select_related = ("channel",)


@admin.register(Route)
class RouteAdmin(RecordAdmin):
    list_display = ("external_id", "channel")
    list_select_related = ("channel",)
