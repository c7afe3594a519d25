"""A group that the platform gave a new id, as Telegram does on making it a supergroup."""

from django.db import transaction

from channels_app.models import Channel, Delivery
from sessions_app.conversations.chats import move_chats
from sessions_app.core.validation import external_id_problem


@transaction.atomic
def follow_move(channel: Channel, old_id: str, new_id: str) -> None:
    if not new_id or external_id_problem(old_id) or external_id_problem(new_id):
        return
    chats = move_chats(channel.tenant_id, channel.slug, old_id, new_id)
    # Message ids start afresh in the new group, where an old one would quote the wrong message.
    Delivery.objects.filter(chat__in=chats, state=Delivery.State.PENDING).update(reply_to="")
