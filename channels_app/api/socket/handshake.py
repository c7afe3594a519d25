"""Deciding whether a socket may open."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from rest_framework import exceptions, serializers

from sessions_app.api.socket_access import (
    Identity,
    Principal,
    admit_request,
    key_identity,
    not_authenticated,
    redeem_ticket,
)
from sessions_app.core.errors import Problem
from sessions_app.core.validation import Choice, Flag, StrictSerializer, Words
from sessions_app.events.cursor import EventCursor
from sessions_app.models import Event
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.api_keys import find_key, find_operator_key


class SocketQuery(StrictSerializer):
    ticket = serializers.CharField(required=False)
    events = Flag(required=False)
    after = serializers.CharField(required=False, allow_blank=True)
    type = Words(child=Choice(Event.Type.values), required=False)
    session_id = serializers.CharField(required=False)


@dataclass(frozen=True)
class Opening:
    identity: Identity
    principal: Principal
    cursor: EventCursor | None


def authorize_socket(scope: Mapping[str, Any]) -> Opening:
    given = {name: ",".join(values) for name, values in QueryDict(scope["query_string"]).lists()}
    identity = redeem_ticket(given["ticket"]) if "ticket" in given else _bearer(dict(scope["headers"]))
    principal = admit_request(identity)
    query = SocketQuery.read(given)
    asks_for_events = bool(query.keys() & {"after", "type", "session_id"})
    if not query.get("events", asks_for_events or Scope.EVENTS_READ in principal.scopes):
        return Opening(identity, principal, None)
    principal.require(Scope.EVENTS_READ)
    cursor = EventCursor(
        principal.tenant.pk, query.get("after"), query.get("type", ()), query.get("session_id", "")
    )
    return Opening(identity, principal, cursor)


def _bearer(headers: Mapping[bytes, bytes]) -> Identity:
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").strip().partition(" ")
    if scheme.lower() != "bearer" or not (secret := secret.strip()):
        raise exceptions.NotAuthenticated("Send the header Authorization: Bearer <API key>, or ?ticket=.")
    if key := find_key(secret):
        return key_identity(key)
    if find_operator_key(secret):
        raise Problem(403, "wrong_kind_of_key", "An operator key works only under /api/v1/operator.")
    raise not_authenticated("The API key is not valid.")
