from django.db.models import Exists, OuterRef, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import MAX_LIMIT, By, ByPerson, Filters, PageQuery, page
from sessions_app.api.common.lookups import get_session
from sessions_app.api.common.operations import operation, page_of
from sessions_app.conversations import history
from sessions_app.conversations.chats import chat_with_key
from sessions_app.conversations.search import sessions_saying
from sessions_app.conversations.serializers import SESSION_RELATIONS, MessageSerializer, SessionSerializer
from sessions_app.core.text import one_line
from sessions_app.core.validation import Choice, Flag, Moment, StrictSerializer, Word
from sessions_app.keep_warm.evaluation import set_keep_warm
from sessions_app.models import Chat, Session
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.rules.permissions import Scope


class SessionFilters(Filters):
    session_key = By(serializers.CharField(trim_whitespace=False), method="in_chat_of")
    chat_id = By(serializers.CharField())
    agent = By(Word(), "agent__slug")
    channel = By(Word(), "chat__channel")
    owner_id = ByPerson()
    status = By(Choice(Session.Status.values))
    end_reason = By(Choice(Session.EndReason.values))
    archived = By(Flag(), "archived_at", lookup_expr="isnull", exclude=True)
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")
    leaves = By(Flag(), method="childless")
    q = By(serializers.CharField(allow_blank=True, max_length=200), method="saying")

    def in_chat_of(self, sessions: QuerySet[Session], name: str, key: str) -> QuerySet[Session]:
        chat = chat_with_key(Chat.objects.all(), key)
        return sessions.filter(chat=chat) if chat else sessions.none()

    def childless(self, sessions: QuerySet[Session], name: str, wanted: bool) -> QuerySet[Session]:
        return sessions.filter(~Exists(Session.objects.filter(parent=OuterRef("pk")))) if wanted else sessions

    def saying(self, sessions: QuerySet[Session], name: str, words: str) -> QuerySet[Session]:
        return sessions_saying(sessions, words)


class ConversationQuery(PageQuery):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    order = Choice(["asc", "desc"], default="asc")


class SessionChange(StrictSerializer):
    title = serializers.CharField(max_length=TITLE_CHARS, required=False)
    keep_warm = Flag(required=False, allow_null=True)


class SessionList(TenantView):
    @operation(
        "List and search sessions",
        Scope.SESSIONS_READ,
        query=SessionFilters.query(),
        returns=page_of(SessionSerializer),
    )
    def get(self, request: Request) -> Response:
        return SessionFilters.list(
            request, Session.objects.select_related(*SESSION_RELATIONS), SessionSerializer
        )


class SessionDetail(TenantView):
    @operation("Get a session", Scope.SESSIONS_READ, returns=SessionSerializer)
    def get(self, request: Request, session_id: str) -> Response:
        return Response(SessionSerializer(get_session(session_id)).data)

    @operation("Change a session", Scope.SESSIONS_WRITE, body=SessionChange, returns=SessionSerializer)
    def patch(self, request: Request, session_id: str) -> Response:
        session, body = get_session(session_id), SessionChange.read(self.json_body())
        if "title" in body:
            session.update(title=one_line(body["title"], TITLE_CHARS))
        if "keep_warm" in body:
            set_keep_warm(session, body["keep_warm"])
        return Response(SessionSerializer(session).data)


class Conversation(TenantView):
    @operation(
        "Read a conversation",
        Scope.SESSIONS_READ,
        query=ConversationQuery,
        returns=page_of(MessageSerializer),
    )
    def get(self, request: Request, session_id: str) -> Response:
        session, query = get_session(session_id), ConversationQuery.of(request)
        return page(
            history.conversation(session),
            query,
            MessageSerializer,
            by=["number"],
            context={"session": session},
        )
