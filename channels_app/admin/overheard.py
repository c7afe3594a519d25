from django.contrib import admin

from channels_app.models import OverheardMessage
from sessions_app.admin.common.display import said_column
from sessions_app.admin.records import TranscriptAdmin


@admin.register(OverheardMessage)
class OverheardMessageAdmin(TranscriptAdmin):
    list_display = ("created_at", "channel", "chat_id", "user", said_column("text"))
    list_select_related = ("channel", "user")
