"""`POST /sessions/resolve`."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.inbound.resolving import GivenOrigin, Sender, SenderRefused, resolve_session
from sessions_app.api.base import TenantView
from sessions_app.api.operations import operation
from sessions_app.conversations.serializers import ContactSerializer, SessionSerializer
from sessions_app.core.errors import Problem
from sessions_app.core.validation import Choice, ExternalId, LongText, StrictSerializer, TextOrNull, Word
from sessions_app.models import ChatType
from sessions_app.rules.permissions import Scope


class OriginToResolve(StrictSerializer):
    agent = Word(required=False)
    channel = Word(required=False)
    platform = Word(required=False)
    chat_type = Choice(ChatType.values, default=ChatType.DM.value)
    chat_id = ExternalId()
    thread_id = ExternalId(default="")
    member_id = ExternalId(default="")


class SenderToResolve(StrictSerializer):
    user_id = ExternalId()
    name = LongText(default="")


class Resolving(StrictSerializer):
    origin = OriginToResolve()
    sender = SenderToResolve(required=False)


class Resolved(serializers.Serializer):
    session = SessionSerializer()
    sender = ContactSerializer(allow_null=True)
    is_new = serializers.BooleanField()
    was_reset = serializers.BooleanField()
    reset_reason = TextOrNull()
    notice = TextOrNull()


class Resolve(TenantView):
    @operation(
        "Find or open an origin's session, applying the reset policy",
        Scope.SESSIONS_WRITE,
        body=Resolving,
        returns=Resolved,
    )
    def post(self, request: Request) -> Response:
        body = Resolving.read(self.json_body())
        sender = Sender(**body["sender"]) if "sender" in body else None
        try:
            resolution = resolve_session(self.tenant, GivenOrigin(**body["origin"]), sender)
        except SenderRefused as refused:
            raise Problem(403, refused.why, "This user may not talk to the agent.") from None
        return Response(Resolved(resolution).data)
