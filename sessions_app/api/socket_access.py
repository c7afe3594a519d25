"""Who a WebSocket belongs to, by key, login or ticket, and what they may do on it."""

import contextlib
import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.core.cache import cache
from django.http import HttpRequest
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView, require_scope
from sessions_app.api.common.operations import operation
from sessions_app.api.common.rate_limits import count_request
from sessions_app.core.errors import Problem
from sessions_app.core.statements import Query
from sessions_app.core.validation import Choice, ExternalId, StrictSerializer, Word
from sessions_app.models import ApiKey, ChatType, OperatorKey, Tenant
from sessions_app.rules.permissions import Scope, covers
from sessions_app.scoping import all_tenants
from sessions_app.tenants.agents import require_agent
from sessions_app.tenants.second_factor import due_from
from sessions_app.tenants.staff import Right, access_of

SOCKET_SCOPES = (Scope.MESSAGES, Scope.SESSIONS_READ, Scope.EVENTS_READ)
TRIAL_CHATS = "admin-trial-"  # how the ids of staff's own chats begin
_TICKET_LIFETIME = timedelta(seconds=60)
_STAFF_NEED = {
    Scope.MESSAGES: Right.OPERATE,
    Scope.SESSIONS_READ: Right.READ_TRANSCRIPTS,
    Scope.EVENTS_READ: Right.READ_TRANSCRIPTS,
}


@dataclass(frozen=True)
class Identity:
    """Who opened a socket. Publishing a hint to the group named `id` makes its sockets recheck their
    access."""

    kind: str
    id: str
    at_most: tuple[str, ...] = SOCKET_SCOPES
    # for staff: the Django session key. `id` is then the tenant's id
    login: str = field(default="", repr=False)
    bound_to: Mapping[str, str] = field(
        default_factory=dict
    )  # a ticket's chat and sender, as a message's fields
    is_anonymous: bool = False  # its ticket named no sender


@dataclass(frozen=True)
class Principal:
    tenant: Tenant
    scopes: frozenset[str]
    expires_at: datetime | None = None
    only_as: Mapping[str, str] = field(default_factory=dict)  # replaces these fields of each message
    bound_to: Mapping[str, str] = field(default_factory=dict)
    is_anonymous: bool = False

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Problem(403, "missing_scope", f"The socket lacks the scope {scope}.")


def not_authenticated(detail: str) -> Problem:
    return Problem(401, "authentication_failed", detail)


def key_identity(key: ApiKey) -> Identity:
    return Identity("key", key.pk)


def staff_identity(request: HttpRequest, tenant_id: str, *scopes: str) -> Identity:
    return Identity("staff", tenant_id, scopes, request.session.session_key or "")


def trial_chat_id(user: Any) -> str:
    return f"{TRIAL_CHATS}{user.pk}"


def _load_staff(identity: Identity) -> Principal:
    """Access ends with the login. Staff may write only in their own trial chat, since writing in another chat
    would let them read it."""
    request = HttpRequest()
    request.session = SessionStore(identity.login)
    user, tenant = get_user(request), Tenant.objects.filter(pk=identity.id).first()
    if tenant is None or not user.is_authenticated:
        raise not_authenticated("The login has ended.")
    if due_from(user, request.session):
        raise not_authenticated("The login needs its second factor.")
    access, chat_id = access_of(user), trial_chat_id(user)
    scopes = frozenset(
        scope for scope, right in _STAFF_NEED.items() if access.may(right, tenant_id=tenant.pk)
    )
    who = {"chat_id": chat_id, "user_id": chat_id, "user_name": f"{user.get_username()} (staff)"}
    return Principal(tenant, scopes, only_as=who | {"chat_type": "dm", "thread_id": ""})


# Each open socket asks every ten seconds.
_KEY = Query(lambda pk: ApiKey.objects.select_related("tenant").filter(pk=pk))


