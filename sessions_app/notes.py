"""What a chat was sent outside any turn, kept for the model. The caller holds the chat's lock."""

from sessions_app.models import Chat, ChatNote, Message

_MOST_WAITING = 20  # a frequent job in a quiet chat must not fill the next prompt
_LONGEST_NOTE = 10_000  # characters


def leave_note(chat: Chat, label: str, text: str) -> None:
    ChatNote.objects.create(tenant_id=chat.tenant_id, chat=chat, label=label, text=text[:_LONGEST_NOTE])
    if surplus := list(chat.notes.order_by("-pk").values_list("pk", flat=True)[_MOST_WAITING:]):
        ChatNote.objects.filter(pk__in=surplus).delete()


def take_notes(chat: Chat) -> list[Message]:
    notes = list(chat.notes.order_by("pk"))
    if notes:
        chat.notes.all().delete()
    return [
        Message(role=Message.Role.NOTE, label=note.label, content=note.text, created_at=note.created_at)
        for note in notes
    ]
