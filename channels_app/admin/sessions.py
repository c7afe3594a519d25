"""A session's page, and the list of archived conversations."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.contrib.filters.admin import ChoicesDropdownFilter
from unfold.widgets import UnfoldAdminSelectWidget

from channels_app.admin.session_lists import (
    ChannelFilter,
    FeedbackFilter,
    PersonOrUserFilter,
    SessionListAdmin,
)
from channels_app.admin.transcript import transcript_of
from channels_app.deliveries.withdrawing import stoppable
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.display import badge, badge_column, cost_column, list_url, page_url
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.admin.common.forms import MessageField
from sessions_app.admin.common.scope import may
from sessions_app.admin.common.tickets import socket_ticket
from sessions_app.admin.common.vocabulary import word
from sessions_app.conversations import history
from sessions_app.conversations.chains import controls
from sessions_app.conversations.chains.export import export_conversation
from sessions_app.conversations.chains.in_chat import latest_continuation
from sessions_app.conversations.chains.launching import continue_session
from sessions_app.conversations.chains.tree import draw_chain
from sessions_app.conversations.resets.policies import in_force, row_for
from sessions_app.conversations.resets.wording import policy_in_words
from sessions_app.keep_warm.status import status_of
from sessions_app.models import ArchivedSession, Chat, ResetPolicy, Session, Turn
from sessions_app.rules.permissions import Scope
from sessions_app.rules.resets import next_reset
from sessions_app.tenants.staff import Right

_READ_AND_OPERATE = (Right.OPERATE, Right.READ_TRANSCRIPTS)
Status = Session.Status


class ContinueForm(forms.Form):
    query = MessageField(gettext_lazy("Your message to the agent"))


class ExportForm(forms.Form):
    file_format = forms.ChoiceField(
        label=gettext_lazy("Format"),
        choices=[("markdown", "Markdown"), ("csv", "CSV"), ("json", "JSON")],
        widget=UnfoldAdminSelectWidget,
    )


def _is_answering(session: Session) -> bool:
    if session.status == Status.RUNNING:
        return True
    return bool(session.chat and session.is_open and stoppable(session.chat, also_jobs=True).exists())


def _later_part(session: Session) -> Session | None:
    """Where the conversation ends, if its chat went on with it in another session."""
    if session.is_open or not session.chat_id:
        return None
    latest = latest_continuation(session)
    return None if latest == session else latest


@admin.register(Session)
class SessionAdmin(SessionListAdmin):
    list_display = ("conversation", "with_whom", "channel", "state", "length", cost_column, "created_at")
    list_filter = (
        ("status", ChoicesDropdownFilter),
        ChannelFilter,
        PersonOrUserFilter,
        FeedbackFilter,
        ("created_at", DaysFilter),
    )
    link_filters = ("agent", "chat", "archived_at")
    transcript_fields = ("title", "system_prompt", "custom_instructions", "error")
    panel_template, panel_is_live, folds_fields = "admin/conversations/session.html", True, True

    @admin.display(description=gettext_lazy("State"))
    def state(self, session: Session) -> str:
        ended = _("archived: %(reason)s") % {"reason": word(session.end_reason)}
        return badge(session.status if session.is_open else ended)

    def get_urls(self) -> list[URLPattern]:
        return [self.row_url("ticket", self.ticket_view, "ticket"), *super().get_urls()]

    def ticket_view(self, request: HttpRequest, session: Session) -> HttpResponse:
        return socket_ticket(request, session, Right.READ_TRANSCRIPTS, Scope.SESSIONS_READ, Scope.EVENTS_READ)

    def related_lists(self, row: Session) -> dict[str, str]:
        chat = {_("Its chat's trail"): page_url(Chat(pk=row.chat_id))} if row.chat_id else {}
        return chat | {_("Turns"): list_url(Turn, session__id__exact=row.pk)}

    def panel_context(self, request: HttpRequest, row: Session) -> dict[str, Any]:
        context = {"chain": draw_chain(row), "keep_warm": status_of(row), **_reset_facts(row)}
        context["later_part"] = _later_part(row)
        if may(Right.READ_TRANSCRIPTS, row=row):
            said, before = history.conversation(row), request.GET.get("before", "")
            if before.isdecimal() and len(before) < 10:
                said = said.filter(number__lt=int(before))
            context |= {"transcript": transcript_of(row, said), "ticket_url": page_url(row, "ticket")}
        return context

    @RowAction(gettext_lazy("Interrupt"), "stop_circle", when=_is_answering)
    def interrupt(self, request: HttpRequest, session: Session) -> str:
        controls.interrupt(session)
        return _("The answer was stopped.")

    @RowAction(gettext_lazy("Reset"), "restart_alt", when=lambda session: session.is_open)
    def reset(self, request: HttpRequest, session: Session) -> str:
        controls.archive(session)
        return _("The session is archived. The next message starts a new one.")

    @RowAction(
        gettext_lazy("Restore to its chat"),
        "unarchive",
        when=lambda session: session.chat_id and not latest_continuation(session).is_open,
        confirm=gettext_lazy(
            "The chat goes on from the end of this conversation, as after /resume. "
            "Its open session is archived."
        ),
        affects=lambda session: {_("Messages to restore"): latest_continuation(session).message_count},
    )
    def restore(self, request: HttpRequest, session: Session) -> HttpResponse:
        latest = latest_continuation(session)
        restored = controls.restore(latest)
        if latest != session:
            messages.info(
                request, _("This conversation was continued later, and is restored with that part.")
            )
        return HttpResponseRedirect(page_url(restored))

    @RowAction(
        gettext_lazy("Restore only up to here"),
        "history",
        when=_later_part,
        confirm=gettext_lazy(
            "The chat goes on from this session, without what was said after it. "
            "Its open session is archived."
        ),
    )
    def restore_part(self, request: HttpRequest, session: Session) -> HttpResponse:
        return HttpResponseRedirect(page_url(controls.restore(session)))

    @RowAction(
        gettext_lazy("Continue"),
        "fork_right",
        _READ_AND_OPERATE,
        when=lambda session: session.status not in (Status.EMPTY, Status.RUNNING),
        confirm=gettext_lazy(
            "This starts a child that inherits the conversation. The chat sees nothing of it."
        ),
        form=ContinueForm,
    )
    def continue_(self, request: HttpRequest, session: Session, query: str) -> HttpResponse:
        return HttpResponseRedirect(
            page_url(continue_session(session, query, {}, allow_unfinished=True).session)
        )

    @RowAction(gettext_lazy("Export"), "download", (Right.READ_TRANSCRIPTS,), form=ExportForm)
    def export(self, request: HttpRequest, session: Session, file_format: str) -> HttpResponse:
        return export_conversation(session, file_format)


def _reset_facts(session: Session) -> dict[str, Any]:
    if not (session.chat and session.is_open):
        return {}
    chat = session.chat
    row = row_for(ResetPolicy.objects.filter(tenant_id=chat.tenant_id), chat.platform_name, chat.chat_type)
    policy = in_force(row, session.tenant)
    return {
        "policy": row,
        "policy_words": policy_in_words(policy),
        "deadline": next_reset(policy, session.clocks),
    }


@admin.register(ArchivedSession)
class ArchivedSessionAdmin(SessionListAdmin):
    list_display = (
        "conversation",
        "with_whom",
        "channel",
        badge_column("end_reason"),
        "length",
        "archived_at",
    )
    list_filter = (
        ("end_reason", ChoicesDropdownFilter),
        ChannelFilter,
        PersonOrUserFilter,
        FeedbackFilter,
        ("archived_at", DaysFilter),
    )
    ordering = ("-archived_at",)

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).filter(archived_at__isnull=False)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return HttpResponseRedirect(page_url(Session(pk=unquote(object_id))))
