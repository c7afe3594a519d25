"""The routes under `/channels`."""

from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.accounts.configure import ChannelFields, configure_channel, delete_channel
from channels_app.accounts.health import check_channel, connection_state
from channels_app.accounts.weixin_login import begin_login, continue_login, decrypt_login, encrypt_login
from channels_app.models import Channel, LogEntry
from channels_app.models.channel import WEB_SETTINGS
from channels_app.platforms.weixin.adapter import WeixinAdapter
from channels_app.platforms.weixin.login import State
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.health import CheckSerializer, WithHealth
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_by_slug, require_free, with_fixed
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import Choice, ExternalId, Flag, StrictSerializer, TextOrNull, Word
from sessions_app.models.changes import readable_secret
from sessions_app.rules.permissions import Scope


class ChannelSerializer(WithHealth, serializers.ModelSerializer):
    agent = serializers.CharField(source="agent.slug", allow_null=True)
    webhook_url = TextOrNull(source="masked_webhook_url")
    page_url = TextOrNull(help_text="A web chat's page. Its embedding script is /widget.js under it.")
    allowed_origins = serializers.ListField(child=serializers.CharField())
    api_base = TextOrNull()
    credentials = serializers.SerializerMethodField(help_text="The names of those that are set.")
    allowlist = serializers.ListField(child=serializers.CharField())
    admins = serializers.ListField(child=serializers.CharField())
    bot_name = TextOrNull()
    streaming_problem = TextOrNull(help_text="Why answers come whole although streaming is on.")
    threads_problem = TextOrNull(help_text="Why the platform does not give a thread's earlier messages.")
    connection = serializers.SerializerMethodField()

    class Meta:
        model = Channel
        fields = (
            *("id", "slug", "platform", "agent", "enabled", "mode", "webhook_url", "bot_name", "created_at"),
            *("access", "allowlist", "admins", "group_sessions", "group_control"),
            *("group_replies", "group_context", "threads_problem"),
            *("messages_per_minute", "jobs_per_user", "job_runs_per_day", "streaming", "streaming_problem"),
            *("page_url", *WEB_SETTINGS),
            *("health", "unhealthy_since", "unhealthy_reason", "connection", "api_base", "credentials"),
        )

    def get_credentials(self, channel: Channel) -> list[str]:
        return sorted(readable_secret(channel, "credentials") or ())

    def get_connection(self, channel: Channel) -> str | None:
        return connection_state(channel)


class LogEntrySerializer(serializers.ModelSerializer):
    detail = TextOrNull()
    chat_id = TextOrNull()
    user_id = TextOrNull()

    class Meta:
        model = LogEntry
        fields = ("id", "created_at", "what", "detail", "chat_id", "user_id", "calls")


class LogFilters(Filters):
    what = By(Choice(LogEntry.What.values))
    chat_id = By(ExternalId())
    user_id = By(ExternalId())


class ChannelFilters(Filters):
    platform = By(Word())
    agent = By(Word(), "agent__slug")
    enabled = By(Flag())
    unhealthy = By(Flag(), method="by_health")

    def by_health(self, channels: QuerySet[Channel], name: str, wanted: bool) -> QuerySet[Channel]:
        return channels.filter(pk__in=[one.pk for one in channels if one.health.is_failing == wanted])


def get_channel(id_or_slug: str) -> Channel:
    return get_by_slug(Channel.objects.all(), id_or_slug)


class ChannelList(TenantView):
    @operation(
        "List channels", Scope.CONFIG_READ, query=ChannelFilters.query(), returns=page_of(ChannelSerializer)
    )
    def get(self, request: Request) -> Response:
        channels = Channel.objects.select_related("agent", "tenant", "connection")
        return ChannelFilters.list(request, channels, ChannelSerializer)

    @operation(
        "Create a channel", Scope.CONFIG_WRITE, body=ChannelFields, returns=ChannelSerializer, statuses=(201,)
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        named = ChannelFields.read(body := self.json_body())
        require_free(Channel.objects.filter(slug=named.get("slug") or named.get("platform")))
        return _saved_response(configure_channel(self.tenant, body)[0], "", status=201)


class ChannelDetail(TenantView):
    @operation("Get a channel, by id or slug", Scope.CONFIG_READ, returns=ChannelSerializer)
    def get(self, request: Request, channel_id: str) -> Response:
        return Response(ChannelSerializer(get_channel(channel_id)).data)

    @operation("Change a channel", Scope.CONFIG_WRITE, body=ChannelFields, returns=ChannelSerializer)
    @transaction.atomic
    def patch(self, request: Request, channel_id: str) -> Response:
        before = get_by_slug(Channel.objects.locked(), channel_id)
        body = with_fixed(self.json_body(), slug=before.slug, platform=before.platform)
        return _saved_response(configure_channel(self.tenant, body)[0], before.webhook_url)

    @operation("Delete a channel that has no chats", Scope.CONFIG_WRITE, statuses=(204,))
    def delete(self, request: Request, channel_id: str) -> Response:
        delete_channel(get_channel(channel_id))
        return Response(status=204)


def _saved_response(channel: Channel, earlier_url: str, status: int = 200) -> Response:
    """The secret in a webhook URL is shown only when the URL is new."""
    shown = ChannelSerializer(channel).data
    if channel.webhook_url != earlier_url:
        shown["webhook_url"] = channel.webhook_url or None
    return Response(shown, status=status)


class ConnectionCheck(TenantView):
    @operation("Check that a channel can send and receive", Scope.CONFIG_WRITE, returns=CheckSerializer)
    def post(self, request: Request, channel_id: str) -> Response:
        channel = get_channel(channel_id)
        return Response(CheckSerializer(asdict(check_channel(channel)) | {"health": channel.health}).data)


class Log(TenantView):
    @operation(
        "Read a channel's log",
        Scope.CONFIG_READ,
        query=LogFilters.query(),
        returns=page_of(LogEntrySerializer),
    )
    def get(self, request: Request, channel_id: str) -> Response:
        return LogFilters.list(request, get_channel(channel_id).log.all(), LogEntrySerializer)


class LoginStep(StrictSerializer):
    login = serializers.CharField(
        required=False, help_text="From the last answer. Without it, a login begins."
    )
    verify_code = serializers.CharField(required=False, help_text="When the state asks for it.")


class LoginSerializer(serializers.Serializer):
    state = serializers.ChoiceField([state.value for state in State])
    problem = TextOrNull()
    qr_content = TextOrNull(help_text="To show as a QR code.")
    login = serializers.CharField()


class WeixinLogin(TenantView):
    @operation(
        "Take a step of a Weixin bot's QR login", Scope.CONFIG_WRITE, body=LoginStep, returns=LoginSerializer
    )
    def post(self, request: Request, channel_id: str) -> Response:
        channel, body = get_channel(channel_id), LoginStep.read(self.json_body())
        if channel.platform != WeixinAdapter.platform:
            raise WrongState("not_weixin", f"{channel} is a {channel.platform} channel.")
        if "login" not in body:
            login = begin_login(channel)
        elif earlier := decrypt_login(channel, body["login"]):
            login = continue_login(channel, earlier, body.get("verify_code"))
        else:
            raise serializers.ValidationError({"login": "This is not a login of this channel."})
        return Response(LoginSerializer(vars(login) | {"login": encrypt_login(channel, login)}).data)
