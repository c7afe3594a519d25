"""Tenants, their staff and the audit log."""

import math
from datetime import timedelta
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminDecimalFieldWidget

from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin, TenantOwnedAdmin
from sessions_app.admin.common.display import badge, page_url
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.admin.common.forms import TenantOwnedForm
from sessions_app.admin.common.scope import actor_of
from sessions_app.admin.common.vocabulary import lazy_word
from sessions_app.admin.texts import TextsAdmin
from sessions_app.erasure.tenants import begin_deleting
from sessions_app.models import AuditEntry, Membership, Session, Tenant
from sessions_app.tenants import configure
from sessions_app.tenants.audit import audit
from sessions_app.tenants.operating import let_log_in, set_suspended
from sessions_app.tenants.staff import STAFF_LINE, Right, lockout
from sessions_app.usage.currency import check_rate

_OPERATORS_LIMITS = ("requests_per_minute", "max_running_turns")


class TenantForm(forms.ModelForm):
    exchange_rate = forms.DecimalField(
        required=False,
        widget=UnfoldAdminDecimalFieldWidget,
        label=gettext_lazy("Exchange rate"),
        help_text=gettext_lazy(
            "Only with a new currency: what 1 of the old one is worth in it. All costs, prices and "
            "limits in money are multiplied by it."
        ),
    )

    def clean(self) -> dict[str, Any]:
        super().clean()
        if "currency" in (values := self.cleaned_data) and "exchange_rate" in values:
            # The lock lasts until it is saved, so a form that is sent twice converts once.
            stored = Tenant.objects.select_for_update(no_key=True).filter(pk=self.instance.pk).first()
            if stored and stored.currency != values["currency"].upper():
                configure.require_no_priced_loans(stored, values["currency"].upper())
            check_rate(stored or self.instance, values["currency"].upper(), values["exchange_rate"])
        return values


@admin.register(Tenant)
class TenantAdmin(TextsAdmin):
    form = TenantForm
    list_display = ("slug", "name", "timezone", "language", "state", "texts")
    fields = (
        *("slug", "name", "timezone", "language", "currency", "exchange_rate", "retention_days"),
        *("ask_for_person", "require_second_factor"),
        *_OPERATORS_LIMITS,
    )
    search_fields = ("slug", "name")
    fixed_fields = ("slug",)
    ordering = ("slug",)

    @admin.display(description=lazy_word("state"))
    def state(self, tenant: Tenant) -> str:
        return badge(
            "being deleted" if tenant.deleting_since else "suspended" if tenant.suspended_at else "active"
        )

    @admin.display(description=gettext_lazy("Texts"))
    def texts(self, tenant: Tenant) -> str:
        return format_html('<a class="tl-link" href="{}">{}</a>', page_url(tenant, "texts"), _("Reword"))

    def related_lists(self, row: Tenant) -> dict[str, str]:
        return {_("Texts"): page_url(row, "texts")}

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        is_fixed = "currency" in self.get_readonly_fields(request, obj)
        may_convert = obj and not is_fixed and self.has_change_permission(request, obj)
        return [name for name in super().get_fields(request, obj) if may_convert or name != "exchange_rate"]

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        shown = super().get_readonly_fields(request, obj)
        if request.user.is_superuser:
            return shown
        is_locked = isinstance(obj, Tenant) and configure.is_currency_locked(obj)
        return (*shown, *_OPERATORS_LIMITS, *(["currency"] if is_locked else []))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_superuser

    def save_model(self, request: HttpRequest, obj: Tenant, form: Any, change: bool) -> None:
        configure.save_tenant(obj, form.cleaned_data.get("exchange_rate"))

    def question_for(self, form: Any) -> str:
        if form.instance._state.adding:
            return ""
        values, asked = form.cleaned_data, []
        if (days := values.get("retention_days")) and days < (form.initial["retention_days"] or math.inf):
            cutoff = timezone.now() - timedelta(days=days)
            ended = Session.objects.filter(tenant=form.instance, archived_at__lt=cutoff)
            asked.append(
                _(
                    "Conversations will be deleted for good after %(days)d days, starting within the hour. "
                    "Sessions that ended before then: %(count)d."
                )
                % {"days": days, "count": ended.count()}
            )
        if rate := values.get("exchange_rate"):
            asked.append(
                _("Every cost, price and limit in money will be multiplied by %(rate)s.") % {"rate": rate}
            )
        return " ".join(asked)

    def delete_model(self, request: HttpRequest, obj: Tenant) -> None:
        begin_deleting(obj, actor_of(request))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """`begin_deleting` does."""

    @RowAction(
        gettext_lazy("Suspend"),
        "block",
        (Right.RUN_INSTALL,),
        when=lambda tenant: not tenant.suspended_at,
        confirm=gettext_lazy("Its bots and API keys stop working until it is resumed."),
        is_dangerous=True,
    )
    def suspend(self, request: HttpRequest, tenant: Tenant) -> str:
        set_suspended(tenant, True)
        return _("The tenant is suspended.")

    @RowAction(
        gettext_lazy("Resume"),
        "play_arrow",
        (Right.RUN_INSTALL,),
        when=lambda tenant: tenant.suspended_at and not tenant.deleting_since,
    )
    def resume(self, request: HttpRequest, tenant: Tenant) -> str:
        set_suspended(tenant, False)
        return _("The tenant is served again.")


class MembershipForm(TenantOwnedForm):
    def clean_role(self) -> str:
        role: str = self.cleaned_data["role"]
        if role != Membership.Role.OWNER and (why := lockout(memberships=[self.instance])):
            raise ValidationError(why)
        return role


@admin.register(Membership)
class MembershipAdmin(TenantOwnedAdmin):
    form = MembershipForm
    list_display = ("username", "role", "reads_transcripts")
    list_select_related = ("user",)
    fixed_fields = ("tenant", "username")

    @admin.display(description=lazy_word("username"))
    def username(self, membership: Membership) -> str:
        return membership.user.get_username()

    def audited_as(self, row: Membership) -> str:
        return f"{row.user}, role: {row.role}, reads_transcripts: {row.reads_transcripts}"

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        audit(actor_of(request), "change", obj, self.audited_as(obj))

    def line_of(self, object_id: str) -> str:
        return STAFF_LINE

    def why_not_together(self, rows: list[Any]) -> str:
        return lockout(memberships=rows)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        return ("tenant", "username" if obj else "user", "role", "reads_transcripts")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser  # the form lists every user

    def save_model(self, request: HttpRequest, obj: Membership, form: Any, change: bool) -> None:
        obj.save()
        if not change:
            let_log_in(obj.user)


@admin.register(AuditEntry)
class AuditEntryAdmin(RecordAdmin):
    list_display = ("created_at", "actor", "action", "subject_kind", "detail", "subject_id")
    fields = ("id", "created_at", "tenant", "actor", "action", "subject_kind", "subject_id", "detail")
    list_filter = (("created_at", DaysFilter),)
    link_filters = ("subject_id",)
    search_fields = ("actor", "action", "subject_type", "detail", "=subject_id")

    @admin.display(description=lazy_word("subject type"))
    def subject_kind(self, entry: AuditEntry) -> str:
        names = {model._meta.model_name: model._meta.verbose_name for model in apps.get_models()}
        return str(names.get(entry.subject_type, entry.subject_type))
