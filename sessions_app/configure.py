"""Creating and changing a tenant's settings. The `configure_` functions take the tenant file's form."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from sessions_app.api_keys import assign_key, generate_key
from sessions_app.changes import Change, ChangeFields, assign
from sessions_app.models import Agent, ApiKey, ResetPolicy, Tenant
from sessions_app.models.agent import (
    DEFAULT_AGENT,
    validate_api_key,
    validate_headers,
    validate_signing_secret,
)
from sessions_app.resets.policies import recheck_open_sessions
from sessions_app.resets.policy import Policy
from sessions_app.scoping import tenant_scope
from sessions_app.validation import Choice, Flag, McpConfig, StrictSerializer, TimeZone, Word

_LANGUAGES = {
    "en": ("en", "en-us", "en-gb", "english"),
    "zh-hans": ("zh-hans", "zh", "zh-cn", "zh-sg", "zh-hans-cn", "chinese", "中文", "简体中文"),
}


class Language(Word):
    def to_internal_value(self, data: Any) -> str:
        typed = super().to_internal_value(data).replace("_", "-")
        for code, spellings in _LANGUAGES.items():
            if typed in spellings:
                return code
        raise serializers.ValidationError(f"{typed!r} is not one of: {', '.join(_LANGUAGES)}.")


class TenantFields(ChangeFields):
    slug = Word()
    name = serializers.CharField()
    timezone = TimeZone()
    language = Language()


class ApiKeyFields(StrictSerializer):
    name = serializers.CharField()
    key = serializers.CharField(required=False, validators=[validate_api_key])


class KeepWarmFields(ChangeFields):
    default = Flag()
    max_hours = serializers.FloatField()
    cache_ttl = Word()
    policy = Word()


class AgentFields(ChangeFields):
    slug = Word()
    backend = Choice(Agent._meta.get_field("backend").choices or [])
    model = serializers.CharField()
    base_url = serializers.CharField()
    api_key = serializers.CharField(validators=[validate_api_key])
    system_prompt = serializers.CharField(trim_whitespace=False)
    signing_secret = serializers.CharField(validators=[validate_signing_secret])
    mcp_config = McpConfig()
    max_turns = serializers.IntegerField()
    max_history_messages = serializers.IntegerField()
    context_window = serializers.IntegerField()
    max_output_tokens = serializers.IntegerField()
    extra_body = serializers.JSONField()
    extra_headers = serializers.DictField(child=serializers.CharField(), validators=[validate_headers])
    timeout_seconds = serializers.IntegerField()
    max_retries = serializers.IntegerField()
    scheduling = Flag()
    debounce_ms = serializers.IntegerField()
    keep_warm = KeepWarmFields()


def configure_tenant(data: Any) -> tuple[Tenant, Change]:
    values = TenantFields.read(data)
    if not values.get("slug"):
        raise ValidationError({"slug": "This field is required."})
    # The lock makes two files for one tenant apply one after the other.
    tenant = Tenant.objects.select_for_update(no_key=True).filter(slug=values["slug"]).first() or Tenant()
    change = assign(tenant, values)
    tenant.full_clean()
    save_tenant(tenant)
    return tenant, change


def save_tenant(tenant: Tenant) -> None:
    zone_changed = Tenant.objects.filter(pk=tenant.pk).exclude(timezone=tenant.timezone).exists()
    tenant.save()
    if zone_changed:
        with tenant_scope(tenant.pk):
            recheck_open_sessions(tenant.pk)


def configure_api_key(tenant: Tenant, data: Any) -> tuple[ApiKey, Change, str | None]:
    """Also returns the key, if one had to be generated."""
    values = ApiKeyFields.read(data)
    stored = ApiKey.objects.filter(tenant=tenant, name=values["name"]).first()
    if stored and "key" not in values:
        return stored, Change.UNCHANGED, None
    api_key = stored or ApiKey(tenant=tenant, name=values["name"])
    generated, digest_before = None if "key" in values else generate_key(), api_key.digest
    assign_key(api_key, generated or values["key"])
    api_key.full_clean()
    api_key.save()
    if not stored:
        return api_key, Change.CREATED, generated
    return api_key, Change.UNCHANGED if api_key.digest == digest_before else Change.UPDATED, None


def configure_agent(tenant: Tenant, data: Any) -> tuple[Agent, Change]:
    values = AgentFields.read(data)
    values["slug"] = values.get("slug") or DEFAULT_AGENT
    if "keep_warm" in values:
        keep_warm: Mapping[str, Any] = values.pop("keep_warm") or dict.fromkeys(KeepWarmFields().fields)
        values |= {f"keep_warm_{name}": value for name, value in keep_warm.items()}
    agent = Agent.objects.filter(tenant=tenant, slug=values["slug"]).first() or Agent(tenant=tenant)
    change = assign(agent, values)
    agent.full_clean()
    if change != Change.UNCHANGED:
        save_agent(agent)
    return agent, change


def save_agent(agent: Agent) -> None:
    """New settings get a fresh start: the next call says whether they work."""
    agent.unhealthy_since, agent.unhealthy_reason, agent.warning = None, "", ""
    agent.save()


def configure_policy(tenant: Tenant, data: Any, *, platform: str = "", chat_type: str = "") -> Change:
    """A policy is given whole. Null removes a platform's or a chat type's."""
    target = {"tenant": tenant, "platform": platform, "chat_type": chat_type}
    stored = ResetPolicy.objects.filter(**target).first()
    if data is None and (platform or chat_type):
        if stored:
            delete_policy(stored)
        return Change.REMOVED if stored else Change.UNCHANGED
    policy = Policy.from_dict(data)
    if stored and stored.policy == policy:
        return Change.UNCHANGED
    row = stored or ResetPolicy(**target)
    row.policy = policy
    row.full_clean()
    save_policy(row)
    return Change.UPDATED if stored else Change.CREATED


def save_policy(row: ResetPolicy) -> None:
    row.save()
    recheck_open_sessions(row.tenant_id)


def delete_policy(row: ResetPolicy) -> None:
    row.delete()
    recheck_open_sessions(row.tenant_id)
