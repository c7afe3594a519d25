"""Making summaries: to compact a conversation in place, and to carry one over a reset."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sessions_app.backends.base import BackendError, Failure
from sessions_app.context.context import Context, Exchange
from sessions_app.context.cuts import Limits, oldest_to_cut
from sessions_app.context.store import load_context, save_context
from sessions_app.context.summary import bounded_summary, summary_request
from sessions_app.models import Agent, Turn
from sessions_app.text import storable
from sessions_app.turns.run import TurnRun

logger = logging.getLogger(__name__)

_BUDGET_WITH_NO_WINDOW = 100_000  # tokens


def limits_of(agent: Agent) -> Limits:
    return Limits(agent.context_window, agent.max_output_tokens, agent.max_history_messages)


def compacted(run: TurnRun, context: Context) -> Context:
    """The context with a summary in place of its oldest turns. Raises `BackendError`, and saves nothing."""
    count = oldest_to_cut(context)
    if not run.agent.kind.summarises:  # an agent of the tenant's own gets its state back from the last answer
        count = min(count, max(len(context.earlier) - len(context.unanswered) - 1, 0))
    if not count:
        return context
    summary = _summarise(run, context.summary, context.earlier[:count]) if run.agent.kind.summarises else ""
    return context.without_oldest(count, summary)


def try_compacting(run: TurnRun, context: Context) -> Context:
    """Compact and save. If no summary can be had, the context stays as it is."""
    try:
        smaller = compacted(run, context)
    except BackendError as error:
        logger.warning("No summary for %s (%s): %s", run.session.pk, error.failure, error.detail)
        return context
    if smaller is not context:
        with run.commit():
            save_context(run.session, smaller)
    return smaller


def carry_over(run: TurnRun) -> None:
    """Start the session from a summary of the one that was reset. The question is answered either way."""
    summary = ""
    if run.session.parent and run.agent.kind.summarises:
        old = load_context(run.session.parent)
        try:
            summary = _summarise(run, old.summary, old.earlier) if old.earlier else old.summary
        except BackendError as error:
            logger.warning("No carry-over for %s (%s): %s", run.session.pk, error.failure, error.detail)
    with run.commit():
        save_context(run.session, replace(load_context(run.session), summary=summary))
        run.session.update(awaits_carry_over=False)


def _summarise(run: TurnRun, earlier_summary: str, exchanges: Sequence[Exchange]) -> str:
    room = limits_of(run.agent).room
    budget = room * 2 // 3 if room else _BUDGET_WITH_NO_WINDOW
    try:
        completion = run.ask(summary_request(earlier_summary, exchanges, budget), Turn.Kind.SUMMARY)
    except BackendError as error:
        if error.failure is not Failure.CONTEXT_OVERFLOW:
            raise
        budget = min(budget, sum(exchange.tokens for exchange in exchanges)) // 2
        completion = run.ask(summary_request(earlier_summary, exchanges, budget), Turn.Kind.SUMMARY)
    if not completion.text:
        raise BackendError(Failure.EMPTY_ANSWER, "The model called a tool instead of summarising.")
    return bounded_summary(storable(completion.text), budget)
