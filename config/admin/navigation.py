from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from sessions_app.admin.display import list_url
from sessions_app.admin.scope import may
from sessions_app.tenants.staff import Right

_GROUPS = {
    "Support": (
        ("Sessions", "forum", "sessions_app.Session"),
        ("Archived conversations", "inventory_2", "sessions_app.ArchivedSession"),
        ("Chats", "chat", "sessions_app.Chat"),
        ("Channel users", "group", "channels_app.ChannelUser"),
        ("Deliveries", "outbox", "channels_app.Delivery"),
        ("Jobs", "schedule", "cron_app.Job"),
    ),
    "Set-up": (
        ("Agents", "smart_toy", "sessions_app.Agent"),
        ("Channels", "hub", "channels_app.Channel"),
        ("Reset policies", "restart_alt", "sessions_app.ResetPolicy"),
        ("Budgets", "savings", "sessions_app.Budget"),
        ("API keys", "key", "sessions_app.ApiKey"),
    ),
    "Access": (
        ("Tenants", "domain", "sessions_app.Tenant"),
        ("Staff", "badge", "sessions_app.Membership"),
        ("Logins", "passkey", "auth.User"),
        ("Audit log", "history", "sessions_app.AuditEntry"),
    ),
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    top = [{"title": "Dashboard", "icon": "monitoring", "link": reverse("admin:index")}]
    if may(Right.OPERATE):
        top.append({"title": "Try it", "icon": "play_circle", "link": reverse("admin:try_it")})
    groups: list[dict[str, Any]] = [{"items": top}]
    for group, entries in _GROUPS.items():
        items = [
            {"title": title, "icon": icon, "link": list_url(model)}
            for title, icon, label in entries
            if admin.site.get_model_admin(model := apps.get_model(label)).has_view_permission(request)
        ]
        groups += [{"title": group, "items": items}] if items else []
    return groups


def time_zone_label(request: HttpRequest) -> list[str]:
    return [f"Times in {timezone.get_current_timezone_name()}", ""]
