from typing import Any

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.conversations import takeover
from sessions_app.conversations.chains.controls import reset_chat, restore
from sessions_app.conversations.chats import chat_with_key
from sessions_app.conversations.memory.scope import same_person
from sessions_app.conversations.model_change import choose_model
from sessions_app.conversations.model_choice import chosen_model
from sessions_app.conversations.serializers import (
    SESSION_RELATIONS,
    OriginSerializer,
    SessionSerializer,
    TurnSerializer,
    pending_approvals_of,
)
from sessions_app.core.validation import Choice, Flag, Moment, StrictSerializer, TextOrNull, TimeZone, Word
from sessions_app.models import Chat, ChatType, InboundMessage, Session, Turn
from sessions_app.models.named_model import OWN_MODEL
from sessions_app.rules.cache_misses import SEVERAL, Cause
from sessions_app.rules.permissions import Scope


class ChatSerializer(serializers.Serializer):
    id = serializers.CharField()
    session_key = serializers.CharField(source="address.session_key")
    origin = OriginSerializer(source="*")
    name = TextOrNull()
    person_name = TextOrNull()
    timezone = TextOrNull()
    model = serializers.SerializerMethodField(help_text="The chosen model's slug. Null for the agent's own.")
    created_at = serializers.DateTimeField()
    paused_at = serializers.DateTimeField(allow_null=True)
    asked_by = TextOrNull(help_text="user or agent, while a person has been asked for and has not come.")
    taken_over_by = TextOrNull()
    waiting_since = serializers.DateTimeField(allow_null=True, help_text="For an answer from a person.")
    open_session = serializers.SerializerMethodField()

    def get_model(self, chat: Chat) -> str | None:
        return None if (slug := chosen_model(chat)) == OWN_MODEL else slug

    @extend_schema_field(SessionSerializer(allow_null=True))
    def get_open_session(self, chat: Any) -> dict[str, Any] | None:
        sessions = chat.open_sessions
        return SessionSerializer(sessions[0], context=self.context).data if sessions else None


class ChatFilters(Filters):
    session_key = By(serializers.CharField(trim_whitespace=False), method="with_key")
    agent = By(Word(), "agent__slug")
    channel = By(Word())
    platform = By(Word())
    chat_type = By(Choice(ChatType.values))
    external_id = By(serializers.CharField(trim_whitespace=False))
    contact_id = By(serializers.CharField(), method="written_in_by")
    paused = By(Flag(), "paused_at", lookup_expr="isnull", exclude=True)
    waiting = By(Flag(), "waiting_since", lookup_expr="isnull", exclude=True)
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")

    def written_in_by(self, chats: QuerySet[Chat], name: str, contact_id: str) -> QuerySet[Chat]:
        return chats.filter(
            pk__in=InboundMessage.objects.filter(sender__in=same_person(contact_id)).values("chat_id")
        )

    def with_key(self, chats: QuerySet[Chat], name: str, key: str) -> QuerySet[Chat]:
        chat = chat_with_key(Chat.objects.all(), key)
        return chats.filter(pk=chat.pk) if chat else chats.none()


class ChatChange(StrictSerializer):
    timezone = TimeZone(required=False, allow_null=True)
    model = Word(required=False, allow_null=True, help_text="One of the agent's `model_choices`, or null.")


class EarlierSession(StrictSerializer):
    session_id = serializers.CharField()


def get_chat(chat_id: str) -> Chat:
    return get_or_404(Chat.objects.all(), chat_id)


def _shown_chats() -> QuerySet[Chat]:
    open_sessions = Session.objects.filter(archived_at=None).select_related(*SESSION_RELATIONS)
    return Chat.objects.select_related("agent").prefetch_related(
        Prefetch("sessions", open_sessions, "open_sessions")
    )


def _shown(chat_id: str) -> Response:
    return Response(ChatSerializer(get_or_404(_shown_chats(), chat_id)).data)


class ChatList(TenantView):
    @operation("List chats", Scope.SESSIONS_READ, query=ChatFilters.query(), returns=page_of(ChatSerializer))
    def get(self, request: Request) -> Response:
        return ChatFilters.list(request, _shown_chats(), ChatSerializer)


class ChatDetail(TenantView):
    @operation("Get a chat", Scope.SESSIONS_READ, returns=ChatSerializer)
    def get(self, request: Request, chat_id: str) -> Response:
        return _shown(chat_id)

    @operation("Change a chat", Scope.SESSIONS_WRITE, body=ChatChange, returns=ChatSerializer)
    def patch(self, request: Request, chat_id: str) -> Response:
        chat, body = get_chat(chat_id), ChatChange.read(self.json_body())
        if "model" in body:
            choose_model(chat, body["model"] or "")
        if "timezone" in body:
            chat.update(timezone=body["timezone"] or "")
        return _shown(chat_id)


class Reset(TenantView):
    @operation("End a chat's open session", Scope.SESSIONS_WRITE, returns=ChatSerializer)
    def post(self, request: Request, chat_id: str) -> Response:
        reset_chat(get_chat(chat_id))
        return _shown(chat_id)


class Resume(TenantView):
    @operation(
        "Restore an earlier session of a chat",
        Scope.SESSIONS_WRITE,
        body=EarlierSession,
        returns=ChatSerializer,
    )
    def post(self, request: Request, chat_id: str) -> Response:
        chat, body = get_chat(chat_id), EarlierSession.read(self.json_body())
        earlier = chat.sessions.filter(pk=body["session_id"]).first()
        if earlier is None:
            raise serializers.ValidationError({"session_id": "No such session in this chat."})
        restore(get_or_404(chat.sessions.all(), earlier.pk))  # not while an erasure hides it
        return _shown(chat_id)


class Pause(TenantView):
    @operation("Take a chat over from the bot", Scope.SESSIONS_WRITE, returns=ChatSerializer)
    def post(self, request: Request, chat_id: str) -> Response:
        takeover.pause(get_chat(chat_id))
        return _shown(chat_id)


class Unpause(TenantView):
    @operation("Hand a chat back to the bot", Scope.SESSIONS_WRITE, returns=ChatSerializer)
    def post(self, request: Request, chat_id: str) -> Response:
        takeover.unpause(get_chat(chat_id))
        return _shown(chat_id)


class TurnFilters(Filters):
    session_id = By(serializers.CharField())
    chat_id = By(serializers.CharField(), "session__chat_id")
    agent = By(Word(), "session__agent__slug")
    kind = By(Choice(Turn.Kind.values))
    status = By(Choice(Turn.Status.values))
    error_code = By(Word())
    fell_back = By(Flag(), method="with_fallback")
    fallback = By(Word())
    fallback_cause = By(Choice(Turn.FallbackCause.values))
    miss_cause = By(Choice([*Cause.values, SEVERAL]))
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")

    def with_fallback(self, turns: QuerySet[Turn], name: str, fell_back: bool) -> QuerySet[Turn]:
        return turns.filter(fallback__gt="") if fell_back else turns.filter(fallback="")


class TurnList(TenantView):
    @operation("List turns", Scope.SESSIONS_READ, query=TurnFilters.query(), returns=page_of(TurnSerializer))
    def get(self, request: Request) -> Response:
        turns = Turn.objects.prefetch_related(pending_approvals_of())
        return TurnFilters.list(request, turns, TurnSerializer)


class TurnDetail(TenantView):
    @operation("Get a turn", Scope.SESSIONS_READ, returns=TurnSerializer)
    def get(self, request: Request, turn_id: str) -> Response:
        return Response(TurnSerializer(get_or_404(Turn.objects.all(), turn_id)).data)
