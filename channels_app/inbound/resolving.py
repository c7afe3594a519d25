"""From an origin to its open session, for an external agent that receives messages by itself."""

import re
from contextlib import nullcontext
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from channels_app.accounts.chats import lock_or_create_chat
from channels_app.accounts.configure import api_channel
from channels_app.inbound.access import access_refusal
from channels_app.inbound.senders import note_sender, resolve_sender
from channels_app.models import Channel
from channels_app.models.channel import API_SERVER, BY_SLUG
from sessions_app.conversations.lifecycle import apply_reset_policy, start_empty_session
from sessions_app.core.statements import Query
from sessions_app.core.text import one_line
from sessions_app.core.validation import external_id_problem
from sessions_app.models import Agent, Chat, ChatType, Contact, Session, Tenant
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.models.chat import NAME_CHARS
from sessions_app.rules.address import Address
from sessions_app.tenants.agents import require_agent
from sessions_app.texts.speaking import speaking_for
from sessions_app.turns.external.guards import require_external

_NAME = re.compile("[a-z0-9][a-z0-9_-]{0,31}")
_ALWAYS_OURS = ("telegram", "feishu", "slack", "dingtalk", "wecom", "weixin", "weixin_oa", "webhook")


_OPEN_SESSION = Query(
    lambda tenant_id, digest: Session.objects.select_related("chat__agent", "owner").filter(
        chat__tenant=tenant_id, chat__key_digest=digest, archived_at=None
    )
)
_CHANNELS = Query(
    lambda tenant_id, platform: (
        Channel.objects.select_related("agent").filter(tenant=tenant_id, platform=platform).order_by("slug")
    )
)


def own_platform_of(channel: str, platform: str) -> str:
    """Platforms that a tenant serves itself. Their chats and senders live on the API's channel, which sends
    nothing, each under its platform's name. Empty if an origin with these two names no such platform."""
    if channel != API_SERVER or platform in ("", API_SERVER):
        return ""
    if not _NAME.fullmatch(platform):
        raise ValidationError({"origin": "A platform's name is up to 32 letters, digits, _ and -."})
    return platform


def channel_user_id(own_platform: str, user_id: str) -> str:
    """Two platforms may give one id to different people."""
    external_id = f"{own_platform}/{user_id}" if own_platform else user_id
    if problem := external_id_problem(external_id):
        raise ValidationError({"sender": f"With its platform's name in front: {problem}"})
    return external_id


@dataclass(frozen=True)
class GivenOrigin:
    chat_id: str
    agent: str = ""
    channel: str = ""
    platform: str = ""
    chat_type: str = ChatType.DM
    thread_id: str = ""
    member_id: str = ""


@dataclass(frozen=True)
class Sender:
    user_id: str
    name: str = ""


@dataclass(frozen=True)
class Resolution:
    session: Session
    sender: Contact | None
    is_new: bool = False
    reset_reason: str = ""  # how the session before a new one ended
    notice: str = ""

    @property
    def was_reset(self) -> bool:
        return bool(self.reset_reason)


class SenderRefused(Exception):
    def __init__(self, why: str) -> None:
        super().__init__(why)
        self.why = why


def resolve_session(tenant: Tenant, origin: GivenOrigin, sender: Sender | None = None) -> Resolution:
    """Looking is no message, so an open session's idle clock stays where it is."""
    channel = _channel(tenant, origin)
    channel.require_enabled()
    slug = origin.agent or (channel.agent.slug if channel.agent else DEFAULT_AGENT)
    address = _address(origin, sender, slug, channel)
    session = _OPEN_SESSION.first(tenant.pk, address.digest)
    is_named = bool(origin.agent) and channel.slug == API_SERVER
    if (
        session
        and session.chat
        and (session.chat.agent.slug, session.chat.follows_channel) != (slug, not is_named)
    ):
        session = None  # the chat needs changing, under its lock
    agent = session.chat.agent if session and session.chat else require_agent(tenant, slug, field="origin")
    agent.tenant = tenant
    if channel.agent_id != agent.pk and channel.slug != API_SERVER:
        raise ValidationError({"origin": f"The {channel.slug} channel has another agent."})
    require_external(agent)
    if session is None or session.chat is None or session.may_be_overdue(timezone.now()):
        return _reset_and_open(agent, channel, address, sender, is_named)
    session.agent = agent  # the usual case, which needs no lock
    session.tenant = session.chat.tenant = tenant
    with transaction.atomic() if sender else nullcontext():
        return Resolution(session, _admitted(channel, session.chat, sender) if sender else None)


