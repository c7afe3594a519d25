"""Lists of messages, attachments, summaries and notes, for staff who may read transcripts."""

from django.contrib import admin
from django.http import FileResponse, HttpRequest

from sessions_app.admin.actions import RowAction
from sessions_app.admin.base import RecordAdmin
from sessions_app.admin.display import badge_column, said_column
from sessions_app.api.attachments import download
from sessions_app.core.errors import WrongState
from sessions_app.models import Attachment, ChatNote, Compaction, Message
from sessions_app.tenants.staff import Right


class TranscriptAdmin(RecordAdmin):
    view_rights = (Right.READ_TRANSCRIPTS,)


@admin.register(Message)
class MessageAdmin(TranscriptAdmin):
    list_display = ("created_at", "session", "number", "role", said_column("content"))
    list_filter = ("role",)
    list_select_related = ("session",)


@admin.register(Attachment)
class AttachmentAdmin(TranscriptAdmin):
    list_display = ("created_at", "title", "kind", "size", badge_column("state"), "problem")
    list_filter = ("kind", "state")
    search_fields = ("=id", "name")

    @RowAction("Download", "download", (Right.READ_TRANSCRIPTS,), lambda attachment: attachment.stored_name)
    def export(self, request: HttpRequest, attachment: Attachment) -> FileResponse:
        if not (attachment.stored_name and (response := download(attachment))):
            raise WrongState("file_missing", "The file is not stored.")
        return response


@admin.register(Compaction)
class CompactionAdmin(TranscriptAdmin):
    list_display = ("created_at", "session", "through", said_column("summary"))
    list_select_related = ("session",)


@admin.register(ChatNote)
class ChatNoteAdmin(TranscriptAdmin):
    list_display = ("created_at", "chat", said_column("text"))
    list_select_related = ("chat",)
