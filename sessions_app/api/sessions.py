from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app import history
from sessions_app.address import key_digest
from sessions_app.api.base import TenantView
from sessions_app.api.paging import MAX_LIMIT, PageQuery, page
from sessions_app.api.problems import not_found
from sessions_app.api.serializers import SESSION_RELATIONS, MessageSerializer, SessionSerializer
from sessions_app.models import Chat, Message, Session
from sessions_app.validation import Choice, Flag


class SessionQuery(PageQuery):
    session_key = serializers.CharField(required=False, trim_whitespace=False)
    archived = Flag(required=False)
    leaves = Flag(default=False)
    q = serializers.CharField(required=False, allow_blank=True, max_length=200)


class ConversationQuery(PageQuery):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    order = Choice(["asc", "desc"], default="asc")


def get_session(session_id: str) -> Session:
    session = Session.objects.select_related(*SESSION_RELATIONS).filter(pk=session_id).first()
    if session is None:
        raise not_found("session")
    return session


class SessionList(TenantView):
    def get(self, request: Request) -> Response:
        query = SessionQuery.of(request)
        sessions = _matching(query).select_related(*SESSION_RELATIONS)
        return page(sessions, query, SessionSerializer, cursors=Session.objects.all())


class SessionDetail(TenantView):
    def get(self, request: Request, session_id: str) -> Response:
        return Response(SessionSerializer(get_session(session_id)).data)


class Conversation(TenantView):
    def get(self, request: Request, session_id: str) -> Response:
        messages = history.conversation(get_session(session_id))
        return page(messages, ConversationQuery.of(request), MessageSerializer, by=["number"])


def _matching(query: dict[str, Any]) -> QuerySet[Session]:
    sessions = Session.objects.all()
    if "session_key" in query:
        sessions = sessions.filter(chat__in=Chat.objects.filter(key_digest=key_digest(query["session_key"])))
    if "archived" in query:
        sessions = sessions.filter(archived_at__isnull=not query["archived"])
    if query["leaves"]:
        sessions = sessions.filter(~Exists(Session.objects.filter(parent=OuterRef("pk"))))
    if words := query.get("q"):
        said = Message.objects.filter(session=OuterRef("pk"), content__icontains=words)
        sessions = sessions.filter(Q(title__icontains=words) | Exists(said))
    return sessions
