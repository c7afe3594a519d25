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
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework import serializers
from unfold.widgets import UnfoldAdminTextInputWidget

from channels_app.models import Channel
from channels_app.models.channel import API_SERVER
from channels_app.platforms.registry import ADAPTERS
from sessions_app.admin.common.base import TenantOwnedAdmin
from sessions_app.admin.common.forms import Checkboxes, TenantOwnedForm
from sessions_app.admin.common.scope import visible_tenants
from sessions_app.conversations.resets.policies import in_force, row_for
from sessions_app.conversations.resets.wording import policy_in_words, reset_notice, why_no_notice
from sessions_app.core.clock import local_time
from sessions_app.core.validation import flatten_errors
from sessions_app.models import ChatType, ResetPolicy, Tenant
from sessions_app.models.policy import POLICY_FIELDS
from sessions_app.rules.resets import Clocks, Policy, next_reset
from sessions_app.tenants import configure
from sessions_app.texts.speaking import speaking_for

_PLATFORMS = {name: kind.capabilities.title for name, kind in ADAPTERS.items()} | {
    API_SERVER: gettext_lazy("The REST API")
}
_MAX_TENANTS = 10
_LABELS = {
    "tenant": gettext_lazy("Tenant"),
    "platform": gettext_lazy("Platform"),
    "chat_type": gettext_lazy("Chat type"),
    "mode": gettext_lazy("Mode"),
    "idle_minutes": gettext_lazy("Idle minutes"),
    "at_hour": gettext_lazy("At hour"),
    "at_minute": gettext_lazy("At minute"),
    "timezone": gettext_lazy("Time zone"),
    "grace_minutes": gettext_lazy("Grace minutes"),
    "carry_over": gettext_lazy("Carry over"),
    "notify": gettext_lazy("Notify"),
}
_CHATS = {"dm": gettext_lazy("direct chats"), "group": gettext_lazy("group chats")}
_REASONS = {"idle": gettext_lazy("idle"), "daily": gettext_lazy("daily")}


class ResetPolicyForm(TenantOwnedForm):
    notify_exclude_platforms = Checkboxes(
        label=gettext_lazy("Send no notice on"), required=False, initial=list(Policy.notify_exclude_platforms)
    )
    other_exclusions = forms.CharField(
        label=gettext_lazy("Nor on"),
        required=False,
        widget=UnfoldAdminTextInputWidget,
        help_text=gettext_lazy("Platforms that your own agents serve, with commas between."),
    )

    class Meta:
        labels = _LABELS
        help_texts = {
            "platform": gettext_lazy("Such as telegram. Empty means any."),
            "chat_type": gettext_lazy(
                "Choose a platform or a chat type, or neither for the tenant's default."
            ),
            "mode": gettext_lazy(
                "When a session ends by itself: after a quiet time (idle), at a time of day (daily), at "
                "whichever comes first (both), or never (none)."
            ),
            "idle_minutes": gettext_lazy("Since a person's last message. 1440 is a day."),
            "at_hour": gettext_lazy("Of the daily reset, from 0 to 23."),
            "at_minute": gettext_lazy("Of the daily reset, from 0 to 59."),
            "timezone": gettext_lazy("Such as Asia/Shanghai. Empty means the tenant's."),
            "grace_minutes": gettext_lazy("A daily reset waits until the chat has been quiet this long."),
            "carry_over": gettext_lazy("The next session starts with a summary, which takes a model call."),
            "notify": gettext_lazy("Tells the user of the reset when they next write."),
        }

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
    change_form_template = "admin/policies/page.html"
    list_after_template = "admin/policies/table.html"

    @admin.display(description=gettext_lazy("Applies to"))
    def applies_to(self, row: ResetPolicy) -> str:
        return row.platform or str(_CHATS.get(row.chat_type, _("everything else")))

    @admin.display(description=gettext_lazy("Resets"))
    def resets(self, row: ResetPolicy) -> str:
        return policy_in_words(row.policy)

    @admin.display(description=gettext_lazy("No notice on"))
    def excluded(self, row: ResetPolicy) -> str:
        return ", ".join(row.notify_exclude_platforms)

    def get_fieldsets(self, request: HttpRequest, obj: Model | None = None) -> Any:
        may_change = self.has_change_permission(request, obj)
        exclusions = ("notify_exclude_platforms", "other_exclusions") if may_change else ("excluded",)
        return [
            (None, {"fields": ("tenant", "platform", "chat_type")}),
            (
                _("When"),
                {"fields": ("mode", "idle_minutes", "at_hour", "at_minute", "timezone", "grace_minutes")},
            ),
            (_("Afterwards"), {"fields": ("carry_over", "notify", *exclusions)}),
        ]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.preview_view)
        return [path("preview/", view, name="sessions_app_resetpolicy_preview"), *super().get_urls()]

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        """Preview the policy in the form, without saving it."""
        typed: dict[str, Any] = {name: request.GET.get(name) or None for name in POLICY_FIELDS}
        typed |= {name: name in request.GET for name in ("notify", "carry_over")}
        excluded = [*request.GET.getlist("notify_exclude_platforms"), request.GET.get("other_exclusions", "")]
        typed["notify_exclude_platforms"] = ",".join(excluded)
        tenant = visible_tenants().filter(pk=request.GET.get("tenant", "")).first() or Tenant()
        try:
            context = _preview(Policy.from_dict(typed), tenant, request.GET.get("platform", "").strip())
        except serializers.ValidationError as error:
            context = {
                "problems": [
                    f"{_LABELS.get(str(name[0]), name[0])}: {problem}"
                    for name, problem in flatten_errors(error.detail)
                ]
            }
        return TemplateResponse(request, "admin/policies/preview.html", context)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        saved = kwargs.get("obj") and ResetPolicy.objects.filter(pk=kwargs["obj"].pk).first()
        context |= (
            _preview(saved.policy, saved.tenant, saved.platform)
            if saved
            else _preview(Policy(), Tenant(), "")
        )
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
                _("%(platform)s is none of %(known)s. Only your own agents can name it.")
                % {"platform": obj.platform, "known": ", ".join(_PLATFORMS)},
            )
        configure.save_policy(obj)

    def delete_model(self, request: HttpRequest, obj: ResetPolicy) -> None:
        configure.delete_policy(obj)


def _preview(policy: Policy, tenant: Tenant, platform: str) -> dict[str, Any]:
    policy, now = replace(policy, timezone=policy.timezone or tenant.timezone), timezone.now()
    deadline = next_reset(policy, Clocks(now, now))
    is_told = not why_no_notice(policy, platform)
    reasons = [reason for reason in _REASONS if is_told and policy.mode in (reason, "both")]
    excluded = [one for one in policy.notify_exclude_platforms if platform in ("", one)]
    with speaking_for(tenant):
        notices = [reset_notice(reason, policy, carries_over=policy.carry_over) for reason in reasons]
    next_at = f"{local_time(deadline.at, policy.timezone)} ({_REASONS[deadline.reason]})" if deadline else ""
    return {
        "notices": notices,
        "next_reset": next_at,
        "excluded": ", ".join(excluded) if policy.notify and deadline else "",
    }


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
                why = why_no_notice(policy, platform)
                yield {
                    "tenant": tenant,
                    "channel": slug,
                    "chats": chat_type.label,
                    "row": row,
                    "resets": policy_in_words(policy),
                    "why_no_notice": why and _("No: %(why)s") % {"why": why},
                }
