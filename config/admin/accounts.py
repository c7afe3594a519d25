"""Logins, for superusers. Memberships decide what anyone else may do, so Django's groups are not used."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from sessions_app.admin.scope import actor_of
from sessions_app.models import Membership
from sessions_app.tenants.audit import audit

admin.site.unregister([User, Group])


@admin.register(User)
class AccountAdmin(UserAdmin, ModelAdmin):
    form, add_form, change_password_form = UserChangeForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ("username", "email", "is_active", "is_superuser", "last_login")
    list_filter = ("is_active", "is_superuser")
    filter_horizontal = ()
    fieldsets = (
        (None, {"fields": ("username", "password", "email", "is_active", "is_staff", "is_superuser")}),
    )

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_module_permission = has_add_permission = has_view_permission
    has_change_permission = has_delete_permission = has_view_permission

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        changed = [name for part in message for name in part.get("changed", {}).get("fields", ())]
        _audit_for_tenants(request, obj, "change", f"the login's {', '.join(changed)}")
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for user in queryset:
            _audit_for_tenants(request, user, "delete", "the login")
        return super().log_deletions(request, queryset)


def _audit_for_tenants(request: HttpRequest, user: User, action: str, what: str) -> None:
    for membership in Membership.objects.filter(user=user):
        audit(actor_of(request), action, membership, f"{user}: {what}")


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    return render(request, "admin/locked_out.html", admin.site.each_context(request), status=429)
