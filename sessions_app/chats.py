"""Finding, locking and moving chats."""

from django.db import transaction

from sessions_app.address import Address, key_digest
from sessions_app.models import Agent, Chat, Session


def lock_chat(chat_id: str) -> Chat:
    return Chat.objects.locked().select_related("tenant", "agent").get(pk=chat_id)


def lock_or_create_chat(agent: Agent, address: Address, platform: str) -> Chat:
    chat, _ = Chat.objects.locked().get_or_create(
        tenant_id=agent.tenant_id,
        key_digest=key_digest(address.session_key),
        defaults={
            "agent": agent,
            "channel": address.channel,
            "platform": platform,
            "chat_type": address.chat_type,
            "external_id": address.chat_id,
            "thread_id": address.thread_id,
            "member_id": address.member_id,
        },
    )
    chat.agent, chat.tenant = agent, agent.tenant
    return chat


def lock_session(session_id: str, chat_id: str | None) -> Session:
    """Lock the session's chat, if it has one, and then the session."""
    chat = lock_chat(chat_id) if chat_id else None
    session = Session.objects.locked().get(pk=session_id)
    if chat:
        session.chat, session.agent, session.tenant = chat, chat.agent, chat.tenant
    return session


@transaction.atomic
def move_chats(tenant_id: str, channel: str, old_id: str, new_id: str) -> list[Chat]:
    """Follow a group to its new id, with its threads, members and sessions."""
    of_tenant = Chat.objects.filter(tenant_id=tenant_id)
    moving = Chat.objects.locked().filter(tenant_id=tenant_id, channel=channel, external_id=old_id)
    chats = list(moving.select_related("agent").order_by("pk"))
    for chat in chats:
        chat.update(external_id=new_id)
        digest = key_digest(chat.address.session_key)
        # If someone already wrote at the new id, that chat keeps the key and this one only sends there.
        if not of_tenant.filter(key_digest=digest).exists():
            chat.update(key_digest=digest)
    return chats
