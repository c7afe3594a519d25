"""The messages and turns of agents that run elsewhere."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lookups import get_or_404, get_session
from sessions_app.api.common.operations import operation
from sessions_app.api.common.results import turn_result
from sessions_app.api.external.sessions import UsageFields
from sessions_app.api.uploads import upload_ids
from sessions_app.backends.base import Usage
from sessions_app.backends.replies.tool_calls import NO_OUTPUT
from sessions_app.conversations.people.persons import as_known_in
from sessions_app.conversations.serializers import (
    MessageSerializer,
    SessionSerializer,
    TurnResultSerializer,
    TurnSerializer,
)
from sessions_app.core.text import storable
from sessions_app.core.validation import Choice, ExternalId, Flag, LongText, MessageText, StrictSerializer
from sessions_app.models import Contact, Message, Session, Turn
from sessions_app.rules.keep_warm import LIFETIMES
from sessions_app.rules.permissions import Scope
from sessions_app.turns.external.messages import Entry, Spent, append_messages
from sessions_app.turns.external.turns import finish_turn, keep_running, start_turn

Role = Message.Role

_MOST_AT_ONCE = 100
_ONLY_FOR = {
    "sender_id": Role.USER,
    "automated": Role.USER,
    "tool_calls": Role.ASSISTANT,
    "tool_call_id": Role.TOOL,
    "is_error": Role.TOOL,
}


def _tool_word(**options: Any) -> serializers.RegexField:
    """What every provider takes as a tool's name or a call's id."""
    rule = {"invalid": "Use 1 to 64 letters, digits, _ and -."}
    return serializers.RegexField(r"^[A-Za-z0-9_-]{1,64}$", error_messages=rule, **options)


class TurnUsage(UsageFields):
    cache_ttl = Choice(list(LIFETIMES), default="5m")


class AppendedCall(StrictSerializer):
    id = _tool_word()
    name = _tool_word()
    arguments = LongText(default="{}")


class AppendedMessage(StrictSerializer):
    role = Choice([Role.USER.value, Role.ASSISTANT.value, Role.TOOL.value])
    content = LongText(default="")
    message_id = ExternalId(default="")
    usage = TurnUsage(required=False)
    sender_id = serializers.CharField(required=False)
    automated = Flag(default=False)
    tool_calls = serializers.ListField(child=AppendedCall(), max_length=_MOST_AT_ONCE, required=False)
    tool_call_id = _tool_word(required=False)
    is_error = Flag(default=False)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name, role in _ONLY_FOR.items():
            if fields.get(name) and fields["role"] != role:
                raise serializers.ValidationError({name: f"Only for the role {role}."})
        if fields["role"] == Role.TOOL and "tool_call_id" not in fields:
            raise serializers.ValidationError({"tool_call_id": "A tool message needs one."})
        if not (fields["content"].strip() or fields.get("tool_calls") or fields["role"] == Role.TOOL):
            raise serializers.ValidationError({"content": "May be blank only beside tool calls."})
        return fields


class Appending(StrictSerializer):
    messages = serializers.ListField(child=AppendedMessage(), min_length=1, max_length=_MOST_AT_ONCE)
    turn_id = serializers.CharField(required=False)


class TurnStart(StrictSerializer):
    messages = serializers.ListField(child=AppendedMessage(), max_length=_MOST_AT_ONCE, required=False)


class TurnFinish(StrictSerializer):
    text = LongText(default="")
    attachments = upload_ids()
    error = MessageText(required=False)
    usage = TurnUsage(required=False)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if (fields["text"] or fields["attachments"]) and "error" in fields:
            raise serializers.ValidationError("Send text or error, not both.")
        return fields


class Appended(serializers.Serializer):
    session = SessionSerializer()
    messages = MessageSerializer(many=True)


class RunningTurn(serializers.Serializer):
    turn = TurnSerializer(source="*")
    deadline = serializers.DateTimeField(source="due_at", allow_null=True)


class Append(TenantView):
    @operation(
        "Append messages to an external session",
        Scope.SESSIONS_WRITE,
        body=Appending,
        returns=Appended,
        statuses=(200, 201),
    )
    def post(self, request: Request, session_id: str) -> Response:
        session, body = get_session(session_id), Appending.read(self.json_body())
        batch = append_messages(session, _entries(body, session), body.get("turn_id"))
        shown = {"session": get_session(session_id), "messages": batch.messages}
        return Response(Appended(shown, context=shown).data, status=201 if batch.fresh else 200)


class StartTurn(TenantView):
    @operation(
        "Start a turn of an external session",
        Scope.SESSIONS_WRITE,
        body=TurnStart,
        returns=RunningTurn,
        statuses=(200, 201),
    )
    def post(self, request: Request, session_id: str) -> Response:
        session = get_session(session_id)
        turn, is_new = start_turn(session, _entries(TurnStart.read(self.json_body()), session))
        return Response(RunningTurn(turn).data, status=201 if is_new else 200)


class Heartbeat(TenantView):
    @operation("Say that an external turn is still running", Scope.SESSIONS_WRITE, returns=RunningTurn)
    def post(self, request: Request, turn_id: str) -> Response:
        return Response(RunningTurn(keep_running(_get_turn(turn_id))).data)


class FinishTurn(TenantView):
    @operation("Finish an external turn", Scope.SESSIONS_WRITE, body=TurnFinish, returns=TurnResultSerializer)
    def post(self, request: Request, turn_id: str) -> Response:
        turn, body = _get_turn(turn_id), TurnFinish.read(self.json_body())
        finish_turn(
            turn,
            text=body["text"],
            error=body.get("error", ""),
            spent=_spent(body),
            upload_ids=body["attachments"],
        )
        return Response(turn_result(turn_id).body)


def _get_turn(turn_id: str) -> Turn:
    return get_or_404(Turn.objects.select_related("session__chat", "session__agent"), turn_id)


def _spent(fields: dict[str, Any]) -> Spent | None:
    if "usage" not in fields:
        return None
    counts = dict(fields["usage"])
    cache_ttl = counts.pop("cache_ttl")
    return Spent(Usage(**counts), cache_ttl)


def _entries(body: dict[str, Any], session: Session) -> list[Entry]:
    given = body.get("messages", [])
    sender_ids = {fields["sender_id"] for fields in given if "sender_id" in fields}
    senders = Contact.objects.in_bulk(sender_ids)
    if sender_ids - senders.keys():
        raise serializers.ValidationError({"messages": "A sender_id names no contact."})
    senders = {pk: as_known_in(session, contact) for pk, contact in senders.items()}
    return [Entry(_message(fields, senders), _spent(fields), fields["automated"]) for fields in given]


def _message(fields: dict[str, Any], senders: dict[str, Contact]) -> Message:
    blank = NO_OUTPUT if fields["role"] == Role.TOOL else ""
    return Message(
        role=fields["role"],
        content=storable(fields["content"]) if fields["content"].strip() else blank,
        dedupe_id=fields["message_id"],
        sender=senders.get(fields.get("sender_id", "")),
        tool_calls=[
            {**call, "arguments": storable(call["arguments"])} for call in fields.get("tool_calls", [])
        ],
        tool_call_id=fields.get("tool_call_id", ""),
        is_error=fields["is_error"],
    )
