"""The frames that a client sends, and the database work that they need."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from channels_app.api.messages import NewMessage, admit_api_message, message_result
from sessions_app.api.lookups import get_or_404
from sessions_app.api.problems import not_found
from sessions_app.api.results import turn_result
from sessions_app.api.socket_access import Principal
from sessions_app.core.validation import Choice, ExternalId, StrictSerializer
from sessions_app.models import InboundMessage, Session, Turn
from sessions_app.rules.permissions import Scope
from sessions_app.scoping import tenant_scope


class Envelope(StrictSerializer):
    type = Choice(["message", "watch", "unwatch", "ping"])
    ref = ExternalId(required=False)


class AboutSession(StrictSerializer):
    session_id = serializers.CharField()


@dataclass(frozen=True)
class Sent:
    inbound: InboundMessage
    turn: Turn | None
    acknowledgement: dict[str, Any]

    def result(self) -> dict[str, Any] | None:
        """None while its turn is unfinished."""
        inbound = self.inbound
        with tenant_scope(inbound.tenant_id):
            turn = Turn.objects.filter(pk=inbound.turn_id or "").only("status").first()
            if turn is None:
                raise not_found("turn")
            if not turn.is_finished:
                return None
            if inbound.state != InboundMessage.State.COMMAND:
                return dict(message_result(inbound).data)
            body = turn_result(turn.pk).body
        return body | {"reply": body["reply"] or inbound.reply}


def send_message(principal: Principal, fields: dict[str, Any]) -> Sent:
    principal.require(Scope.MESSAGES)
    with tenant_scope(principal.tenant.pk):
        inbound = admit_api_message(principal.tenant, NewMessage.read({**fields, **principal.only_as}))
        return Sent(inbound, inbound.turn, message_result(inbound).data)


def session_to_watch(principal: Principal, fields: dict[str, Any]) -> str:
    principal.require(Scope.SESSIONS_READ)
    with tenant_scope(principal.tenant.pk):
        return get_or_404(Session.objects.only("pk"), AboutSession.read(fields)["session_id"]).pk
