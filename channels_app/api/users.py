"""The routes that list, approve, block and unlink a channel's users."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.inbound.access import set_status, user_with_code
from channels_app.models import ChannelUser
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, ByPerson, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.contacts import unlink
from sessions_app.core.validation import Choice, ExternalId, StrictSerializer, TextOrNull, Word
from sessions_app.rules.permissions import Scope


class UserSerializer(serializers.ModelSerializer):
    channel = serializers.CharField(source="channel.slug")
    user_id = serializers.CharField(source="external_id")
    name = TextOrNull()
    contact_id = serializers.CharField(source="contact.person_id", help_text="Shared by linked users.")
    own_contact_id = serializers.CharField(source="contact_id", help_text="Its contact_id when not linked.")

    class Meta:
        model = ChannelUser
        fields = (
            *("id", "channel", "user_id", "name", "contact_id", "own_contact_id", "created_at"),
            *("status", "pairing_code", "pairing_expires_at"),
        )


class UserFilters(Filters):
    status = By(Choice(ChannelUser.Status.values))
    channel = By(Word(), "channel__slug")
    user_id = By(ExternalId(), "external_id")
    contact_id = ByPerson()


class Code(StrictSerializer):
    code = serializers.CharField(max_length=100)


class UserList(TenantView):
    @operation(
        "List channel users", Scope.USERS_READ, query=UserFilters.query(), returns=page_of(UserSerializer)
    )
    def get(self, request: Request) -> Response:
        users = ChannelUser.objects.select_related("channel", "contact")
        return UserFilters.list(request, users, UserSerializer)


class UserDetail(TenantView):
    @operation("Get a channel user", Scope.USERS_READ, returns=UserSerializer)
    def get(self, request: Request, channel_user_id: str) -> Response:
        return Response(UserSerializer(_get_user(channel_user_id)).data)


class Approve(TenantView):
    @operation("Approve a channel user", Scope.USERS_WRITE, returns=UserSerializer)
    def post(self, request: Request, channel_user_id: str) -> Response:
        return _decide(_get_user(channel_user_id), ChannelUser.Status.APPROVED)


class Block(TenantView):
    @operation("Block a channel user", Scope.USERS_WRITE, returns=UserSerializer)
    def post(self, request: Request, channel_user_id: str) -> Response:
        return _decide(_get_user(channel_user_id), ChannelUser.Status.BLOCKED)


class Reset(TenantView):
    @operation("Withdraw an approval or a block", Scope.USERS_WRITE, returns=UserSerializer)
    def post(self, request: Request, channel_user_id: str) -> Response:
        return _decide(_get_user(channel_user_id), ChannelUser.Status.UNREVIEWED)


class Unlink(TenantView):
    @operation("Part a channel user from the person's others", Scope.USERS_WRITE, returns=UserSerializer)
    def post(self, request: Request, channel_user_id: str) -> Response:
        user = _get_user(channel_user_id)
        unlink(self, user.contact)
        return Response(UserSerializer(user).data)


class ApproveCode(TenantView):
    @operation("Approve a pairing code", Scope.USERS_WRITE, body=Code, returns=UserSerializer)
    def post(self, request: Request) -> Response:
        return _decide(user_with_code(Code.read(self.json_body())["code"]), ChannelUser.Status.APPROVED)


def _get_user(channel_user_id: str) -> ChannelUser:
    return get_or_404(ChannelUser.objects.all(), channel_user_id)


def _decide(user: ChannelUser, status: ChannelUser.Status) -> Response:
    set_status(user, status)
    return Response(UserSerializer(user).data)
