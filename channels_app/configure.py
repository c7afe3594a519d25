"""Creating and changing channels."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from channels_app.models import Channel
from channels_app.models.channel import API_SERVER, platform_choices, validate_credentials
from sessions_app.agents import require_agent
from sessions_app.changes import Change, ChangeFields, assign, readable_secret
from sessions_app.models import Tenant
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.validation import Choice, ExternalIds, Flag, Word


def _choices(name: str) -> Any:
    return Channel._meta.get_field(name).choices  # type: ignore[union-attr]


class ChannelFields(ChangeFields):
    platform = Choice(platform_choices())
    slug = Word()
    agent = Word()
    enabled = Flag()
    mode = Choice(_choices("mode"))
    access = Choice(_choices("access"))
    group_sessions = Choice(_choices("group_sessions"))
    group_control = Choice(_choices("group_control"))
    admins = ExternalIds()
    api_base = serializers.CharField()
    credentials = serializers.DictField(child=serializers.CharField(allow_null=True, allow_blank=True))


def api_channel(tenant: Tenant) -> Channel:
    return Channel.objects.get_or_create(tenant=tenant, slug=API_SERVER, defaults={"platform": API_SERVER})[0]


def configure_channel(tenant: Tenant, data: Any) -> tuple[Channel, Change]:
    values = ChannelFields.read(data)
    values["slug"] = values.get("slug") or values.get("platform")
    channel = Channel.objects.filter(tenant=tenant, slug=values["slug"]).first() or Channel(tenant=tenant)
    platform = values["platform"] = values.get("platform") or channel.platform
    if not platform:
        raise ValidationError({"platform": "This field is required."})
    if channel.platform not in ("", platform):
        raise ValidationError(
            {"platform": f"{channel} is a {channel.platform} channel. Choose another slug."}
        )
    if "agent" in values or not (channel.agent_id or platform == API_SERVER):
        values["agent"] = require_agent(tenant, values.get("agent") or DEFAULT_AGENT)
    if "credentials" in values or channel._state.adding:
        values["credentials"] = merged_credentials(channel, platform, values.get("credentials") or {})
    change = assign(channel, values)
    channel.full_clean()
    if change != Change.UNCHANGED:
        save_channel(channel)
    return channel, change


def merged_credentials(channel: Channel, platform: str, given: Mapping[str, Any]) -> dict[str, str]:
    """Omitted credentials stay, and empty ones are removed."""
    merged = {**(readable_secret(channel, "credentials") or {}), **given}
    validate_credentials(platform, merged)
    return {name: value for name, value in merged.items() if value}


def save_channel(channel: Channel) -> None:
    # New credentials may be another bot's.
    channel.bot_id, channel.bot_name, channel.bot_checked_at = "", "", None
    channel.menu_digest, channel.menu_tried_at = "", None
    channel.save()
