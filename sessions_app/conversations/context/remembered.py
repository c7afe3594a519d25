"""Memory's part in a context: the opening facts and recalled words go in, and forgotten exchanges out."""

import json
from dataclasses import replace

from sessions_app.conversations.context.context import Basis, Context, Exchange
from sessions_app.conversations.memory import recalled
from sessions_app.conversations.memory.opening import opening_facts
from sessions_app.models import Message, Session
from sessions_app.rules.address import key_digest


def with_memory(context: Context, session: Session) -> Context:
    """It queries only for a session that has facts or has recalled something."""
    results = [one for exchange in context.exchanges for one in exchange.messages if one.recalled]
    forgotten = [exchange for exchange in context.earlier if _is_forgotten(exchange)]
    if not (results or forgotten or session.memory_ids or session.basis_digest or session.stale_through):
        return context
    hidden_turns = {one.turn_id for exchange in forgotten for one in exchange.messages if one.turn_id}
    facts, sources = opening_facts(session, hidden_turns), recalled.sources_of(results, session.chat)
    gone = [pk for pk in recalled.ids_in(results) if pk not in sources]
    worded = [(one.memory_id, one.text) for one in facts]  # not their own ids, which change in a move
    parts = [*worded, *gone, *(exchange.messages[0].pk for exchange in forgotten)]
    basis = Basis(key_digest(json.dumps(parts))[:16] if parts else "", session.stale_through)
    if basis.digest != session.basis_digest and context.earlier:
        basis = replace(basis, stale_through=max(basis.stale_through, context.earlier[-1].span[1]))
    if session.agent.kind.takes_tools:  # an `http` agent's replay is its own state
        for message in (one for exchange in context.earlier for one in exchange.messages):
            if message.number <= basis.stale_through:
                message.reasoning, message.replay = "", {}  # not saved, since other sessions may inherit it
    texts = {one.pk: recalled.text_of(one, sources) for one in results}
    return replace(
        context,
        earlier=tuple(replace(one, recalled=texts) for one in context.earlier if not _is_forgotten(one)),
        current=context.current and replace(context.current, recalled=texts),
        facts=facts,
        basis=basis,
    )


def _is_forgotten(exchange: Exchange) -> bool:
    return any(one.withheld_as == Message.Withheld.FORGOTTEN for one in exchange.messages)
