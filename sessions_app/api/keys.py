from datetime import datetime

from django.db import transaction
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404, require_free
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.errors import NotAllowed
from sessions_app.core.validation import Flag, Moment, StrictSerializer, TextOrNull
from sessions_app.models import ApiKey
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.api_keys import is_within, revoke
from sessions_app.tenants.configure import Scopes, configure_api_key


class ApiKeySerializer(serializers.ModelSerializer):
    hint = TextOrNull()
    scopes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = ApiKey
        fields = ("id", "name", "hint", "scopes", "created_at", "expires_at", "revoked_at")


class CreatedApiKeySerializer(ApiKeySerializer):
    key = serializers.SerializerMethodField(help_text="Shown only now.")

    class Meta:
        model = ApiKey
        fields = (*ApiKeySerializer.Meta.fields, "key")

    def get_key(self, api_key: ApiKey) -> str:
        return str(self.context["key"])


class NewApiKey(StrictSerializer):
    name = serializers.CharField()
    scopes = Scopes(required=False, allow_empty=False, help_text="By default, those of the key that asks.")
    expires_at = Moment(required=False, help_text="By default, when the key that asks does.")

    def validate_expires_at(self, moment: datetime) -> datetime:
        if moment <= timezone.now():
            raise serializers.ValidationError("This is in the past.")
        return moment


class KeyFilters(Filters):
    revoked = By(Flag(), "revoked_at", lookup_expr="isnull", exclude=True)


class KeyList(TenantView):
    @operation("List API keys", Scope.KEYS_READ, query=KeyFilters.query(), returns=page_of(ApiKeySerializer))
    def get(self, request: Request) -> Response:
        return KeyFilters.list(request, ApiKey.objects.all(), ApiKeySerializer)

    @operation(
        "Create an API key",
        Scope.KEYS_WRITE,
        body=NewApiKey,
        returns=CreatedApiKeySerializer,
        statuses=(201,),
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = {"scopes": self.key.scopes, "expires_at": self.key.expires_at} | NewApiKey.read(
            self.json_body()
        )
        if not is_within(body["scopes"], body["expires_at"], self.key):
            raise NotAllowed("key_too_strong", "A key cannot make one with more scopes or a later expiry.")
        require_free(ApiKey.objects.filter(name=body["name"], revoked_at=None))
        api_key, _, key = configure_api_key(self.tenant, body, by_api=True)
        return Response(CreatedApiKeySerializer(api_key, context={"key": key}).data, status=201)


class KeyDetail(TenantView):
    @operation("Get an API key", Scope.KEYS_READ, returns=ApiKeySerializer)
    def get(self, request: Request, key_id: str) -> Response:
        return Response(ApiKeySerializer(get_or_404(ApiKey.objects.all(), key_id)).data)

    @operation("Revoke an API key", Scope.KEYS_WRITE, statuses=(204,))
    def delete(self, request: Request, key_id: str) -> Response:
        api_key = get_or_404(ApiKey.objects.all(), key_id)
        if not all(map(self.key.allows, api_key.scopes)):
            raise NotAllowed("key_too_strong", "A key cannot revoke one with more scopes.")
        revoke(api_key)
        return Response(status=204)
