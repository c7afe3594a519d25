"""Creating and changing channels."""

import secrets
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from rest_framework import serializers

from channels_app.accounts.chats import move_to_agent
from channels_app.accounts.health import review_channels
from channels_app.models import Channel, GroupThread, OverheardMessage, Route
from channels_app.models.alert import AlertChat, forget_alert_chats
from channels_app.models.channel import (
    API_SERVER,
    BY_SLUG,
    credentials_of,
    default_access,
    default_mode,
    platform_choices,
    validate_credentials,
)
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import Choice, ExternalIds, Flag, Word
from sessions_app.models import Chat, Tenant
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.models.changes import Change, ChangeFields, assign, differs, readable_secret
from sessions_app.models.keep_warm import recheck_caches
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.agents import require_agent


def _choices(name: str) -> Any:
    return Channel._meta.get_field(name).choices  # type: ignore[union-attr]


class ChannelFields(ChangeFields):
    platform = Choice(platform_choices())
    slug = Word()
    agent = Word()
    enabled = Flag()
    mode = Choice(_choices("mode"))
    access = Choice(_choices("access"))
    allowlist = ExternalIds()
    messages_per_minute = serializers.IntegerField()
    jobs_per_user = serializers.IntegerField()
    job_runs_per_day = serializers.IntegerField()
    allowed_origins = serializers.ListField(child=serializers.CharField())
    allow_anonymous = Flag()
    turns_per_day = serializers.IntegerField()
    turns_per_address = serializers.IntegerField()
    turns_per_visitor = serializers.IntegerField()
    upload_mb_per_day = serializers.IntegerField()
    group_sessions = Choice(_choices("group_sessions"))
    group_control = Choice(_choices("group_control"))
    group_replies = Choice(_choices("group_replies"))
    group_context = serializers.IntegerField()
    admins = ExternalIds()
    streaming = Flag()
    api_base = serializers.CharField()
    credentials = serializers.DictField(child=serializers.CharField(allow_null=True, allow_blank=True))


def api_channel(tenant: Tenant) -> Channel:
    if channel := BY_SLUG.first(tenant.pk, API_SERVER):
        return channel
    defaults = {"platform": API_SERVER, "mode": Channel.Mode.WEBHOOK, "access": Channel.Access.OPEN}
    return Channel.objects.get_or_create(tenant=tenant, slug=API_SERVER, defaults=defaults)[0]


def configure_channel(tenant: Tenant, data: Any) -> tuple[Channel, Change]:
    values = ChannelFields.read(data)
    values["slug"] = values.get("slug") or values.get("platform")
    channel = Channel.objects.locked().filter(tenant=tenant, slug=values["slug"]).first() or Channel(
        tenant=tenant
    )
    platform = values["platform"] = values.get("platform") or channel.platform
    if not platform:
        raise ValidationError({"platform": "This field is required."})
    if channel.platform not in ("", platform):
        raise ValidationError(
            {"platform": f"{channel} is a {channel.platform} channel. Choose another slug."}
        )
    if "agent" in values or not (channel.agent_id or platform == API_SERVER):
        values["agent"] = require_agent(tenant, values.get("agent") or DEFAULT_AGENT)
    for name, default in (("mode", default_mode), ("access", default_access)):
        values[name] = values.get(name, getattr(channel, name)) or default(platform)
    if "api_base" in values and differs(channel, "api_base", values["api_base"]):
        values["credentials"] = values.get("credentials") or {}
        _forget_credentials(channel, values["credentials"])
    if "credentials" in values or values["mode"] != channel.mode:
        given = values.get("credentials") or {}
        values["credentials"] = merged_credentials(channel, platform, given, values["mode"])
    change = assign(channel, values)
    channel.full_clean()
    if change != Change.UNCHANGED:
        save_channel(channel)
    return channel, change


def _forget_credentials(channel: Channel, given: Mapping[str, Any]) -> None:
    """Saved secrets must never be sent to a new URL. Those that we generated are made anew."""
    saved = readable_secret(channel, "credentials") or {}
    kept = [one.name for one in credentials_of(channel.platform) if one.name in saved and not one.generated]
    if missing := [name for name in kept if name not in given]:
        problems = [f"{name}: Required again, or null, since api_base has changed." for name in missing]
        raise ValidationError({"credentials": problems})
    channel.credentials = {}


def merged_credentials(
    channel: Channel, platform: str, given: Mapping[str, Any], mode: str = ""
) -> dict[str, str]:
    """The saved credentials, updated with `given` and validated. An empty value removes a credential."""
    mode = mode or channel.mode or default_mode(platform)
    merged = {**(readable_secret(channel, "credentials") or {}), **given}
    for credential in credentials_of(platform):
        if credential.generated and credential.only_in in (None, mode) and not merged.get(credential.name):
            merged[credential.name] = secrets.token_hex(24)
    validate_credentials(platform, mode, merged)
    return {name: value for name, value in merged.items() if value}


def save_channel(channel: Channel) -> None:
    """Save, forget the bot's identity, since new credentials may be another bot's, and let refused ones be
    tried again."""
    old_bot = channel.bot_digest
    channel.bot_id, channel.bot_name, channel.bot_checked_at = "", "", None
    channel.unhealthy_since, channel.unhealthy_reason, channel.set_up_digest = None, "", ""
    channel.previews_refused_at, channel.previews_refusal = None, ""
    channel.threads_problem = ""
    channel.saved_at = channel.due_at = timezone.now()
    channel.woken_at = None
    if channel.login_admin not in channel.admins:
        channel.login_admin = ""
    had_another_agent = Channel.objects.filter(pk=channel.pk).exclude(agent=channel.agent_id).exists()
    moved = Channel.objects.filter(pk=channel.pk).exclude(api_base=channel.api_base)
    Route.objects.filter(channel__in=moved).delete()  # they hold tokens that the old host gave
    channel.save()
    if not channel.group_context:
        OverheardMessage.objects.filter(channel=channel).delete()
    if not channel.enabled:  # it will miss who speaks meanwhile
        GroupThread.objects.filter(channel=channel).exclude(speaker=None).update(speaker=None)
    recheck_caches(channel.tenant_id)
    transaction.on_commit(lambda: review_channels([old_bot, channel.bot_digest]), robust=True)

    def start_moving() -> None:  # the channel's upkeep does the rest
        with tenant_scope(channel.tenant_id):
            move_to_agent(channel)

    if had_another_agent:
        transaction.on_commit(start_moving, robust=True)


def is_in_use(channel: Channel) -> bool:
    """A channel in use can be disabled but not deleted, since chats refer to it by slug."""
    return (
        channel.slug == API_SERVER
        or Chat.objects.filter(tenant_id=channel.tenant_id, channel=channel.slug).exists()
    )


def delete_channel(channel: Channel) -> None:
    if is_in_use(channel):
        raise WrongState("channel_in_use", "The channel has chats or is built in. Disable it instead.")
    forget_alert_chats(AlertChat.objects.filter(channel=channel))
    channel.delete()
    transaction.on_commit(lambda: review_channels([channel.bot_digest]), robust=True)
