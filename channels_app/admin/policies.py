"""Reset policies, with what they mean for each channel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone, translation
from rest_framework import serializers
from unfold.widgets import UnfoldAdminTextInputWidget

from channels_app.models import Channel
from channels_app.models.channel import API_SERVER
from channels_app.platforms.registry import ADAPTERS
from sessions_app.admin.base import TenantOwnedAdmin
from sessions_app.admin.forms import Checkboxes, TenantOwnedForm
from sessions_app.admin.scope import visible_tenants
from sessions_app.conversations.resets.policies import in_force, row_for
from sessions_app.conversations.resets.wording import policy_in_words, reset_notice, why_no_notice
from sessions_app.core.clock import local_time
from sessions_app.core.validation import flatten_errors
from sessions_app.models import ChatType, ResetPolicy, Tenant
from sessions_app.models.policy import POLICY_FIELDS
from sessions_app.rules.resets import Clocks, Policy, next_reset
from sessions_app.tenants import configure

_PLATFORMS = {name: kind.capabilities.title for name, kind in ADAPTERS.items()} | {API_SERVER: "The REST API"}
_MAX_TENANTS = 10


class ResetPolicyForm(TenantOwnedForm):
    notify_exclude_platforms = Checkboxes(
        label="Send no notice on", required=False, initial=list(Policy.notify_exclude_platforms)
    )
    other_exclusions = forms.CharField(
        label="Nor on",
        required=False,
        widget=UnfoldAdminTextInputWidget,
        help_text="Platforms that your own agents serve, with commas between.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = {name: name for name in self.instance.notify_exclude_platforms if name not in _PLATFORMS}
        self.fields["notify_exclude_platforms"].choices = [*_PLATFORMS.items(), *stored.items()]  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        names = [*values.get("notify_exclude_platforms", ()), values.get("other_exclusions", "")]
        values["notify_exclude_platforms"] = self.instance.notify_exclude_platforms = ",".join(names)
        return values


@admin.register(ResetPolicy)
class ResetPolicyAdmin(TenantOwnedAdmin):
    form = ResetPolicyForm
    list_display = ("applies_to", "resets", "notify", "excluded", "carry_over")
    fixed_fields = ("tenant", "platform", "chat_type")
    ordering = ("tenant", "platform", "chat_type")
    change_form_template = "admin/policy_page.html"
    list_after_template = "admin/policy_table.html"

    def applies_to(self, row: ResetPolicy) -> str:
        return row.platform or (
            f"{row.get_chat_type_display()} chats" if row.chat_type else "everything else"
        )

    def resets(self, row: ResetPolicy) -> str:
        return policy_in_words(row.policy)

    @admin.display(description="No notice on")
    def excluded(self, row: ResetPolicy) -> str:
        return ", ".join(row.notify_exclude_platforms)

    def get_fieldsets(self, request: HttpRequest, obj: Model | None = None) -> Any:
        may_change = self.has_change_permission(request, obj)
        exclusions = ("notify_exclude_platforms", "other_exclusions") if may_change else ("excluded",)
        return [
            (None, {"fields": ("tenant", "platform", "chat_type")}),
            (
                "When",
                {"fields": ("mode", "idle_minutes", "at_hour", "at_minute", "timezone", "grace_minutes")},
            ),
            ("Afterwards", {"fields": ("carry_over", "notify", *exclusions)}),
        ]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.preview_view)
        return [path("preview/", view, name="sessions_app_resetpolicy_preview"), *super().get_urls()]

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        """Preview the policy in the form, without saving it."""
        typed: dict[str, Any] = {name: request.GET.get(name) or None for name in POLICY_FIELDS}
        typed |= {name: name in request.GET for name in ("notify", "carry_over")}
        tenant = visible_tenants().filter(pk=request.GET.get("tenant", "")).first() or Tenant()
        try:
            context = _preview(Policy.from_dict(typed), tenant)
        except serializers.ValidationError as error:
            context = {
                "problems": [f"{name[0]}: {problem}" for name, problem in flatten_errors(error.detail)]
            }
        return TemplateResponse(request, "admin/policy_preview.html", context)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        saved = kwargs.get("obj") and ResetPolicy.objects.filter(pk=kwargs["obj"].pk).first()
        context |= _preview(saved.policy, saved.tenant) if saved else _preview(Policy(), Tenant())
        context["coverage"] = list(_coverage([saved.tenant] if saved else []))
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        chosen = request.GET.get("tenant__id__exact")
        tenants = list(
            (visible_tenants().filter(pk=chosen) if chosen else visible_tenants())[: _MAX_TENANTS + 1]
        )
        shown = {
            "coverage": list(_coverage(tenants[:_MAX_TENANTS])),
            "has_more_tenants": tenants[_MAX_TENANTS:],
        }
        return super().changelist_view(request, shown)

    def save_model(self, request: HttpRequest, obj: ResetPolicy, form: Any, change: bool) -> None:
        if obj.platform not in ("", *_PLATFORMS):
            messages.warning(
                request,
                f"{obj.platform} is none of {', '.join(_PLATFORMS)}. Only your own agents can name it.",
            )
        configure.save_policy(obj)

    def delete_model(self, request: HttpRequest, obj: ResetPolicy) -> None:
        configure.delete_policy(obj)


def _preview(policy: Policy, tenant: Tenant) -> dict[str, Any]:
    policy, now = replace(policy, timezone=policy.timezone or tenant.timezone), timezone.now()
    deadline = next_reset(policy, Clocks(now, now))
    reasons = [reason for reason in ("idle", "daily") if policy.notify and policy.mode in (reason, "both")]
    with translation.override(tenant.language):
        notices = [reset_notice(reason, policy, carries_over=policy.carry_over) for reason in reasons]
    next_at = f"{local_time(deadline.at, policy.timezone)} ({deadline.reason})" if deadline else ""
    return {"notices": notices, "next_reset": next_at}


def _coverage(tenants: Sequence[Tenant]) -> Iterator[dict[str, Any]]:
    stored = list(ResetPolicy.objects.filter(tenant__in=tenants))
    channels = list(Channel.objects.filter(tenant__in=tenants).exclude(slug=API_SERVER).order_by("slug"))
    for tenant in tenants:
        own = [row for row in stored if row.tenant_id == tenant.pk]
        platforms = {one.slug: one.platform for one in channels if one.tenant_id == tenant.pk}
        for slug, platform in (platforms | {API_SERVER: API_SERVER}).items():
            has_groups = platform == API_SERVER or ADAPTERS[platform].capabilities.groups
            for chat_type in ChatType if has_groups else [ChatType.DM]:
                policy = in_force(row := row_for(own, platform, chat_type), tenant)
                yield {
                    "tenant": tenant,
                    "channel": slug,
                    "chats": chat_type.label,
                    "row": row,
                    "resets": policy_in_words(policy),
                    "why_no_notice": why_no_notice(policy, platform),
                }
