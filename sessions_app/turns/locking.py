"""Locking a turn together with its session and chat, in one statement."""

import random
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.core.statements import Query
from sessions_app.models import Turn
from sessions_app.models.presence import note_presence, presence_of
from sessions_app.turns.slots import slot_proposal


def _locked(pk: Any, *, in_chat: bool) -> QuerySet[Turn]:
    # PostgreSQL takes the locks in the order in which they are named.
    tables = ("session__chat", "session", "self") if in_chat else ("session", "self")
    turns = Turn.objects.select_for_update(no_key=True, of=tables).select_related(*tables[:-1])
    optional = presence_of("may_have_budget", "may_have_webhooks", "may_have_parked_turns")
    return turns.filter(pk=pk, session__chat__isnull=not in_chat).annotate(**optional)


def _due(*, in_chat: bool) -> Query[Turn]:
    agent = "session__chat__agent" if in_chat else "session__agent"
    return Query(
        lambda pk, now, chance, usual_cap: (
            _locked(pk, in_chat=in_chat)
            .filter(due_at__lte=now)
            .select_related("tenant", agent)
            .annotate(**slot_proposal(chance, usual_cap))
        )
    )


_DUE_IN_CHAT, _DUE_WITHOUT_CHAT = _due(in_chat=True), _due(in_chat=False)
_IN_CHAT = Query(lambda pk: _locked(pk, in_chat=True))
_WITHOUT_CHAT = Query(lambda pk: _locked(pk, in_chat=False))


def lock_if_due(turn_id: str) -> Turn | None:
    values = turn_id, timezone.now(), random.getrandbits(30), settings.THROUGHLINE_MAX_RUNNING_TURNS
    turn = _DUE_IN_CHAT.first(*values) or _DUE_WITHOUT_CHAT.first(*values)
    return turn and _joined_up(turn, like=turn)


def lock_turn_again(known: Turn) -> Turn | None:
    """None if it has been deleted. It keeps the agent and the tenant that `known` was claimed with."""
    turn = (_IN_CHAT if known.session.chat_id else _WITHOUT_CHAT).first(known.pk)
    return turn and _joined_up(turn, like=known)


def _joined_up(turn: Turn, *, like: Turn) -> Turn:
    session, tenant, agent = turn.session, like.tenant, (like.session.chat or like.session).agent
    note_presence(tenant, turn)
    turn.tenant, session.tenant, session.agent = tenant, tenant, agent
    if session.chat:
        session.chat.tenant, session.chat.agent = tenant, agent
    return turn
