"""Pages for what happened."""

from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html

from sessions_app.admin.base import RecordAdmin
from sessions_app.models import Chat, ChatNote, Compaction, Contact, InboundMessage, Message, Session, Turn


@admin.register(Contact)
class ContactAdmin(RecordAdmin):
    list_display = ("__str__", "created_at")
    search_fields = ("name",)


@admin.register(Chat)
class ChatAdmin(RecordAdmin):
    list_display = ("__str__", "channel", "chat_type", "thread_id", "member_id", "agent")
    list_filter = ("chat_type",)
    list_select_related = ("agent",)
    search_fields = ("name", "external_id")
    readonly_fields = ("session_key",)

    def session_key(self, chat: Chat) -> str:
        return chat.address.session_key


@admin.register(Session)
class SessionAdmin(RecordAdmin):
    list_display = ("__str__", "chat", "owner", "status", "end_reason", "total_tokens", "created_at")
    list_filter = ("status", "end_reason")
    list_select_related = ("chat", "owner")
    search_fields = ("=id", "title")
    readonly_fields = ("id", "conversation")

    def conversation(self, session: Session) -> str:
        messages = reverse("admin:sessions_app_message_changelist")
        return format_html(
            '<a href="{}?session__id__exact={}&amp;o=0">Read the messages</a>', messages, session.pk
        )


@admin.register(Message)
class MessageAdmin(RecordAdmin):
    list_display = ("number", "role", "excerpt", "session", "created_at")
    list_display_links = ("excerpt",)
    list_filter = ("role",)
    list_select_related = ("session",)
    search_fields = ("content",)

    def excerpt(self, message: Message) -> str:
        return message.content[:200]


@admin.register(InboundMessage)
class InboundMessageAdmin(RecordAdmin):
    list_display = ("created_at", "chat", "sender", "__str__", "state")
    list_filter = ("state",)
    list_select_related = ("chat", "sender")
    search_fields = ("text",)


@admin.register(Turn)
class TurnAdmin(RecordAdmin):
    list_display = ("id", "session", "kind", "status", "error_code", "total_tokens", "created_at")
    list_filter = ("status", "kind")
    list_select_related = ("session",)
    search_fields = ("=id",)


@admin.register(Compaction)
class CompactionAdmin(RecordAdmin):
    list_display = ("created_at", "session", "through")
    list_select_related = ("session",)


@admin.register(ChatNote)
class ChatNoteAdmin(RecordAdmin):
    list_display = ("created_at", "chat", "__str__")
    list_select_related = ("chat",)
