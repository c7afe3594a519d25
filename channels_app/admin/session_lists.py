from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from unfold.contrib.filters.admin import DropdownFilter

from channels_app.models import Channel, ChannelUser
from sessions_app.admin.base import RecordAdmin
from sessions_app.admin.display import link, page_url, said
from sessions_app.admin.filters import PersonFilter
from sessions_app.admin.scope import may, where_allowed
from sessions_app.conversations.search import sessions_saying
from sessions_app.models import Contact, Session
from sessions_app.tenants.staff import Right

_LONGEST_SEARCH = 200


class ChannelFilter(DropdownFilter):
    title = parameter_name = "channel"
    column = "chat__channel"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        slugs = Channel.objects.order_by("slug").values_list("slug", flat=True).distinct()
        return [(slug, slug) for slug in slugs]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(**{self.column: self.value()}) if self.value() else queryset


class PersonOrUserFilter(PersonFilter):
    def people(self, typed: str) -> QuerySet[Contact]:
        known_as = ChannelUser.objects.filter(external_id=typed).values("contact_id")
        return super().people(typed) | Contact.objects.filter(Q(pk__in=known_as))


class SessionListAdmin(RecordAdmin):
    """What the list of all sessions and the list of archived ones share."""

    list_select_related = ("chat", "owner")
    list_display_links = None
    search_fields = ("title",)
    search_help_text = "Words that were said, or a session's id"

    @admin.display(description="Conversation")
    def conversation(self, session: Session) -> str:
        may_read = session.title and may(Right.READ_TRANSCRIPTS, row=session)
        return link(page_url(Session(pk=session.pk)), said(session, session.title) if may_read else session)

    @admin.display(description="Channel")
    def channel(self, session: Session) -> str | None:
        return session.chat.channel if session.chat else None

    @admin.display(description="With")
    def with_whom(self, session: Session) -> object:
        return session.chat if session.chat and session.chat.is_shared else session.owner

    @admin.display(description="Messages", ordering="message_count")
    def length(self, session: Session) -> int:
        return session.message_count

    def search_text(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        if not may(Right.READ_TRANSCRIPTS):
            messages.warning(request, "You may not read transcripts, so you can search by id only.")
        try:
            return sessions_saying(where_allowed(rows, Right.READ_TRANSCRIPTS), typed[:_LONGEST_SEARCH])
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
            return rows.none()
