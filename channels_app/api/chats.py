"""The routes that list a chat's incoming messages and let a person write to the chat."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.api.deliveries import DeliverySerializer
from channels_app.deliveries.staff_actions import send
from channels_app.inbound.trail import explain, with_trails
from sessions_app.api.chats import get_chat
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, ByPerson, Filters
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.uploads import require_text_or_files, upload_ids
from sessions_app.conversations.serializers import ContactSerializer, TurnSerializer, pending_approvals_of
from sessions_app.core.validation import Choice, LongText, Moment, StrictSerializer, TextOrNull
from sessions_app.models import InboundMessage
from sessions_app.models.chat import AUTHOR_CHARS
from sessions_app.rules.permissions import Scope


class ReceivedMessageSerializer(serializers.Serializer):
    id = serializers.CharField(source="public_id")
    created_at = serializers.DateTimeField()
    sender = ContactSerializer(allow_null=True)
    user_id = TextOrNull(source="sender_external_id")
    external_id = TextOrNull()
    thread_id = TextOrNull()
    text = serializers.CharField()
    state = serializers.ChoiceField(InboundMessage.State.values)
    refusal = TextOrNull()
    explanation = serializers.SerializerMethodField()
    reply = TextOrNull()
    notice = TextOrNull()
    turn = TurnSerializer(allow_null=True)
    deliveries = serializers.SerializerMethodField()

    def get_explanation(self, message: InboundMessage) -> str:
        return explain(message, in_full=True)

    @extend_schema_field(DeliverySerializer(many=True))
    def get_deliveries(self, message: InboundMessage) -> Any:
        return DeliverySerializer(message.turn.deliveries.all() if message.turn else [], many=True).data


class ReceivedMessageFilters(Filters):
    state = By(Choice(InboundMessage.State.values))
    contact_id = ByPerson("sender_id")
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


class StaffMessage(StrictSerializer):
    text = LongText(default="")
    attachments = upload_ids()
    author = serializers.CharField(max_length=AUTHOR_CHARS, allow_blank=True, default="")
    reply_to = serializers.CharField(required=False)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        return require_text_or_files(fields)


class StaffMessageResultSerializer(serializers.Serializer):
    deliveries = DeliverySerializer(many=True)


class ReceivedMessages(TenantView):
    @operation(
        "List a chat's messages, with what became of each",
        Scope.SESSIONS_READ,
        query=ReceivedMessageFilters.query(),
        returns=page_of(ReceivedMessageSerializer),
    )
    def get(self, request: Request, chat_id: str) -> Response:
        messages = with_trails(get_chat(chat_id).inbound_messages.select_related("sender__merged_into"))
        messages = messages.prefetch_related(pending_approvals_of("turn__approvals"))
        return ReceivedMessageFilters.list(
            request, messages, ReceivedMessageSerializer, by=["id"], id_column="public_id"
        )


class Send(TenantView):
    @operation(
        "Write to a chat as a person",
        Scope.SESSIONS_WRITE,
        body=StaffMessage,
        returns=StaffMessageResultSerializer,
        statuses=(202,),
    )
    def post(self, request: Request, chat_id: str) -> Response:
        chat, body = get_chat(chat_id), StaffMessage.read(self.json_body())
        reply_to = None
        if "reply_to" in body:
            reply_to = chat.inbound_messages.filter(public_id=body["reply_to"]).first()
            if reply_to is None:
                raise serializers.ValidationError({"reply_to": "No such message in this chat."})
        deliveries = send(
            chat, body["text"], author=body["author"], reply_to=reply_to, upload_ids=body["attachments"]
        )
        return Response(StaffMessageResultSerializer({"deliveries": deliveries}).data, status=202)
