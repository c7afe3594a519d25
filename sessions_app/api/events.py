from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters, PageQuery
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.validation import Choice
from sessions_app.events.log import EventSerializer, event_log
from sessions_app.models import Event
from sessions_app.rules.permissions import Scope


class OldestFirst(PageQuery):
    order = Choice(["asc", "desc"], default="asc")


class EventFilters(Filters):
    paging = OldestFirst
    type = By(Choice(Event.Type.values))
    session_id = By(serializers.CharField())


class EventList(TenantView):
    @operation("List events", Scope.EVENTS_READ, query=EventFilters.query(), returns=page_of(EventSerializer))
    def get(self, request: Request) -> Response:
        log = event_log(self.tenant.pk)
        context = {"with_content": self.key.allows(Scope.SESSIONS_READ)}
        return EventFilters.list(
            request, log, EventSerializer, by=["number"], id_column="public_id", context=context
        )
