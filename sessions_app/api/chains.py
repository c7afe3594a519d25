"""Starting and continuing sessions, and acting on them."""

from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lookups import get_session, get_spawner
from sessions_app.api.common.operations import operation
from sessions_app.api.common.results import turn_result
from sessions_app.api.common.waiting import respond_after
from sessions_app.api.sessions import SessionList
from sessions_app.conversations.chains import controls
from sessions_app.conversations.chains.export import FORMATS, export_conversation
from sessions_app.conversations.chains.launching import continue_session, start_session
from sessions_app.conversations.chains.tree import chain_tree
from sessions_app.conversations.serializers import (
    ChainMemberSerializer,
    MessageSerializer,
    SessionSerializer,
    TurnResultSerializer,
)
from sessions_app.core.validation import Choice, Flag, LongText, MessageText, StrictSerializer, Word
from sessions_app.models import Session, Turn
from sessions_app.models.agent import DEFAULT_AGENT, MOST_STEPS
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.agents import require_agent
from sessions_app.tools.mcp.config import McpConfig

_OVERRIDES = ("system_prompt", "custom_instructions", "max_turns", "mcp_config", "keep_warm")


class Launch(StrictSerializer):
    query = MessageText()
    system_prompt = LongText(required=False, allow_null=True)
    custom_instructions = LongText(required=False, allow_null=True)
    max_turns = serializers.IntegerField(min_value=1, max_value=MOST_STEPS, required=False, allow_null=True)
    mcp_config = McpConfig(required=False, allow_null=True)
    keep_warm = Flag(required=False, allow_null=True)
    wait = Flag(default=False)


class NewSession(Launch):
    agent = Word(default=DEFAULT_AGENT)
    spawned_by = serializers.CharField(required=False)


class Continuation(Launch):
    allow_unfinished = Flag(default=False)


class ExportQuery(StrictSerializer):
    format = Choice([*FORMATS, "md"], default="json")


class TreeMember(ChainMemberSerializer):
    depth = serializers.IntegerField()

    class Meta:
        model = Session
        fields = (*ChainMemberSerializer.Meta.fields, "depth")


class TreeSerializer(serializers.Serializer):
    data = TreeMember(many=True)  # type: ignore[assignment]


class ExportSerializer(serializers.Serializer):
    session = SessionSerializer()
    messages = MessageSerializer(many=True)


class Sessions(SessionList):
    @operation(
        "Start a session with no chat",
        Scope.SESSIONS_WRITE,
        body=NewSession,
        returns=TurnResultSerializer,
        statuses=(201,),
    )
    def post(self, request: Request) -> Response:
        body = NewSession.read(self.json_body())
        agent = require_agent(self.tenant, body["agent"])
        turn = start_session(agent, body["query"], _overrides(body), spawned_by=get_spawner(body))
        return _launched(self, turn, wait=body["wait"])


class Continue(TenantView):
    @operation(
        "Continue a session in a child",
        Scope.SESSIONS_WRITE,
        body=Continuation,
        returns=TurnResultSerializer,
        statuses=(201,),
    )
    def post(self, request: Request, session_id: str) -> Response:
        parent, body = get_session(session_id), Continuation.read(self.json_body())
        turn = continue_session(
            parent, body["query"], _overrides(body), allow_unfinished=body["allow_unfinished"]
        )
        return _launched(self, turn, wait=body["wait"])


class Interrupt(TenantView):
    @operation("Stop a session's turn", Scope.SESSIONS_WRITE, returns=SessionSerializer)
    def post(self, request: Request, session_id: str) -> Response:
        controls.interrupt(get_session(session_id))
        return Response(SessionSerializer(get_session(session_id)).data)


class Archive(TenantView):
    @operation("Archive a session", Scope.SESSIONS_WRITE, returns=SessionSerializer)
    def post(self, request: Request, session_id: str) -> Response:
        controls.archive(get_session(session_id))
        return Response(SessionSerializer(get_session(session_id)).data)


class Tree(TenantView):
    @operation("Get a session's whole chain", Scope.SESSIONS_READ, returns=TreeSerializer)
    def get(self, request: Request, session_id: str) -> Response:
        members, depths = zip(*chain_tree(get_session(session_id)), strict=True)
        shown = ChainMemberSerializer(members, many=True).data
        return Response({"data": [one | {"depth": depth} for one, depth in zip(shown, depths, strict=True)]})


class Export(TenantView):
    @operation(
        "Export a conversation",
        Scope.SESSIONS_READ,
        query=ExportQuery,
        responses={
            (200, "application/json"): ExportSerializer,
            (200, "text/markdown"): str,
            (200, "text/csv"): str,
        },
    )
    def get(self, request: Request, session_id: str) -> HttpResponse:
        session, query = get_session(session_id), ExportQuery.read(request.query_params.dict())
        self.audit("export", session)
        return export_conversation(session, query["format"])


def _overrides(body: dict[str, Any]) -> dict[str, Any]:
    return {name: body[name] for name in _OVERRIDES if name in body}


def _launched(view: TenantView, turn: Turn, *, wait: bool) -> Response:
    def respond() -> Response:
        return Response(turn_result(turn.pk).body, status=201)

    return respond_after(view, turn, respond) if wait else respond()
