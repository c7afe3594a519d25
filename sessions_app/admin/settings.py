"""Pages for what staff set up."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from sessions_app import configure
from sessions_app.admin.base import FixedFieldsAdmin, SecretInput, TenantOwnedAdmin, TenantOwnedForm
from sessions_app.admin.scope import visible_tenants
from sessions_app.api_keys import assign_key, generate_key
from sessions_app.models import Agent, ApiKey, Membership, ResetPolicy, Tenant
from sessions_app.models.agent import validate_api_key, validate_headers, validate_signing_secret
from sessions_app.tools.mcp.config import read_mcp_config


@admin.register(Tenant)
class TenantAdmin(FixedFieldsAdmin):
    list_display = ("slug", "name", "timezone", "language")
    fields = list_display
    search_fields = ("slug", "name")
    fixed_fields = ("slug",)
    ordering = ("slug",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tenant]:
        return visible_tenants().order_by("slug")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return request.user.is_superuser

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """A tenant takes its read-only records along, and they are too many to list."""
        return [f"{tenant}, with everything that it owns" for tenant in objs], {}, set(), []

    def save_model(self, request: HttpRequest, obj: Tenant, form: Any, change: bool) -> None:
        configure.save_tenant(obj)


@admin.register(Membership)
class MembershipAdmin(TenantOwnedAdmin):
    list_display = ("user",)
    list_select_related = ("user",)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser  # the form lists every user

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


@admin.register(ApiKey)
class ApiKeyAdmin(TenantOwnedAdmin):
    list_display = ("name", "hint", "created_at")
    readonly_fields = ("hint", "created_at")
    fixed_fields = ("tenant", "name")

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if not change:
            request.generated_key = key = generate_key()  # type: ignore[attr-defined]
            assign_key(obj, key)
            obj.save()

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: Any = None) -> HttpResponse:
        # A page of its own: a message would put the key in a cookie.
        context = self.admin_site.each_context(request) | {
            "title": f"API key {obj}",
            "key": request.generated_key,  # type: ignore[attr-defined]
        }
        return TemplateResponse(request, "admin/api_key_created.html", context)


class AgentForm(TenantOwnedForm):
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=SecretInput,
        validators=[validate_api_key],
        help_text="Never shown again. Leave empty to keep it.",
    )
    extra_headers = forms.JSONField(
        required=False,
        widget=SecretInput,
        validators=[validate_headers],
        help_text="A JSON object, never shown again. Leave empty to keep them; {} removes them.",
    )
    signing_secret = forms.CharField(
        required=False,
        widget=SecretInput,
        validators=[validate_signing_secret],
        help_text="For the http back end. Never shown again. Leave empty to keep it.",
    )
    mcp_config = forms.CharField(
        label="MCP configuration",
        required=False,
        widget=SecretInput,
        help_text='JSON, never shown again. Leave empty to keep it; {"mcpServers": {}} removes the servers.',
    )

    def clean_mcp_config(self) -> dict[str, Any] | None:
        typed = self.cleaned_data["mcp_config"]
        return read_mcp_config(typed) if typed else None

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        self.require_again_if_moved("base_url", "api_key", "extra_headers", "mcp_config")
        self.require_again_if_moved("backend", "mcp_config")  # the http back end is sent all of it
        for name in self.declared_fields:
            if values.get(name) not in (None, ""):
                setattr(self.instance, name, values[name])
        return values


@admin.register(Agent)
class AgentAdmin(TenantOwnedAdmin):
    form = AgentForm
    list_display = ("slug", "backend", "model", "healthy", "warning")
    list_filter = ("backend",)
    readonly_fields = ("created_by", "unhealthy_since", "unhealthy_reason", "warning")
    fixed_fields = ("tenant", "slug")  # the slug is part of every session key

    @admin.display(boolean=True)
    def healthy(self, agent: Agent) -> bool:
        return agent.unhealthy_since is None

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        if not change:
            obj.created_by_id = request.user.pk
        configure.save_agent(obj)


class NamesField(forms.CharField):
    """The model reads the names out of the text."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value


class ResetPolicyForm(TenantOwnedForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "notify_exclude_platforms" in self.fields:
            self.fields["notify_exclude_platforms"] = NamesField(
                required=False, help_text="With commas between."
            )


@admin.register(ResetPolicy)
class ResetPolicyAdmin(TenantOwnedAdmin):
    form = ResetPolicyForm
    list_display = ("__str__", "mode", "idle_minutes", "at_hour", "at_minute", "notify")
    fixed_fields = ("tenant", "platform", "chat_type")

    def save_model(self, request: HttpRequest, obj: ResetPolicy, form: Any, change: bool) -> None:
        configure.save_policy(obj)

    def delete_model(self, request: HttpRequest, obj: ResetPolicy) -> None:
        configure.delete_policy(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[ResetPolicy]) -> None:
        for row in queryset:
            configure.delete_policy(row)
