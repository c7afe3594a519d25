"""The routes under `/deliveries`."""

from typing import Any

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.deliveries.staff_actions import retry
from channels_app.models import Delivery, DeliveryAttempt
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.conversations.outbox import Kind
from sessions_app.core.validation import Choice, Moment, TextOrNull, Word
from sessions_app.rules.permissions import Scope


class DeliveredFileSerializer(serializers.Serializer):
    attachment_id = TextOrNull(help_text="Null once the file has been deleted.")
    name = serializers.CharField(source="plain_text")


class DeliverySerializer(serializers.Serializer):
    id = serializers.CharField()
    chat_id = serializers.CharField()
    turn_id = TextOrNull()
    run_id = TextOrNull(source="source_id")
    kind = serializers.ChoiceField(Kind.values)
    part = serializers.IntegerField()
    part_count = serializers.IntegerField()
    thread_id = TextOrNull()
    text = serializers.CharField(source="plain_text")
    file = serializers.SerializerMethodField()
    state = serializers.ChoiceField(Delivery.State.values)
    error = TextOrNull()
    attempt_count = serializers.IntegerField()
    external_id = TextOrNull()
    created_at = serializers.DateTimeField()
    held_at = serializers.DateTimeField(allow_null=True)
    retried_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    shown_at = serializers.DateTimeField(
        allow_null=True, help_text="On api_server: when a socket that is bound to the chat first got it."
    )

    @extend_schema_field(DeliveredFileSerializer(allow_null=True))
    def get_file(self, delivery: Delivery) -> dict[str, Any] | None:
        return DeliveredFileSerializer(delivery).data if delivery.is_file else None


class DeliveryAttemptSerializer(serializers.Serializer):
    created_at = serializers.DateTimeField()
    formatted = serializers.BooleanField()
    outcome = serializers.CharField()
    detail = TextOrNull()


class DeliveryWithAttemptsSerializer(DeliverySerializer):
    attempts = DeliveryAttemptSerializer(many=True)


class DeliveryFilters(Filters):
    chat_id = By(serializers.CharField())
    turn_id = By(serializers.CharField())
    session_id = By(serializers.CharField(), "turn__session_id")
    run_id = By(serializers.CharField(), "source_id")
    channel = By(Word(), "chat__channel")
    kind = By(Choice(Kind.values))
    state = By(Choice(Delivery.State.values))
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


def _delivery_response(delivery_id: str, status: int = 200) -> Response:
    rows = Delivery.objects.prefetch_related(Prefetch("attempts", DeliveryAttempt.objects.order_by("pk")))
    return Response(DeliveryWithAttemptsSerializer(get_or_404(rows, delivery_id)).data, status=status)


class DeliveryList(TenantView):
    @operation(
        "List deliveries",
        Scope.SESSIONS_READ,
        query=DeliveryFilters.query(),
        returns=page_of(DeliverySerializer),
    )
    def get(self, request: Request) -> Response:
        return DeliveryFilters.list(request, Delivery.objects.all(), DeliverySerializer)


class DeliveryDetail(TenantView):
    @operation("Get a delivery", Scope.SESSIONS_READ, returns=DeliveryWithAttemptsSerializer)
    def get(self, request: Request, delivery_id: str) -> Response:
        return _delivery_response(delivery_id)


class Retry(TenantView):
    @operation(
        "Retry a failed or held delivery",
        Scope.SESSIONS_WRITE,
        returns=DeliveryWithAttemptsSerializer,
        statuses=(202,),
    )
    def post(self, request: Request, delivery_id: str) -> Response:
        retry(get_or_404(Delivery.objects.all(), delivery_id))
        return _delivery_response(delivery_id, 202)