@transaction.atomic
def _reset_and_open(
    agent: Agent, channel: Channel, address: Address, sender: Sender | None, is_named: bool
) -> Resolution:
    chat = lock_or_create_chat(channel, agent, address, is_named=is_named)
    contact = _admitted(channel, chat, sender) if sender else None
    state = apply_reset_policy(chat, timezone.now())
    if state.open_session:
        return Resolution(state.open_session, contact)
    previous = state.latest
    with speaking_for(agent.tenant):
        session, notice = start_empty_session(state, contact or (previous.owner if previous else None))
    return Resolution(session, contact, True, previous.end_reason if previous else "", notice)


def _channel(tenant: Tenant, origin: GivenOrigin) -> Channel:
    if origin.channel == API_SERVER or not (origin.channel or origin.platform):
        return api_channel(tenant)
    if origin.channel:
        named = BY_SLUG.first(tenant.pk, origin.channel)
        if named is None or origin.platform not in ("", named.platform):
            raise ValidationError(
                {"origin": "No channel matches. For your own platform, send only platform."}
            )
        return named
    channels = _CHANNELS.all(tenant.pk, origin.platform)
    found = [one for one in channels if origin.agent in ("", one.agent and one.agent.slug)]
    if found and _is_served_by_the_caller(tenant, origin, found):
        return api_channel(tenant)
    if len(found) > 1:
        slugs = ", ".join(one.slug for one in found)
        raise ValidationError({"origin": f"Several channels match: {slugs}. Send channel."})
    return found[0] if found else api_channel(tenant)


def _is_served_by_the_caller(tenant: Tenant, origin: GivenOrigin, channels: list[Channel]) -> bool:
    """An agent may have used a platform's name before we had that platform. A channel that the tenant adds
    must not take its chats, or send its answers a second time."""
    if origin.platform in _ALWAYS_OURS:
        return False
    own = Chat.objects.filter(tenant=tenant, channel=API_SERVER, own_platform=origin.platform)
    has_own_chats = (own.filter(agent__slug=origin.agent) if origin.agent else own).exists()
    return has_own_chats or not any(one.agent and one.agent.kind.runs_elsewhere for one in channels)


def _address(origin: GivenOrigin, sender: Sender | None, agent_slug: str, channel: Channel) -> Address:
    member_id = origin.member_id
    if not member_id and sender and channel.group_sessions == Channel.GroupSessions.PER_MEMBER:
        member_id = sender.user_id
    return Address(
        agent_slug,
        channel.slug,
        origin.chat_type,
        origin.chat_id,
        thread_id=channel.session_thread(origin.chat_type, origin.thread_id),
        member_id=member_id if origin.chat_type == ChatType.GROUP else "",
        own_platform=own_platform_of(channel.slug, origin.platform),
    )


def _admitted(channel: Channel, chat: Chat, sender: Sender) -> Contact:
    user_id = channel_user_id(chat.own_platform, sender.user_id)
    user = resolve_sender(channel, user_id, one_line(sender.name, NAME_CHARS))
    if refusal := access_refusal(channel, user, chat, timezone.now()):
        raise SenderRefused(refusal.why)
    note_sender(chat, user)
    return user.contact
