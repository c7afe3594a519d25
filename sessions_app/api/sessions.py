from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app import history
from sessions_app.address import key_digest
from sessions_app.api.base import TenantView
from sessions_app.api.lookups import get_session
from sessions_app.api.paging import MAX_LIMIT, PageQuery, page
from sessions_app.api.serializers import SESSION_RELATIONS, MessageSerializer, SessionSerializer
from sessions_app.models import Chat, Message, Session
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.text import one_line
from sessions_app.validation import Choice, Flag, StrictSerializer


class SessionQuery(PageQuery):
    session_key = serializers.CharField(required=False, trim_whitespace=False)
    archived = Flag(required=False)
    leaves = Flag(default=False)
    q = serializers.CharField(required=False, allow_blank=True, max_length=200)


class ConversationQuery(PageQuery):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    order = Choice(["asc", "desc"], default="asc")


class SessionChange(StrictSerializer):
    title = serializers.CharField(max_length=TITLE_CHARS, required=False)


class SessionList(TenantView):
    def get(self, request: Request) -> Response:
        query = SessionQuery.of(request)
        sessions = _matching(query).select_related(*SESSION_RELATIONS)
        return page(sessions, query, SessionSerializer, cursors=Session.objects.all())


class SessionDetail(TenantView):
    def get(self, request: Request, session_id: str) -> Response:
        return Response(SessionSerializer(get_session(session_id)).data)

    def patch(self, request: Request, session_id: str) -> Response:
        session, body = get_session(session_id), SessionChange.read(self.json_body())
        if "title" in body:
            session.update(title=one_line(body["title"], TITLE_CHARS))
        return Response(SessionSerializer(session).data)


class Conversation(TenantView):
    def get(self, request: Request, session_id: str) -> Response:
        session, query = get_session(session_id), ConversationQuery.of(request)
        return page(
            history.conversation(session),
            query,
            MessageSerializer,
            by=["number"],
            context={"session": session},
        )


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
