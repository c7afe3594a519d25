from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy
from unfold.contrib.filters.admin import DropdownFilter

from channels_app.models import Channel, ChannelUser
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import said
from sessions_app.admin.common.filters import PersonFilter
from sessions_app.admin.common.scope import may, where_allowed
from sessions_app.admin.common.searching import chats_with_notes_saying, ids_of
from sessions_app.conversations.search import sessions_saying
from sessions_app.models import Contact, Feedback, Session
from sessions_app.tenants.staff import Right


class ChannelFilter(DropdownFilter):
    title, parameter_name = gettext_lazy("channel"), "channel"
    column = "chat__channel"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        slugs = Channel.objects.order_by("slug").values_list("slug", flat=True).distinct()
        return [(slug, slug) for slug in slugs]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(**{self.column: self.value()}) if self.value() else queryset


class FeedbackFilter(DropdownFilter):
    title, parameter_name = gettext_lazy("Feedback"), "feedback"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(Feedback.Rating.choices)

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not self.value():
            return queryset
        return queryset.filter(pk__in=Feedback.objects.filter(rating=self.value()).values("turn__session_id"))


class PersonOrUserFilter(PersonFilter):
    def people(self, typed: str) -> QuerySet[Contact]:
        known_as = ChannelUser.objects.filter(external_id=typed).values("contact_id")
        return super().people(typed) | Contact.objects.filter(Q(pk__in=known_as))


class SessionListAdmin(RecordAdmin):
    """What the list of all sessions and the list of archived ones share."""

    list_select_related = ("chat", "owner")
    search_fields = ("title",)
    search_help_text = gettext_lazy("A name, words that were said, or an id")
    searches_transcripts = True

    @admin.display(description=gettext_lazy("Conversation"))
    def conversation(self, session: Session) -> str:
        may_read = session.title and may(Right.READ_TRANSCRIPTS, row=session)
        return said(session, session.title) if may_read else str(session)

    @admin.display(description=gettext_lazy("Channel"))
    def channel(self, session: Session) -> str | None:
        return session.chat.channel if session.chat else None

    @admin.display(description=gettext_lazy("With"))
    def with_whom(self, session: Session) -> object:
        return session.chat if session.chat and session.chat.is_shared else session.owner

    @admin.display(description=gettext_lazy("Messages"), ordering="message_count")
    def length(self, session: Session) -> int:
        return session.message_count

    def search_text(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        """What staff wrote while the bot was not paused is not in the history until the next turn."""
        readable = where_allowed(rows, Right.READ_TRANSCRIPTS)
        awaited = Session.objects.filter(chat__in=chats_with_notes_saying(typed), archived_at=None)
        return sessions_saying(readable, typed) | readable.filter(pk__in=ids_of(awaited))
