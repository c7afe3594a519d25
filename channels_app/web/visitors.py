"""Which web chat a request is for, and who is visiting it. No cookie is involved."""

import hashlib
import ipaddress
import re
import time
from dataclasses import dataclass

from django.db.models import QuerySet

from channels_app.accounts.allowance import ANONYMOUS
from channels_app.accounts.log import What, record_sparingly
from channels_app.models import Channel
from channels_app.platforms.web.adapter import WebAdapter
from sessions_app.api.common.problems import not_found
from sessions_app.api.common.rate_limits import count_in_cache
from sessions_app.core.errors import Problem
from sessions_app.models import Chat, ChatType
from sessions_app.models.base import without_erased
from sessions_app.rules.address import key_digest
from sessions_app.scoping import all_tenants
from sessions_app.texts.speaking import say

CHAT_PATH = re.compile(r"/chat/(?P<tenant>[\w-]+)/(?P<channel>[\w-]+)(?:/.*)?")
REQUESTS_PER_MINUTE = 600  # from one address to one channel
_IPV6_PREFIX = 56  # what one household is commonly given


@dataclass(frozen=True)
class Visitor:
    channel: Channel
    id: str  # of the user and of their chat
    name: str = ""

    @property
    def is_anonymous(self) -> bool:
        return self.id.startswith(ANONYMOUS)

    def chat(self) -> Chat | None:
        chats: QuerySet[Chat] = Chat.objects.filter(
            channel=self.channel.slug, chat_type=ChatType.DM, external_id=self.id, thread_id=""
        )
        return without_erased(chats).order_by("pk").last()


def find_channel(tenant: str, slug: str) -> Channel:
    """One that is switched off looks like one that never was."""
    with all_tenants():
        channels = Channel.objects.select_related("agent", "tenant").filter(tenant__slug=tenant, slug=slug)
        channel = channels.filter(platform=WebAdapter.platform, enabled=True).first()
    if channel:
        channel.tenant.require_not_moving()
    if channel is None or channel.agent is None or channel.tenant.suspended_at:
        raise not_found("chat")
    channel.agent.tenant = channel.tenant
    return channel


def network_of(address: str) -> str:
    """What counts as one address."""
    try:
        parsed = ipaddress.ip_address(address.partition("%")[0])
    except ValueError:
        return "unknown"
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or ipaddress.ip_network((parsed, _IPV6_PREFIX), strict=False))
    return str(parsed)


def count_request(channel: Channel, network: str) -> None:
    minute, second = divmod(time.time(), 60)
    if count_in_cache(f"visits:{channel.pk}:{key_digest(network)}:{minute:.0f}") > REQUESTS_PER_MINUTE:
        detail = say("web_too_many_requests")
        raise Problem(429, "too_many_requests", detail, retry_after=60 - second)


def visitor_with(channel: Channel, token: str) -> Visitor:
    """`token` is 32 random bytes in hex, of which we keep only a digest, or a JWT from the tenant's site."""
    if "." in token:
        from channels_app.web import sign_in  # its library takes 2 MB

        try:
            return Visitor(channel, *sign_in.signed_user(channel, token))
        except sign_in.Refused as error:
            record_sparingly(channel, What.UNVERIFIED, str(error))
            detail = say("web_sign_in_expired")
            raise Problem(401, "not_signed_in", detail) from None
    if not (channel.allow_anonymous and re.fullmatch("[0-9a-f]{64}", token)):
        raise Problem(401, "not_signed_in", say("web_sign_in"))
    return Visitor(channel, ANONYMOUS + hashlib.sha256(token.encode()).hexdigest()[:32])
