"""Sending a message to a chat, and finding the session that one would go to."""

import json
from typing import Any

from django.db import transaction
from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.accounts.configure import api_channel
from channels_app.api.sent import Sent, message_result, result_of_turn
from channels_app.inbound.admit import admit
from channels_app.inbound.attachments import as_offered
from channels_app.inbound.resolving import GivenOrigin, Sender, SenderRefused, resolve_session
from channels_app.models.channel import API_SERVER, Channel
from channels_app.platforms.base import IncomingMessage
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.idempotency import Replay, claim
from sessions_app.api.common.operations import operation
from sessions_app.api.common.problems import not_found
from sessions_app.api.common.waiting import EVENT_STREAM, respond_after
from sessions_app.api.uploads import require_text_or_files, upload_ids
from sessions_app.conversations.approvals import turn_decided_by
from sessions_app.conversations.serializers import (
    ContactSerializer,
    SessionSerializer,
    TurnResultSerializer,
)
from sessions_app.core.errors import Problem
from sessions_app.core.validation import (
    Choice,
    ExternalId,
    Flag,
    LongText,
    StrictSerializer,
    TextOrNull,
    Word,
)
from sessions_app.models import ChatType, InboundMessage, Tenant, Turn
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.agents import require_agent
from sessions_app.usage.budgets import BudgetExhausted, Exhaustion
from sessions_app.usage.pricing import pricing_problem

_STREAMED = "streamed_message_id"  # in the record of a request with an Idempotency-Key


class NewMessage(StrictSerializer):
    chat_id = ExternalId()
    text = LongText(default="")
    attachments = upload_ids()
    user_id = ExternalId(default="")
    user_name = LongText(default="")
    chat_type = Choice(ChatType.values, default=ChatType.DM.value)
    thread_id = ExternalId(default="")
    agent = Word(required=False)
    message_id = ExternalId(default="")
    wait = Flag(default=False)
    stream = Flag(default=False, help_text="Answer with server-sent events, until the turn ends.")

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        return require_text_or_files(fields)


class Messages(TenantView):
    replays_posts = False  # `post` does it instead, since the repeat of a stream follows the same turn

    @operation(
        "Send a message to an agent",
        Scope.MESSAGES,
        body=NewMessage,
        responses={
            200: TurnResultSerializer,
            (200, EVENT_STREAM): OpenApiTypes.STR,
            202: TurnResultSerializer,
        },
    )
    def post(self, request: Request) -> HttpResponseBase:
        try:
            self.claim = claim(request, self.key)
        except Replay as repeat:
            return self._repeat(repeat.response)
        body = NewMessage.read(self.json_body())
        inbound = admit_api_message(self.tenant, body)
        if body["stream"]:
            return self._stream(inbound)
        may_read = self.key.allows(Scope.SESSIONS_READ)
        if body["wait"] and (turn := _turn_to_wait_for(inbound)):
            return respond_after(self, turn, lambda: result_of_turn(inbound, turn.pk, may_read, waited=True))
        return message_result(inbound, may_read)

    def _stream(self, inbound: InboundMessage) -> HttpResponseBase:
        turn = inbound.turn or _turn_to_wait_for(inbound)
        sent = Sent(inbound, turn, may_read=self.key.allows(Scope.SESSIONS_READ))
        if self.claim:
            # The acknowledgement has the ids by which an erasure finds the record.
            self.claim.store_response(Response(sent.acknowledgement | {_STREAMED: inbound.public_id}))
            self.claim = None
        return sent.as_stream(self)

    def _repeat(self, first: HttpResponse) -> HttpResponseBase:
        if first.status_code != 200 or not (public_id := json.loads(first.content).get(_STREAMED)):
            return first
        if (inbound := InboundMessage.objects.filter(public_id=public_id).first()) is None:
            raise not_found("message")
        self.headers["Idempotent-Replayed"] = "true"
        return self._stream(inbound)


def _turn_to_wait_for(inbound: InboundMessage) -> Turn | None:
    """Whoever sends /approve or /deny wants the answer that follows."""
    return turn_decided_by(inbound) if inbound.state == InboundMessage.State.COMMAND else inbound.turn


def admit_api_message(tenant: Tenant, body: dict[str, Any], *, is_anonymous: bool = False) -> InboundMessage:
    """Admit a validated `NewMessage`, from REST or the WebSocket. Raises if it is refused."""
    channel = enabled_api_channel(tenant)
    agent = require_agent(tenant, body.get("agent") or default_agent_slug(channel))
    message = IncomingMessage(
        dedupe_key=body["message_id"],
        chat_type=body["chat_type"],
        chat_id=body["chat_id"],
        thread_id=body["thread_id"],
        sender_id=body["user_id"] or body["chat_id"],
        sender_name=body["user_name"],
        text=body["text"],
        mentions_bot=True,
        attachments=as_offered(body["attachments"]),
        is_anonymous=is_anonymous,
    )
    with transaction.atomic():
        inbound = admit(channel, agent, message, is_named=bool(body.get("agent")))
        assert inbound
        if inbound.state == InboundMessage.State.REFUSED:
            raise refusal_error(inbound)  # rolls back, so that the same message_id can be sent again
    return inbound


def default_agent_slug(channel: Channel) -> str:
    return channel.agent.slug if channel.agent else DEFAULT_AGENT


def enabled_api_channel(tenant: Tenant) -> Channel:
    channel = api_channel(tenant)
    if not channel.enabled:
        raise Problem(409, "channel_disabled", f"The {API_SERVER} channel is disabled.")
    return channel


def refusal_error(inbound: InboundMessage) -> Exception:
    if inbound.refusal == InboundMessage.Refusal.BUDGET:
        return BudgetExhausted(Exhaustion(inbound.refused_until))
    if inbound.refusal == InboundMessage.Refusal.UNPRICED:
        return Problem(409, inbound.refusal, pricing_problem(inbound.chat.tenant, inbound.chat.agent))
    if inbound.refusal in (InboundMessage.Refusal.BLOCKED, InboundMessage.Refusal.NOT_ALLOWED):
        return Problem(403, inbound.refusal, "This user may not talk to the agent.")
    if inbound.refusal == InboundMessage.Refusal.PAUSED:
        return Problem(409, inbound.refusal, "Commands are not carried out while the chat is paused.")
    wait = (inbound.refused_until - timezone.now()).total_seconds() if inbound.refused_until else 5
    detail = inbound.reply or "This user is sending messages too quickly."
    return Problem(429, inbound.refusal, detail, retry_after=wait)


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
