"""`POST /channels/{slug}/send`."""

from typing import Any

from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.accounts.configure import api_channel
from channels_app.api.channels import get_channel
from channels_app.api.deliveries import DeliverySerializer
from channels_app.api.messages import default_agent_slug
from channels_app.deliveries.writing_first import Draft, Outreach
from channels_app.inbound.senders import resolve_sender
from channels_app.models import Channel
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.operations import operation
from sessions_app.api.uploads import require_text_or_files, upload_ids
from sessions_app.core.validation import (
    Choice,
    ExternalId,
    Flag,
    LongText,
    StrictSerializer,
    TextOrNull,
    Word,
)
from sessions_app.models import Chat, ChatType
from sessions_app.rules.address import API_SERVER
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.agents import require_agent


class NewOutreach(StrictSerializer):
    chat_id = ExternalId(help_text="The platform's id of a chat or, where it takes one, of a person.")
    text = LongText(default="")
    markdown = Flag(default=False)
    attachments = upload_ids()
    chat_type = Choice(ChatType.values, required=False, help_text="By default the known chat's, or else dm.")
    thread_id = ExternalId(default="")
    agent = Word(required=False, help_text="Only on api_server.")

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        return require_text_or_files(fields)


class OutreachResultSerializer(serializers.Serializer):
    chat_id = serializers.CharField(source="chat.pk")
    contact_id = TextOrNull(help_text="Whose direct chat it is, for an export or an erasure.")
    deliveries = DeliverySerializer(many=True)
    warning = TextOrNull(help_text="Why it may be held.")


class Send(TenantView):
    @operation(
        "Write first to any chat, with no model call",
        Scope.SESSIONS_WRITE,
        body=NewOutreach,
        returns=OutreachResultSerializer,
        statuses=(202,),
    )
    def post(self, request: Request, channel_id: str) -> Response:
        channel = api_channel(self.tenant) if channel_id == API_SERVER else get_channel(channel_id)
        body = NewOutreach.read(self.json_body())
        if (named := body.pop("agent", "")) and channel.slug != API_SERVER:
            raise serializers.ValidationError({"agent": f"Only on {API_SERVER} can a caller name the agent."})
        agent = require_agent(self.tenant, named or default_agent_slug(channel))
        draft = Draft(channel, agent, Outreach(**body), is_named=bool(named))
        with transaction.atomic():
            written = draft.post()
            result = vars(written) | {"contact_id": _recipient(channel, written.chat)}
        return Response(OutreachResultSerializer(result).data, status=202)


def _recipient(channel: Channel, chat: Chat) -> str | None:
    """Someone who has never written gets a contact, by which they can be exported and erased. It gives them
    no access."""
    if chat.chat_type != ChatType.DM or chat.has_several_writers:
        return None
    return chat.writer_id or resolve_sender(channel, chat.external_id, "").contact_id
