from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.admin.inbox import waiting_count
from config.version import running_version
from sessions_app.admin.common.display import list_url
from sessions_app.admin.common.scope import may
from sessions_app.tenants.staff import Right

_SET_UP = gettext_lazy("Set-up")
# The sidebar has two columns, and a long title takes both.
_GROUPS: tuple[tuple[Any, ...], ...] = (
    (
        gettext_lazy("Support"),
        (gettext_lazy("Sessions"), "forum", "sessions_app.Session"),
        (gettext_lazy("Chats"), "chat", "sessions_app.Chat"),
        (gettext_lazy("Channel users"), "group", "channels_app.ChannelUser"),
        (gettext_lazy("Contacts"), "contacts", "sessions_app.Contact"),
        (gettext_lazy("Memories"), "psychology", "sessions_app.Memory"),
        (gettext_lazy("Deliveries"), "outbox", "channels_app.Delivery"),
        (gettext_lazy("Jobs"), "schedule", "cron_app.Job"),
        (gettext_lazy("Approvals"), "verified_user", "sessions_app.Approval"),
        (gettext_lazy("Feedback"), "thumbs_up_down", "sessions_app.Feedback"),
        (gettext_lazy("Archived conversations"), "inventory_2", "sessions_app.ArchivedSession"),
    ),
    (
        _SET_UP,
        (gettext_lazy("Agents"), "smart_toy", "sessions_app.Agent"),
        (gettext_lazy("Models"), "neurology", "sessions_app.NamedModel"),
        (gettext_lazy("Channels"), "hub", "channels_app.Channel"),
        (gettext_lazy("Reset policies"), "restart_alt", "sessions_app.ResetPolicy"),
        (gettext_lazy("API keys"), "key", "sessions_app.ApiKey"),
        (gettext_lazy("Webhooks"), "webhook", "sessions_app.Webhook"),
        (gettext_lazy("Alerts"), "notifications", "channels_app.AlertChat"),
        (gettext_lazy("Operator models"), "share", "sessions_app.OperatorModel"),
    ),
    (
        gettext_lazy("Costs"),
        (gettext_lazy("Daily usage"), "calendar_month", "sessions_app.UsageDay"),
        (gettext_lazy("Budgets"), "savings", "sessions_app.Budget"),
        (gettext_lazy("Keep-warm states"), "mode_heat", "sessions_app.KeepWarm"),
    ),
    (
        gettext_lazy("Access"),
        (gettext_lazy("Tenants"), "domain", "sessions_app.Tenant"),
        (gettext_lazy("Staff"), "badge", "sessions_app.Membership"),
        (gettext_lazy("Invitations"), "person_add", "sessions_app.Invitation"),
        (gettext_lazy("Audit log"), "history", "sessions_app.AuditEntry"),
        (gettext_lazy("Logins"), "passkey", "auth.User"),
    ),
)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    top: list[dict[str, Any]] = [
        {"title": _("Dashboard"), "icon": "monitoring", "link": reverse("admin:index")}
    ]
    if may(Right.VIEW):
        count = waiting_count()
        top.append({"title": _("Inbox"), "icon": "inbox", "link": reverse("admin:inbox"), "badge": count})
        top.append({"title": _("Usage"), "icon": "payments", "link": reverse("admin:usage")})
    if may(Right.OPERATE):
        top.append({"title": _("Try it"), "icon": "play_circle", "link": reverse("admin:try_it")})
    groups: list[dict[str, Any]] = [{"items": top}]
    for group, *entries in _GROUPS:
        items = [
            {"title": str(title), "icon": icon, "link": list_url(model)}
            for title, icon, label in entries
            if admin.site.get_model_admin(model := apps.get_model(label)).has_view_permission(request)
        ]
        if group is _SET_UP and may(Right.VIEW):
            items.append({"title": _("Texts"), "icon": "edit_note", "link": reverse("admin:texts")})
        groups += [{"title": str(group), "items": items}] if items else []
    if request.path == reverse("admin:usage"):  # it lies under Daily usage, which Unfold would mark too
        for item in (item for group in groups for item in group["items"]):
            item["active"] = item["link"] == request.path
    return groups


def version_label(request: HttpRequest) -> str:
    """Not on the login page, where it would tell a stranger which faults to try."""
    return running_version() if admin.site.has_permission(request) else ""


def time_zone_label(request: HttpRequest) -> list[str]:
    return [_("Times in %(zone)s") % {"zone": timezone.get_current_timezone_name()}, ""]
