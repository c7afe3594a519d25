from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.base import TenantView
from sessions_app.api.lists import By, Filters
from sessions_app.api.lookups import get_or_404
from sessions_app.api.operations import operation, page_of
from sessions_app.conversations.serializers import TurnSerializer
from sessions_app.core.validation import Choice, Moment, Word
from sessions_app.models import Turn
from sessions_app.rules.permissions import Scope


class TurnFilters(Filters):
    session_id = By(serializers.CharField())
    chat_id = By(serializers.CharField(), "session__chat_id")
    agent = By(Word(), "session__agent__slug")
    kind = By(Choice(Turn.Kind.values))
    status = By(Choice(Turn.Status.values))
    error_code = By(Word())
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


class TurnList(TenantView):
    @operation("List turns", Scope.SESSIONS_READ, query=TurnFilters.query(), returns=page_of(TurnSerializer))
    def get(self, request: Request) -> Response:
        return TurnFilters.list(request, Turn.objects.all(), TurnSerializer)


class TurnDetail(TenantView):
    @operation("Get a turn", Scope.SESSIONS_READ, returns=TurnSerializer)
    def get(self, request: Request, turn_id: str) -> Response:
        return Response(TurnSerializer(get_or_404(Turn.objects.all(), turn_id)).data)
