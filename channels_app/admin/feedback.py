from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy
from unfold.contrib.filters.admin import DropdownFilter

from channels_app.admin.session_lists import ChannelFilter
from channels_app.admin.transcript import turn_context
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import page_url, said, thumb
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.models import Agent, Feedback, Message, Session

_CHARS = 120


class AnswerChannelFilter(ChannelFilter):
    column = "turn__session__chat__channel"


class AgentFilter(DropdownFilter):
    title, parameter_name = gettext_lazy("Agent"), "agent"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        slugs = Agent.objects.order_by("slug").values_list("slug", flat=True).distinct()
        return [(slug, slug) for slug in slugs]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(turn__session__agent__slug=self.value()) if self.value() else queryset


@admin.register(Feedback)
class FeedbackAdmin(RecordAdmin):
    list_display = ("created_at", "thumb", "answer", "sender", "agent")
    list_filter = ("rating", AgentFilter, AnswerChannelFilter, ("created_at", DaysFilter))
    list_select_related = ("sender", "turn__session__agent")
    search_fields = ("sender__name", "=id")
    panel_template, folds_fields = "admin/conversations/feedback.html", True

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        steps = Message.objects.filter(turn=OuterRef("turn"), role=Message.Role.ASSISTANT).exclude(content="")
        last = steps.order_by("-number").values(start=Left("content", _CHARS + 1))[:1]
        rows: QuerySet = super().get_queryset(request).annotate(answer_start=Subquery(last))
        return rows

    @admin.display(description=gettext_lazy("Rating"), ordering="rating")
    def thumb(self, feedback: Feedback) -> str:
        return thumb(feedback)

    @admin.display(description=pgettext_lazy("noun", "Answer"))
    def answer(self, feedback: Feedback) -> str:
        return said(feedback, vars(feedback)["answer_start"] or "", _CHARS)

    @admin.display(description=gettext_lazy("Agent"))
    def agent(self, feedback: Feedback) -> Agent:
        return feedback.turn.session.agent

    def related_lists(self, row: Feedback) -> dict[str, str]:
        session = Session(pk=row.turn.session_id)
        return {_("Its session"): page_url(session), _("What the model was given"): page_url(row.turn)}

    def panel_context(self, request: HttpRequest, row: Feedback) -> dict[str, Any]:
        return turn_context(row.turn)
