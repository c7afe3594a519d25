"""The routes for a tenant's webhook endpoints, their sends and their attempts."""

from datetime import timedelta

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.health import HealthSerializer
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.common.problems import not_found
from sessions_app.core.validation import Choice, StrictSerializer, TextOrNull, Words
from sessions_app.events.webhooks import endpoints
from sessions_app.events.webhooks.endpoints import DEFAULT_OVERLAP, LONGEST_OVERLAP, LONGEST_URL
from sessions_app.models import Event, Webhook, WebhookAttempt, WebhookSend
from sessions_app.rules.permissions import Scope

READ, WRITE = Scope.EVENTS_READ, Scope.EVENTS_WRITE


class NewWebhook(StrictSerializer):
    url = serializers.CharField(max_length=LONGEST_URL)
    description = serializers.CharField(max_length=200, required=False, allow_blank=True)
    event_types = Words(child=Choice(Event.Type.values), required=False, help_text="Empty means all.")


class WebhookChange(NewWebhook):
    url = serializers.CharField(max_length=LONGEST_URL, required=False)


class SecretRotation(StrictSerializer):
    overlap_seconds = serializers.IntegerField(
        min_value=0,
        max_value=int(LONGEST_OVERLAP.total_seconds()),
        default=int(DEFAULT_OVERLAP.total_seconds()),
    )


class WebhookSerializer(serializers.ModelSerializer):
    event_types = serializers.ListField(child=serializers.CharField())
    enabled = serializers.BooleanField()
    disabled_reason = TextOrNull()
    last_error = TextOrNull()
    health = HealthSerializer()

    class Meta:
        model = Webhook
        fields: tuple[str, ...] = (
            "id",
            "created_at",
            "destination",
            "description",
            "event_types",
            "with_content",
            "enabled",
            "disabled_at",
            "disabled_reason",
            "failing_since",
            "last_error",
            "health",
            "previous_secret_expires_at",
        )


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.CharField()

    class Meta(WebhookSerializer.Meta):
        fields = (*WebhookSerializer.Meta.fields, "secret")


class WebhookSendSerializer(serializers.ModelSerializer):
    next_attempt_at = serializers.DateTimeField(source="due_at", allow_null=True)

    class Meta:
        model = WebhookSend
        fields = ("id", "created_at", "event_id", "event_type", "state", "failures", "next_attempt_at")


class WebhookAttemptSerializer(serializers.ModelSerializer):
    send_id = serializers.CharField()
    event_id = serializers.CharField(source="send.event_id")
    error = TextOrNull()

    class Meta:
        model = WebhookAttempt
        fields = ("id", "created_at", "send_id", "event_id", "outcome", "status", "error", "duration_ms")


class WebhookFilters(Filters):
    disabled_reason = By(Choice(Webhook.DisabledReason.values))


class WebhookSendFilters(Filters):
    state = By(Choice(WebhookSend.State.values))
    event_id = By(serializers.CharField())


class WebhookAttemptFilters(Filters):
    outcome = By(Choice(WebhookAttempt.Outcome.values))
    send_id = By(serializers.CharField())
    event_id = By(serializers.CharField(), "send__event_id")


def _find(webhook_id: str) -> Webhook:
    return get_or_404(Webhook.objects.all(), webhook_id)


class WebhookList(TenantView):
    @operation("List webhooks", READ, query=WebhookFilters.query(), returns=page_of(WebhookSerializer))
    def get(self, request: Request) -> Response:
        return WebhookFilters.list(request, Webhook.objects.all(), WebhookSerializer)

    @operation(
        "Create a webhook", WRITE, body=NewWebhook, returns=WebhookWithSecretSerializer, statuses=(201,)
    )
    def post(self, request: Request) -> Response:
        webhook = endpoints.create_webhook(
            self.tenant,
            with_content=self.key.allows(Scope.SESSIONS_READ),
            **NewWebhook.read(self.json_body()),
        )
        return Response(WebhookWithSecretSerializer(webhook).data, 201)


class WebhookDetail(TenantView):
    @operation("Get a webhook", READ, returns=WebhookSerializer)
    def get(self, request: Request, webhook_id: str) -> Response:
        return Response(WebhookSerializer(_find(webhook_id)).data)

    @operation("Change a webhook", WRITE, body=WebhookChange, returns=WebhookSerializer)
    def patch(self, request: Request, webhook_id: str) -> Response:
        webhook = endpoints.change_webhook(
            _find(webhook_id),
            with_content=self.key.allows(Scope.SESSIONS_READ),
            **WebhookChange.read(self.json_body()),
        )
        return Response(WebhookSerializer(webhook).data)

    @operation("Delete a webhook", WRITE, statuses=(204,))
    def delete(self, request: Request, webhook_id: str) -> Response:
        endpoints.delete_webhook(_find(webhook_id))
        return Response(status=204)


class Enable(TenantView):
    @operation("Enable a webhook", WRITE, returns=WebhookSerializer)
    def post(self, request: Request, webhook_id: str) -> Response:
        return Response(WebhookSerializer(endpoints.enable_webhook(_find(webhook_id))).data)


class Disable(TenantView):
    @operation("Disable a webhook", WRITE, returns=WebhookSerializer)
    def post(self, request: Request, webhook_id: str) -> Response:
        return Response(WebhookSerializer(endpoints.disable_webhook(_find(webhook_id))).data)


class RotateSecret(TenantView):
    @operation("Rotate a webhook's secret", WRITE, body=SecretRotation, returns=WebhookWithSecretSerializer)
    def post(self, request: Request, webhook_id: str) -> Response:
        webhook = _find(webhook_id)
        overlap = timedelta(seconds=SecretRotation.read(self.json_body())["overlap_seconds"])
        return Response(WebhookWithSecretSerializer(endpoints.rotate_secret(webhook, overlap)).data)


class SendTestEvent(TenantView):
    @operation("Send a test event", WRITE, returns=WebhookSendSerializer, statuses=(202,))
    def post(self, request: Request, webhook_id: str) -> Response:
        return Response(WebhookSendSerializer(endpoints.send_test_event(_find(webhook_id))).data, 202)


class SendList(TenantView):
    @operation(
        "List a webhook's sends",
        READ,
        query=WebhookSendFilters.query(),
        returns=page_of(WebhookSendSerializer),
    )
    def get(self, request: Request, webhook_id: str) -> Response:
        return WebhookSendFilters.list(request, _find(webhook_id).sends.all(), WebhookSendSerializer)


class Resend(TenantView):
    @operation("Send an event again", WRITE, returns=WebhookSendSerializer, statuses=(202,))
    def post(self, request: Request, webhook_id: str, send_id: str) -> Response:
        send = _find(webhook_id).sends.filter(pk=send_id).first()
        if send is None:
            raise not_found("send")
        return Response(WebhookSendSerializer(endpoints.resend(send)).data, 202)


class AttemptList(TenantView):
    @operation(
        "List a webhook's attempts",
        READ,
        query=WebhookAttemptFilters.query(),
        returns=page_of(WebhookAttemptSerializer),
    )
    def get(self, request: Request, webhook_id: str) -> Response:
        attempts = _find(webhook_id).attempts.select_related("send")
        return WebhookAttemptFilters.list(request, attempts, WebhookAttemptSerializer)
