"""/link and /unlink: one person's accounts on several channels."""

from datetime import timedelta

from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from channels_app.models import ChannelUser
from channels_app.models.user import new_code, read_code
from channels_app.platforms.registry import ADAPTERS
from sessions_app.conversations.chats import lock_chat
from sessions_app.conversations.memory.scope import is_personal, same_person
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.conversations.people import links
from sessions_app.core.errors import WrongState
from sessions_app.core.text import name_in_label
from sessions_app.models import Chat
from sessions_app.texts.speaking import say

CODE_LASTS = timedelta(minutes=10)
MOST_WRONG_CODES, WRONG_CODES_COUNT_FOR = 5, timedelta(hours=1)


@command("link", gettext_lazy("Link this account with yours on another channel"))
def link(call: Invocation) -> str:
    _require_own_chat(call)
    return _use_code(call) if call.argument else _give_code(call)


@command("unlink", gettext_lazy("Part this account from your others"))
def unlink(call: Invocation) -> str:
    _require_own_chat(call)
    if not (others := links.unlink(call.sender.contact)):
        raise Declined(say("unlink_nothing"))
    notice = say("unlink_others", account=_described(call.sender))
    for contact in others:
        if chat := contact.direct_chats.filter(thread_id="").order_by("created_at").last():
            _tell(chat, notice)
    return say("unlink_done")


def void_code(typed: str) -> None:
    """For one that others have read."""
    if typed:
        ChannelUser.objects.filter(link_code=read_code(typed)).update(link_code=None)


def _require_own_chat(call: Invocation) -> None:
    if not is_personal(call.state.chat):
        void_code(call.argument)
        raise Declined(say("link_direct_only"))


def _give_code(call: Invocation) -> str:
    user, state = call.sender, call.state
    user.update(link_code=new_code(), link_expires_at=state.now + CODE_LASTS, link_chat=state.chat)
    others = ChannelUser.objects.filter(contact__in=same_person(user.contact_id)).exclude(pk=user.pk)
    linked = [say("link_existing", account=_described(one)) for one in others]
    return "\n".join([say("link_code", code=user.link_code), *linked])


def _use_code(call: Invocation) -> str:
    user, now = ChannelUser.objects.locked().get(pk=call.sender.pk), call.state.now
    if not user.wrong_link_codes_since or abs(now - user.wrong_link_codes_since) >= WRONG_CODES_COUNT_FOR:
        user.update(wrong_link_codes=0, wrong_link_codes_since=now)
    if user.wrong_link_codes >= MOST_WRONG_CODES:
        raise Declined(say("link_too_many_tries"))
    holders = ChannelUser.objects.filter(
        link_code=read_code(call.argument), link_expires_at__gt=now, link_expires_at__lte=now + 2 * CODE_LASTS
    ).exclude(status=ChannelUser.Status.BLOCKED)
    holder = holders.first()
    if holder == user:
        raise Declined(say("link_own_code"))
    chat = lock_chat(holder.link_chat_id) if holder and holder.link_chat_id else None
    if not (holder and chat and is_personal(chat) and holders.update(link_code=None)):
        user.update(wrong_link_codes=user.wrong_link_codes + 1)
        raise Declined(say("link_wrong_code"))
    try:
        is_new = links.link(holder.contact, user.contact)
    except WrongState:
        raise Declined(say("link_refused")) from None
    if not is_new:
        return say("link_already")
    _tell(chat, say("link_done", account=_described(user)))
    return say("link_done", account=_described(holder))


def _described(user: ChannelUser) -> str:
    """With the id, since anyone can take any name."""
    platform = user.channel.platform
    title = ADAPTERS[platform].capabilities.title if platform in ADAPTERS else platform
    return f"“{name_in_label(str(user))}” ({title}, {user.external_id})"


def _tell(chat: Chat, notice: str) -> None:
    outbox().draft(lock_chat(chat.pk), notice, Kind.NOTICE).post(None)
