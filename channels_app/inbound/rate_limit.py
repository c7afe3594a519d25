"""The limit on each person's messages a minute.

Two messages count against each other only if they arrived within a minute and were also sent within a minute.
So a backlog that a platform delivers at once is no flood, and a wrong clock there cannot lock anyone out.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from channels_app.inbound.access import Refusal, Why
from channels_app.models import Channel, ChannelUser
from sessions_app.models import InboundMessage
from sessions_app.texts.speaking import say

MINUTE = timedelta(minutes=1)
_BATCH_TAKES = timedelta(seconds=2)
_MAX_FREE_IN_BATCHES = 200  # a minute; Telegram forwards up to 100 at once
# `recent_messages` is counted before its statement has waited for the sender's lock, so it may lack the
# messages that were being admitted in their other chats.
_MAY_BE_UNCOUNTED = 12


class _Sent(NamedTuple):
    sent_at: datetime
    arrived_at: datetime
    may_be_batched: bool

    @classmethod
    def of(cls, sent_at: datetime | None, arrived_at: datetime, may_be_batched: bool) -> "_Sent":
        return cls(sent_at or arrived_at, arrived_at, may_be_batched)


def rate_limit_refusal(channel: Channel, sender: ChannelUser, inbound: InboundMessage) -> Refusal | None:
    """`inbound` is not stored yet."""
    limit = channel.limit("messages_per_minute")
    if not limit or vars(sender).get("recent_messages", limit) + _MAY_BE_UNCOUNTED <= limit:
        return None
    new = _Sent.of(inbound.sent_at, inbound.created_at, inbound.may_be_batched)
    recent = InboundMessage.objects.filter(
        sender_id=sender.contact_id, created_at__gt=new.arrived_at - MINUTE
    )
    rows = recent.exclude(refusal=Why.RATE_LIMIT).values_list("sent_at", "created_at", "may_be_batched")
    taken = [one for row in rows if abs((one := _Sent.of(*row)).sent_at - new.sent_at) < MINUTE]
    counted = _counted(taken)
    if len(counted) < limit or len(_counted([*taken, new])) <= len(counted):
        return None
    until = sorted(one.arrived_at for one in counted)[-limit] + MINUTE
    # In any of the chat's threads: on Slack, each mention starts a new one.
    here = Q(chat__channel=inbound.chat.channel, chat__external_id=inbound.chat.external_id)
    if recent.filter(here, refusal=Why.RATE_LIMIT, refused_until=until, is_unprompted=False).exists():
        return Refusal(Why.RATE_LIMIT, "", until)
    return Refusal(Why.RATE_LIMIT, say("rate_limit", limit=limit), until)


def _counted(messages: Iterable[_Sent]) -> list[_Sent]:
    """An album, or a batch of forwards or files, counts as its first message."""
    counted, batch_ends_at, free = [], None, _MAX_FREE_IN_BATCHES
    for one in sorted(messages):
        if one.may_be_batched and free and batch_ends_at and one.sent_at <= batch_ends_at:
            free -= 1
            continue
        counted.append(one)
        if one.may_be_batched:
            batch_ends_at = one.sent_at + _BATCH_TAKES
    return counted