def _load_key(identity: Identity) -> Principal:
    with all_tenants():
        key = _KEY.first(identity.id)
    if key is None:
        raise not_authenticated("The API key is not valid.")
    if not key.is_valid:
        raise not_authenticated(f"The API key {'was revoked' if key.revoked_at else 'has expired'}.")
    return Principal(key.tenant, frozenset(key.scopes), key.expires_at)


LOADERS: dict[str, Callable[[Identity], Principal]] = {"key": _load_key, "staff": _load_staff}


def principal_of(identity: Identity) -> Principal:
    """The identity's current rights. Raises a `Problem` if it has none."""
    principal = LOADERS[identity.kind](identity)
    principal.tenant.require_active()
    scopes = frozenset(scope for scope in identity.at_most if covers(principal.scopes, scope))
    if not scopes:
        raise Problem(403, "missing_scope", f"A socket needs one of the scopes {', '.join(SOCKET_SCOPES)}.")
    return replace(principal, scopes=scopes, bound_to=identity.bound_to, is_anonymous=identity.is_anonymous)


def admit_request(identity: Identity) -> Principal:
    """For a handshake or a frame. It counts towards the rate limit."""
    principal = principal_of(identity)
    count_request(principal.tenant)
    return principal


@dataclass(frozen=True)
class Ticket:
    ticket: str
    expires_at: datetime


def issue_ticket(identity: Identity) -> Ticket:
    issued = Ticket(f"tkt_{secrets.token_urlsafe(32)}", timezone.now() + _TICKET_LIFETIME)
    with _cache_needed():
        cache.set(
            _ticket_key(issued.ticket),
            (astuple(identity), issued.expires_at),
            _TICKET_LIFETIME.total_seconds(),
        )
    return issued


def redeem_ticket(ticket: str) -> Identity:
    key = _ticket_key(ticket)
    with _cache_needed():
        found = cache.get(key)
        is_first = found and cache.delete(key)  # only one of two racing requests succeeds in deleting it
    if not is_first or found[1] <= timezone.now():
        raise not_authenticated("The ticket is unknown, used or expired.")
    return Identity(*found[0])


def _ticket_key(ticket: str) -> str:
    return f"ticket:{hashlib.sha256(ticket.encode(errors='replace')).hexdigest()}"


@contextlib.contextmanager
def _cache_needed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each cache back end has errors of its own
        raise Problem(503, "unavailable", "Tickets are unavailable. Try again.") from error


class NewTicket(StrictSerializer):
    scopes = serializers.ListField(
        child=Choice([scope.value for scope in SOCKET_SCOPES]), required=False, min_length=1, max_length=10
    )
    chat_id = ExternalId(
        required=False, help_text="The one chat that the socket can reach. Required if the ticket can write."
    )
    user_id = ExternalId(
        required=False, help_text="The sender of its messages. Without it they are an anonymous visitor's."
    )
    chat_type = Choice(ChatType.values, required=False)
    thread_id = ExternalId(required=False)
    agent = Word(required=False)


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
        body = NewTicket.read(self.json_body())
        scopes = tuple(body.pop("scopes", None) or filter(self.key.allows, SOCKET_SCOPES))
        for scope in scopes:
            require_scope(self.key, scope)
        bound_to = self._binding(body) if body or Scope.MESSAGES in scopes else {}
        is_anonymous = not body.get("user_id")
        identity = replace(
            key_identity(self.key), at_most=scopes, bound_to=bound_to, is_anonymous=is_anonymous
        )
        return Response(TicketSerializer(issue_ticket(identity)).data, status=201)

    def _binding(self, given: dict[str, str]) -> dict[str, str]:
        if not given.get("chat_id"):
            problem = (
                "Name the one chat that this ticket is for. "
                f"Only a ticket without the scope {Scope.MESSAGES} can be for the whole tenant."
            )
            raise serializers.ValidationError({"chat_id": problem})
        if "agent" in given:
            require_agent(self.tenant, given["agent"])
        sender = given.get("user_id") or given["chat_id"]
        return {"chat_type": ChatType.DM.value, "thread_id": "", **given, "user_id": sender}
