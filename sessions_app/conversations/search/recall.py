"""Finding what a chat has said before, for the `recall` tool and the API."""

import heapq
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet

from sessions_app.conversations import history
from sessions_app.conversations.memory.recalled import is_forgotten
from sessions_app.conversations.memory.scope import is_unexpired, sessions_seen_from
from sessions_app.conversations.search.question import Question, read_question
from sessions_app.conversations.search.ranking import NAMED, Place, likeliest
from sessions_app.conversations.search.sql import may_have_a_term
from sessions_app.core.text import storable
from sessions_app.models import Chat, Contact, Message, Session

QUESTION_CHARS = 1000
USUAL_HITS, MOST_HITS = 10, 50
MOST_SEARCHED = 100_000  # the newest messages; a period reaches older ones
_MOST_SESSIONS = 10_000
_CANDIDATES_FOR_A_HIT = 5  # some are no message, or are withheld, and a name can change the order
_REACH = 5  # how far off a neighbour may be, with tool calls in between
_LINE_CHARS = 400
_SHORTEST_LINE_CHARS = 80
_CHARS_AROUND_A_LINE = 40
_WAS_SAID = (
    Q(role__in=(Message.Role.USER, Message.Role.ASSISTANT))
    | Q(addressee_ids__isnull=False)
    | Q(sender__isnull=False, role=Message.Role.NOTE)
) & ~Q(content="")


@dataclass(frozen=True)
class Period:
    since: datetime | None = None
    before: datetime | None = None


class _Row(NamedTuple):
    pk: str
    sender_id: str | None


@dataclass(frozen=True)
class Hit:
    message: Message
    around: list[Message]  # it, between the messages before and after


def recall(chat: Chat, words: str, period: Period, limit: int = USUAL_HITS) -> list[Hit]:
    """Best first, and of two that score alike the later. What the chat's open session still shows the model
    is left out."""
    question = read_question(storable(words[:QUESTION_CHARS]))
    sizes, is_among_newest = _newest(chat, period)
    if not (question.weights and sizes):
        return []
    current = chat.sessions.filter(archived_at=None).select_related("compaction").first()
    in_view = _in_view(current, chat) if current else set()
    searched = _said_within(period, chat).filter(is_among_newest)
    matching = searched.filter(may_have_a_term(question), session__in=sizes)
    said = (row for row in matching.values_list("session_id", "number", "content") if row[:2] not in in_view)
    scores = likeliest(question, said, sizes, _CANDIDATES_FOR_A_HIT * max(limit, USUAL_HITS))
    rows = {place: row for place, row in _rows_around(scores, searched).items() if place not in in_view}
    names = Contact.objects.filter(pk__in={row.sender_id for row in rows.values()} - {None})
    named = {pk for pk, name in names.values_list("pk", "name") if question.places_in(name)}

    def rank(place: Place) -> tuple[float, Place]:
        return scores[place] * (NAMED if rows[place].sender_id in named else 1), place

    best = heapq.nlargest(limit, (place for place in scores if place in rows), key=rank)
    around = [[rows[one].pk for one in _with_neighbours(place, rows)] for place in best]
    messages = Message.objects.select_related("session__chat", "sender").in_bulk(set(chain(*around)))
    return [
        Hit(messages[rows[place].pk], [messages[pk] for pk in ids if pk in messages])
        for place, ids in zip(best, around, strict=True)
        if rows[place].pk in messages
    ]


def _newest(chat: Chat, period: Period) -> tuple[dict[str, int], Q]:
    """The sessions to search, each with its number of messages, and a filter that cuts the oldest short."""
    sessions = sessions_seen_from(chat).filter(message_count__gt=F("inherited_count")).order_by("-pk")
    if period.before:
        sessions = sessions.filter(created_at__lt=period.before)
    sizes, room = {}, MOST_SEARCHED
    for pk, inherited, count in sessions.values_list("pk", "inherited_count", "message_count")[
        :_MOST_SESSIONS
    ]:
        sizes[pk] = count - inherited
        if (room := room - sizes[pk]) <= 0:
            return sizes, ~Q(session=pk, number__lte=inherited - room)
    return sizes, Q()


def _said_within(period: Period, chat: Chat) -> QuerySet[Message]:
    messages = Message.objects.filter(_WAS_SAID, is_unexpired(chat), withheld_as=None)
    if period.since:
        messages = messages.filter(created_at__gte=period.since)
    if period.before:
        messages = messages.filter(created_at__lt=period.before)
    return messages


def _rows_around(places: Collection[Place], searched: QuerySet[Message]) -> dict[Place, _Row]:
    numbers = {number + step for _, number in places for step in range(-_REACH, _REACH + 1)}
    rows = searched.filter(~is_forgotten(), session__in={one for one, _ in places}, number__in=numbers)
    columns = rows.values_list("session_id", "number", "pk", "sender_id")
    return {(session_id, number): _Row(pk, sender_id) for session_id, number, pk, sender_id in columns}


def _with_neighbours(place: Place, rows: Mapping[Place, _Row]) -> list[Place]:
    session_id, number = place
    before, after = (
        [one for step in range(1, _REACH + 1) if (one := (session_id, number + sign * step)) in rows]
        for sign in (-1, 1)
    )
    return [*before[:1], place, *after[:1]]


def _in_view(session: Session, chat: Chat) -> set[Place]:
    if chat.agent.kind.self_contained:  # it compacts by itself, so only its last turn is sure to be there
        shown = history.last_turn(session) if session.status == session.Status.RUNNING else []
        return {(one.session_id, one.number) for one in shown}
    through = session.compaction.through if session.compaction else 0
    return set(history.conversation(session, after=through).values_list("session_id", "number"))


def as_result(hits: list[Hit], words: str, zone: str, room: int) -> dict[str, Any]:
    """For `Message.recalled`, in about `room` characters. Hits that lie side by side make one passage."""
    question, lines = read_question(storable(words[:QUESTION_CHARS])), 3 * len(hits)
    chars = max(min(_LINE_CHARS, room // lines - _CHARS_AROUND_A_LINE), _SHORTEST_LINE_CHARS)
    passages: list[set[Message]] = []
    for hit in hits[: max(room // (3 * (chars + _CHARS_AROUND_A_LINE)), 1)]:
        touching = [one for one in passages if one.intersection(hit.around)]
        if touching:
            touching[0].update(hit.around, *touching[1:])
            passages = [one for one in passages if one not in touching[1:]]
        else:
            passages.append(set(hit.around))
    return {
        "zone": zone,
        "chars": chars,
        "passages": [
            [[one.pk, _best_start(one.content, question, chars)] for one in sorted(passage, key=_number)]
            for passage in passages
        ],
    }


def _number(message: Message) -> int:
    return message.number


def _best_start(text: str, question: Question, chars: int) -> int:
    """Of the stretch of a long message that has most of the question's terms."""
    if len(text) <= chars:
        return 0
    lead = chars // 4
    terms_from: dict[int, set[str]] = {}
    for position, term in question.places_in(text):
        for step in range(max(position // lead - 2, 0), position // lead + 1):
            terms_from.setdefault(step * lead, set()).add(term)

    def weight(start: int) -> tuple[float, int]:
        return sum(question.weights[term] for term in terms_from[start]), -start

    return min(max(terms_from, key=weight, default=0), len(text) - chars)
