"""Logins, for superusers. Memberships decide what anyone else may do, so Django's groups are not used."""

from collections.abc import Callable
from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_otp.plugins.otp_static.models import StaticDevice
from django_otp.plugins.otp_totp.models import TOTPDevice
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm

from config.sign_in import identities
from config.sign_in.pages import show
from sessions_app.admin.common.careful import CarefulAdmin
from sessions_app.admin.common.deleting import DeletingAdmin
from sessions_app.admin.common.display import link, page_url
from sessions_app.admin.common.scope import actor_of
from sessions_app.models import SecondFactor
from sessions_app.tenants import second_factor
from sessions_app.tenants.logins import audit_login, end_sessions
from sessions_app.tenants.staff import STAFF_LINE, lockout

admin.site.unregister([User, Group, EmailAddress, SocialAccount, SocialApp, SocialToken])
admin.site.unregister([StaticDevice, TOTPDevice])  # their pages could add a device to any login


class AccountForm(UserChangeForm):
    def clean(self) -> Any:
        values, user = super().clean(), [self.instance]
        if not (values["is_active"] and values["is_staff"]):
            why = lockout(logins=user)
        else:
            why = "" if values["is_superuser"] else lockout(superusers=user)
        if why:
            raise ValidationError(why)
        return values


@admin.register(User)
class AccountAdmin(UserAdmin, CarefulAdmin, DeletingAdmin):  # type: ignore[misc]
    form, add_form, change_password_form = AccountForm, UserCreationForm, AdminPasswordChangeForm
    list_display = ("username", "email", "is_active", "is_superuser", "has_factor", "last_login")
    list_filter = ("is_active", "is_superuser")
    filter_horizontal = ()
    fieldsets = (
        (None, {"fields": ("username", "password", "email", "is_active", "is_staff", "is_superuser")}),
        (None, {"fields": ("factor", "identity")}),
    )
    readonly_fields = ("factor", "identity")

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        factors = SecondFactor.objects.filter(user=OuterRef("pk"))
        logins: QuerySet[User] = super().get_queryset(request).annotate(has_factor=Exists(factors))
        return logins

    @admin.display(description=gettext_lazy("Second factor"), boolean=True)
    def has_factor(self, user: Any) -> bool:
        return bool(user.has_factor)

    @admin.display(description=gettext_lazy("Second factor"))
    def factor(self, user: Any) -> str:
        return link(page_url(user, "reset"), _("Reset the second factor")) if user.has_factor else "-"

    @admin.display(description=gettext_lazy("Account at the provider"))
    def identity(self, user: User) -> str:
        name = identities.linked_name(user)
        return format_html("{} · {}", name, link(page_url(user, "unlink"), _("Unlink"))) if name else "-"

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        return [
            path("<int:pk>/reset/", guarded(self.reset_view), name="auth_user_reset"),
            path("<int:pk>/unlink/", guarded(self.unlink_view), name="auth_user_unlink"),
            *super().get_urls(),
        ]

    def reset_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        question = _(
            "Make sure that it is they who ask. They are logged out everywhere, and can then log in without "
            "a code to set up a new app."
        )
        return self._take_away(request, pk, _("Reset the second factor"), question, second_factor.reset)

    def unlink_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        question = _("They are logged out everywhere, and that account no longer opens this login.")
        return self._take_away(request, pk, _("Unlink"), question, identities.unlink)

    def _take_away(
        self, request: HttpRequest, pk: int, title: str, question: str, act: Callable[[User, str], bool]
    ) -> HttpResponse:
        if not request.user.is_superuser:
            raise PermissionDenied
        if (user := get_object_or_404(User, pk=pk)) == request.user:
            return redirect("admin:security")  # whose guards hold for superusers too
        if request.method != "POST":
            return show(request, "question", title, question=question, subject=user, back=page_url(user))
        if act(user, actor_of(request)):
            end_sessions(user)
            messages.success(request, _("Done. %(user)s is logged out everywhere.") % {"user": user})
        return redirect(page_url(user))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_module_permission = has_add_permission = has_view_permission
    has_change_permission = has_delete_permission = has_view_permission

    def line_of(self, object_id: str) -> str:
        return STAFF_LINE

    def why_not_together(self, rows: list[Any]) -> str:
        return lockout(logins=rows)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        audit_login(actor_of(request), "create", obj, "the login")

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        changed = [name for part in message for name in part.get("changed", {}).get("fields", ())]
        audit_login(actor_of(request), "change", obj, f"the login's {', '.join(changed)}")
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for user in queryset:
            audit_login(actor_of(request), "delete", user, "the login")


def locked_out(request: HttpRequest, *args: Any) -> HttpResponse:
    return render(request, "admin/locked_out.html", admin.site.each_context(request), status=429)
