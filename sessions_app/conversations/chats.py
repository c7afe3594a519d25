"""Finding, locking and moving chats."""

from django.db import IntegrityError, transaction

from sessions_app.core.statements import Query
from sessions_app.models import Agent, Chat, Session
from sessions_app.rules.address import Address, key_digest

_CHAT = Query(lambda pk: Chat.objects.locked().select_related("tenant", "agent").filter(pk=pk))
_CHAT_BY_KEY = Query(
    lambda tenant_id, digest: Chat.objects.locked().filter(tenant_id=tenant_id, key_digest=digest)
)
_SESSION = Query(lambda pk: Session.objects.locked().filter(pk=pk))


def lock_chat(chat_id: str) -> Chat:
    return _CHAT.get(chat_id)


def lock_or_create_chat(agent: Agent, address: Address, platform: str) -> Chat:
    digest = key_digest(address.session_key)
    if (chat := _CHAT_BY_KEY.first(agent.tenant_id, digest)) is None:
        chat = Chat(
            tenant_id=agent.tenant_id,
            key_digest=digest,
            agent=agent,
            channel=address.channel,
            platform=platform,
            own_platform=address.own_platform,
            chat_type=address.chat_type,
            external_id=address.chat_id,
            thread_id=address.thread_id,
            member_id=address.member_id,
        )
        try:
            with transaction.atomic():
                chat.insert()
        except IntegrityError:  # two first messages at once
            chat = _CHAT_BY_KEY.get(agent.tenant_id, digest)
    chat.agent, chat.tenant = agent, agent.tenant
    return chat


def lock_session(session_id: str, chat_id: str | None) -> Session:
    """Lock the session's chat, if it has one, and then the session."""
    chat = lock_chat(chat_id) if chat_id else None
    session = _SESSION.get(session_id)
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
        chat.update(external_id=new_id, former_external_id=old_id)
        digest = key_digest(chat.address.session_key)
        # If a chat already exists at the new id, it keeps the session key. This chat then only sends to the
        # new id.
        if not of_tenant.filter(key_digest=digest).exists():
            chat.update(key_digest=digest)
    return chats
