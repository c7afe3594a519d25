"""Lists of messages, attachments, summaries and notes, for staff who may read transcripts."""

from typing import Any

from django.contrib import admin, messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge_column, page_url, said_column
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.vocabulary import lazy_word
from sessions_app.api.attachments import download
from sessions_app.attachments.for_staff import fetch_for_staff
from sessions_app.conversations.memory.shown import show_recalled
from sessions_app.core.errors import Suspended, WrongState
from sessions_app.models import Attachment, ChatNote, Compaction, Message
from sessions_app.models.attachment import AttachmentProblem, Unusable
from sessions_app.tenants.staff import Right


class TranscriptAdmin(RecordAdmin):
    view_rights = (Right.READ_TRANSCRIPTS,)


@admin.register(Message)
class MessageAdmin(TranscriptAdmin):
    list_display = ("created_at", "session", "number", "role", said_column("content"))
    list_filter = ("role",)
    list_select_related = ("session",)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        message = super().get_object(request, object_id, from_field)
        if message and message.recalled:
            show_recalled([message], message.session)
        return message


@admin.register(Attachment)
class AttachmentAdmin(TranscriptAdmin):
    list_display = (
        "created_at",
        admin.display(description=lazy_word("title"))(lambda one: one.title),
        "kind",
        "size",
        badge_column("state"),
        "problem",
    )
    list_filter = ("kind", "state")
    search_fields = ("=id", "name")

    def get_urls(self) -> list[URLPattern]:
        return [
            self.row_url("picture", self.picture_view, "picture"),
            self.row_url("open", self.open_view, "open"),
            *super().get_urls(),
        ]

    def picture_view(self, request: HttpRequest, attachment: Attachment) -> HttpResponseBase:
        """For an <img>, which shows its own text if there is no picture."""
        try:
            return _file_of(attachment, shows_pictures=True)
        except WrongState:
            return HttpResponse(status=204)

    def open_view(self, request: HttpRequest, attachment: Attachment) -> HttpResponseBase:
        try:
            return _file_of(attachment, shows_pictures=True)
        except WrongState as error:
            messages.error(request, worded(error))
            return HttpResponseRedirect(page_url(attachment))

    @RowAction(gettext_lazy("Download"), "download", (Right.READ_TRANSCRIPTS,), lambda one: one.can_be_opened)
    def export(self, request: HttpRequest, attachment: Attachment) -> FileResponse:
        return _file_of(attachment, shows_pictures=False)


def _file_of(attachment: Attachment, *, shows_pictures: bool) -> FileResponse:
    try:
        fetch_for_staff(attachment)
    except Suspended:
        raise WrongState(
            "file_missing", _("Files cannot be fetched while the tenant is suspended.")
        ) from None
    except Unusable as error:
        if error.problem == AttachmentProblem.TOO_LARGE:
            raise WrongState("file_missing", _("The file is over the size limit.")) from None
        raise WrongState(
            "file_missing", _("The platform did not hand the file over. It may have expired.")
        ) from None
    if not (attachment.stored_name and (response := download(attachment, shows_pictures=shows_pictures))):
        raise WrongState("file_missing", _("The file is not stored."))
    return response


@admin.register(Compaction)
class CompactionAdmin(TranscriptAdmin):
    list_display = ("created_at", "session", "through", said_column("summary"))
    list_select_related = ("session",)


@admin.register(ChatNote)
class ChatNoteAdmin(TranscriptAdmin):
    list_display = ("created_at", "chat", said_column("text"))
    list_select_related = ("chat",)
