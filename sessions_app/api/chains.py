"""Starting and continuing sessions, and acting on them."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app import history
from sessions_app.agents import require_agent
from sessions_app.api.base import TenantView
from sessions_app.api.lookups import get_session
from sessions_app.api.results import turn_result
from sessions_app.api.serializers import ChainMemberSerializer, MessageSerializer, SessionSerializer
from sessions_app.api.sessions import SessionList
from sessions_app.api.waiting import respond_after
from sessions_app.chains import controls
from sessions_app.chains.launching import continue_session, start_session
from sessions_app.chains.transcript import as_markdown
from sessions_app.chains.tree import chain_tree
from sessions_app.models import Session, Turn
from sessions_app.models.agent import DEFAULT_AGENT, MOST_STEPS
from sessions_app.validation import Choice, Flag, LongText, McpConfig, MessageText, StrictSerializer, Word

_OVERRIDES = ("system_prompt", "custom_instructions", "max_turns", "mcp_config")


class Launch(StrictSerializer):
    query = MessageText()
    system_prompt = LongText(required=False, allow_null=True)
    custom_instructions = LongText(required=False, allow_null=True)
    max_turns = serializers.IntegerField(min_value=1, max_value=MOST_STEPS, required=False, allow_null=True)
    mcp_config = McpConfig(required=False, allow_null=True)
    wait = Flag(default=False)


class NewSession(Launch):
    agent = Word(default=DEFAULT_AGENT)
    spawned_by = serializers.CharField(required=False)


class Continuation(Launch):
    allow_unfinished = Flag(default=False)


class ExportQuery(StrictSerializer):
    format = Choice(["json", "markdown", "md"], default="json")


class Sessions(SessionList):
    def post(self, request: Request) -> Response:
        body, parent = NewSession.read(self.json_body()), None
        if "spawned_by" in body and not (parent := Session.objects.filter(pk=body["spawned_by"]).first()):
            raise serializers.ValidationError({"spawned_by": "No such session."})
        turn = start_session(
            require_agent(self.tenant, body["agent"]), body["query"], _overrides(body), spawned_by=parent
        )
        return _launched(request, turn, wait=body["wait"])


class Continue(TenantView):
    def post(self, request: Request, session_id: str) -> Response:
        parent, body = get_session(session_id), Continuation.read(self.json_body())
        turn = continue_session(
            parent, body["query"], _overrides(body), allow_unfinished=body["allow_unfinished"]
        )
        return _launched(request, turn, wait=body["wait"])


class Interrupt(TenantView):
    def post(self, request: Request, session_id: str) -> Response:
        controls.interrupt(get_session(session_id))
        return Response(SessionSerializer(get_session(session_id)).data)


class Archive(TenantView):
    def post(self, request: Request, session_id: str) -> Response:
        controls.archive(get_session(session_id))
        return Response(SessionSerializer(get_session(session_id)).data)


class Tree(TenantView):
    def get(self, request: Request, session_id: str) -> Response:
        members, depths = zip(*chain_tree(get_session(session_id)), strict=True)
        shown = ChainMemberSerializer(members, many=True).data
        return Response({"data": [one | {"depth": depth} for one, depth in zip(shown, depths, strict=True)]})


class Export(TenantView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        session, query = get_session(session_id), ExportQuery.read(request.query_params.dict())
        messages = history.conversation(session).select_related("sender")
        response: HttpResponse
        if query["format"] == "json":
            shown = MessageSerializer(messages, many=True, context={"session": session}).data
            body = {"session": SessionSerializer(session).data, "messages": shown}
            response, ending = JsonResponse(body, json_dumps_params={"ensure_ascii": False}), "json"
        else:
            response, ending = (
                HttpResponse(as_markdown(session, messages), "text/markdown; charset=utf-8"),
                "md",
            )
        response["Content-Disposition"] = f'attachment; filename="{session.pk}.{ending}"'
        return response


def _overrides(body: dict[str, Any]) -> dict[str, Any]:
    return {name: body[name] for name in _OVERRIDES if name in body}


def _launched(request: Request, turn: Turn, *, wait: bool) -> Response:
    def respond() -> Response:
        return Response(turn_result(turn.pk).body, status=201)

    return respond_after(request, turn, respond) if wait else respond()
