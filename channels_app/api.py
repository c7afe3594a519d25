"""`POST /messages`: the REST API as a channel."""

from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.admit import admit
from channels_app.configure import api_channel
from channels_app.models.channel import API_SERVER
from channels_app.platforms.base import IncomingMessage
from sessions_app.agents import require_agent
from sessions_app.api.base import TenantView
from sessions_app.api.problems import Problem
from sessions_app.api.results import turn_result
from sessions_app.api.serializers import SESSION_RELATIONS, SessionSerializer, TurnSerializer
from sessions_app.api.waiting import respond_after
from sessions_app.models import ChatType, InboundMessage
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.validation import Choice, ExternalId, Flag, LongText, MessageText, StrictSerializer, Word


class NewMessage(StrictSerializer):
    chat_id = ExternalId()
    text = MessageText()
    user_id = ExternalId(default="")
    user_name = LongText(default="")
    chat_type = Choice(ChatType.values, default=ChatType.DM.value)
    thread_id = ExternalId(default="")
    agent = Word(required=False)
    message_id = ExternalId(default="")
    wait = Flag(default=False)


class Messages(TenantView):
    def post(self, request: Request) -> Response:
        body = NewMessage.read(self.json_body())
        channel = api_channel(self.tenant)
        if not channel.enabled:
            raise Problem(409, "channel_disabled", f"The {API_SERVER} channel is disabled.")
        agent = require_agent(
            self.tenant, body.get("agent") or (channel.agent.slug if channel.agent else DEFAULT_AGENT)
        )
        message = IncomingMessage(
            dedupe_key=body["message_id"],
            chat_type=body["chat_type"],
            chat_id=body["chat_id"],
            thread_id=body["thread_id"],
            sender_id=body["user_id"] or body["chat_id"],
            sender_name=body["user_name"],
            text=body["text"],
            mentions_bot=True,
        )
        with transaction.atomic():
            inbound = admit(channel, agent, message)
            assert inbound
            if inbound.state == InboundMessage.State.REFUSED:
                # Rolls back, so that the same message_id can be sent again.
                raise Problem(429, "too_many_waiting_messages", inbound.reply)
        if inbound.state == InboundMessage.State.COMMAND:
            return _command_result(inbound)
        if body["wait"] and inbound.turn:
            return respond_after(request, inbound.turn, lambda: _result(inbound, waited=True))
        return _result(inbound, waited=False)


def _result(inbound: InboundMessage, *, waited: bool) -> Response:
    assert inbound.turn_id
    result = turn_result(inbound.turn_id)
    notice = "\n".join(filter(None, (inbound.notice, result.body["notice"]))) or None
    return Response(result.body | {"notice": notice}, status=200 if waited and result.is_finished else 202)


def _command_result(inbound: InboundMessage) -> Response:
    session = inbound.chat.sessions.select_related(*SESSION_RELATIONS).filter(archived_at=None).first()
    return Response(
        {
            "session": SessionSerializer(session).data if session else None,
            "turn": TurnSerializer(inbound.turn).data if inbound.turn else None,
            "reply": inbound.reply,
            "notice": None,
        }
    )
