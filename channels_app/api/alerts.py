"""`/alerts`: the chat that is told when the tenant's bots break."""

from django.utils import translation
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.alerts.configure import (
    AlertChatFields,
    configure_alert_chat,
    remove_alert_chat,
    send_test_alert,
    warnings_about,
)
from channels_app.api.deliveries import DeliverySerializer
from channels_app.models import AlertChat
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.operations import operation
from sessions_app.core.validation import TextOrNull
from sessions_app.rules.permissions import Scope


class AlertChatSerializer(serializers.Serializer):
    channel = TextOrNull(help_text="Null if nobody gets alerts.")
    chat_id = TextOrNull()
    chat_type = TextOrNull()
    thread_id = TextOrNull()
    problem = TextOrNull(help_text="Why the last alert has not arrived.")
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Why an alert may not arrive.")


class Alerts(TenantView):
    @operation("Get the chat for alerts", Scope.CONFIG_READ, returns=AlertChatSerializer)
    def get(self, request: Request) -> Response:
        stored = AlertChat.objects.filter(tenant=self.tenant).first()
        with translation.override("en"):
            warnings = warnings_about(stored) if stored else []
        alerts = stored or AlertChat()
        shown = vars(alerts) | {"channel": alerts.channel and alerts.channel.slug, "warnings": warnings}
        return Response(AlertChatSerializer(shown).data)

    @operation(
        "Choose the chat for alerts", Scope.CONFIG_WRITE, body=AlertChatFields, returns=AlertChatSerializer
    )
    def patch(self, request: Request) -> Response:
        configure_alert_chat(self.tenant, self.json_body())
        return self.get(request)

    @operation("Stop sending alerts", Scope.CONFIG_WRITE, statuses=(204,))
    def delete(self, request: Request) -> Response:
        remove_alert_chat(self.tenant.pk)
        return Response(status=204)


class TestAlert(TenantView):
    @operation("Send a test alert", Scope.CONFIG_WRITE, returns=DeliverySerializer, statuses=(202,))
    def post(self, request: Request) -> Response:
        return Response(DeliverySerializer(send_test_alert(self.tenant)).data, status=202)
