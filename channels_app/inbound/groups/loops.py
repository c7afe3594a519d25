"""Keeping two bots from answering each other for ever, where the bot takes every message of a group.

Adapters drop what a platform marks as a bot's. This is for bots that pass as people.
"""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from channels_app.inbound.access import Refusal, Why
from channels_app.models import Channel, Delivery
from channels_app.platforms.base import IncomingMessage
from sessions_app.models import InboundMessage
from sessions_app.texts.speaking import say

# Each is a number of replies in a row to one sender in one group, and the pause that ends the row.
UNADDRESSED = 15, timedelta(minutes=30)
ANY = 30, timedelta(minutes=5)
_ECHOES_WITHIN = timedelta(minutes=10)
_MOST_ROWS = 1000


class _Reply(NamedTuple):
    at: datetime
    is_unprompted: bool


def is_from_our_other_bot(channel: Channel, message: IncomingMessage) -> bool:
    """Whether another of the tenant's channels has just sent these words to the same group."""
    if not (text := message.text.strip()):
        return False
    recent = Delivery.objects.filter(
        tenant=channel.tenant_id,
        created_at__gt=timezone.now() - _ECHOES_WITHIN,
        chat__platform=channel.platform,
        chat__external_id=message.chat_id,
    )
    return (
        recent.exclude(chat__channel=channel.slug)
        .filter(Q(plain_text=text) | Q(formatted_text=text))
        .exists()
    )


def loop_refusal(inbound: InboundMessage) -> Refusal | None:
    """`inbound` is not stored yet. It counts across threads, since a bot may open one for each reply."""
    now, chat = inbound.created_at, inbound.chat
    theirs = InboundMessage.objects.filter(
        sender=inbound.sender_id,
        created_at__gt=now - UNADDRESSED[0] * UNADDRESSED[1],
        chat__channel=chat.channel,
        chat__external_id=chat.external_id,
    )
    was_refused_aloud = Q(state=InboundMessage.State.REFUSED) & ~Q(reply="") & ~Q(refusal=Why.LOOP)
    replied_to = theirs.filter(Exists(Delivery.objects.filter(turn=OuterRef("turn_id"))) | was_refused_aloud)
    rows = replied_to.order_by("-created_at").values_list("pk", "turn_id", "created_at", "is_unprompted")
    by_turn: dict[object, _Reply] = {}
    for pk, turn_id, at, is_unprompted in rows[:_MOST_ROWS]:
        later = by_turn.get(turn_id or pk, _Reply(at, True))
        by_turn[turn_id or pk] = _Reply(later.at, later.is_unprompted and is_unprompted)
    replies = list(by_turn.values())
    if _is_unbroken(replies, now, *ANY):
        reply = say("loop_pause", count=ANY[0])
    elif _is_unbroken(replies, now, *UNADDRESSED) and _none_addressed(inbound, replies[: UNADDRESSED[0]]):
        reply = say("loop_until_mentioned", count=UNADDRESSED[0])
    else:
        return None
    was_told = theirs.filter(refusal=Why.LOOP, created_at__gte=replies[0].at, reply=reply).exists()
    return Refusal(Why.LOOP, "" if was_told else reply)


def _is_unbroken(replies: list[_Reply], now: datetime, count: int, pause: timedelta) -> bool:
    times = [now, *(one.at for one in replies[:count])]
    return len(replies) >= count and all(later - earlier < pause for later, earlier in pairwise(times))


def _none_addressed(inbound: InboundMessage, replies: list[_Reply]) -> bool:
    return inbound.is_unprompted and all(one.is_unprompted for one in replies)
