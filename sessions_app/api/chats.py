from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.address import key_digest
from sessions_app.api.base import TenantView
from sessions_app.api.lookups import get_or_404
from sessions_app.api.paging import PageQuery, page
from sessions_app.api.serializers import OriginSerializer, TextOrNull
from sessions_app.models import Chat
from sessions_app.validation import StrictSerializer, TimeZone


class ChatSerializer(serializers.Serializer):
    id = serializers.CharField()
    session_key = serializers.CharField(source="address.session_key")
    origin = OriginSerializer(source="*")
    name = TextOrNull()
    timezone = TextOrNull()


class ChatQuery(PageQuery):
    session_key = serializers.CharField(required=False, trim_whitespace=False)


class ChatChange(StrictSerializer):
    timezone = TimeZone(required=False, allow_null=True)


class ChatList(TenantView):
    def get(self, request: Request) -> Response:
        query, chats = ChatQuery.of(request), Chat.objects.select_related("agent")
        if "session_key" in query:
            chats = chats.filter(key_digest=key_digest(query["session_key"]))
        return page(chats, query, ChatSerializer)


class ChatDetail(TenantView):
    def patch(self, request: Request, chat_id: str) -> Response:
        chat = get_or_404(Chat.objects.all(), chat_id)
        if "timezone" in (body := ChatChange.read(self.json_body())):
            chat.update(timezone=body["timezone"] or "")
        return Response(ChatSerializer(chat).data)
