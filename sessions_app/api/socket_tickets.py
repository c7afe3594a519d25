from contextlib import AbstractContextManager
from dataclasses import replace

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.base import TenantView, require_scope
from sessions_app.api.operations import operation
from sessions_app.api.socket_access import SOCKET_SCOPES, issue_ticket, key_identity
from sessions_app.core.validation import Choice, StrictSerializer
from sessions_app.models import ApiKey, OperatorKey
from sessions_app.rules.permissions import Scope


class NewTicket(StrictSerializer):
    scopes = serializers.ListField(
        child=Choice([scope.value for scope in SOCKET_SCOPES]), required=False, min_length=1, max_length=10
    )


class TicketSerializer(serializers.Serializer):
    ticket = serializers.CharField()
    expires_at = serializers.DateTimeField()


class SocketTickets(TenantView):
    def admit(self, key: ApiKey | OperatorKey, scope: str) -> AbstractContextManager[None]:
        held = filter(key.allows, SOCKET_SCOPES) if isinstance(key, ApiKey) else iter(())
        return super().admit(key, next(held, scope))

    @extend_schema(description=f"Needs one of the scopes `{'`, `'.join(SOCKET_SCOPES)}`.")
    @operation(
        "Get a ticket that opens one WebSocket",
        Scope.EVENTS_READ,
        body=NewTicket,
        returns=TicketSerializer,
        statuses=(201,),
    )
    def post(self, request: Request) -> Response:
        identity = key_identity(self.key)
        if scopes := NewTicket.read(self.json_body()).get("scopes"):
            for scope in scopes:
                require_scope(self.key, scope)
            identity = replace(identity, at_most=tuple(scopes))
        return Response(TicketSerializer(issue_ticket(identity)).data, status=201)
