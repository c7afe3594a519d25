"""Making summaries: to compact a conversation in place, and to carry one over a reset."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sessions_app.backends.base import OVER_LIMIT, BackendError, Completion, Failure
from sessions_app.conversations.context.context import Context, Exchange
from sessions_app.conversations.context.cuts import Limits, oldest_to_cut
from sessions_app.conversations.context.store import has_lost_words, load_context, save_context
from sessions_app.conversations.context.summary import bounded_summary, summary_request
from sessions_app.core.text import storable
from sessions_app.models import Agent, Session, Turn
from sessions_app.texts.speaking import say
from sessions_app.turns.finish import tell
from sessions_app.turns.run import TurnRun

logger = logging.getLogger(__name__)

_BUDGET_WITH_NO_WINDOW = 100_000  # tokens
_MESSAGES_BEFORE_SECOND_TRY = 6


def limits_of(agent: Agent) -> Limits:
    return Limits(agent.context_window_in_force, agent.in_force.max_output_tokens, agent.max_history_messages)


def compacted(run: TurnRun, context: Context) -> Context:
    """The context with a summary in place of its oldest turns. Raises `BackendError`, and saves nothing."""
    count = oldest_to_cut(context)
    if not run.agent.kind.summarises:  # keep the last answer, which holds an `http` agent's state
        count = min(count, max(len(context.earlier) - len(context.unanswered) - 1, 0))
    if not count:
        return context
    summary = _summarise(run, context.summary, context.earlier[:count]) if run.agent.kind.summarises else ""
    return context.without_oldest(count, summary)


def try_compacted(run: TurnRun, context: Context) -> Context | None:
    try:
        return compacted(run, context)
    except BackendError as error:
        _go_on_without("summary", run, error)
        return None


def compact_full(run: TurnRun, context: Context) -> Context:
    """Compact and save. A summary that fails gets one more chance some turns later; then the cut goes
    ahead without it."""
    failed_at = run.session.summary_failed_at
    if failed_at is not None and run.session.message_count < failed_at + _MESSAGES_BEFORE_SECOND_TRY:
        return context
    smaller = try_compacted(run, context)
    if smaller is context:
        return context
    with run.commit():
        if smaller is None and failed_at is None:
            run.session.update(summary_failed_at=run.session.message_count)
            return context
        if not has_lost_words(run.session, context):
            if smaller is None:
                smaller = context.without_oldest(oldest_to_cut(context), context.summary)
                tell(run.session, run.turn, run.in_reply_to, too_long_notice())
            elif not (run.agent.kind.summarises or context.through):  # once: a cut may follow every turn
                tell(run.session, run.turn, run.in_reply_to, too_long_notice())
            save_context(run.session, smaller)
            return smaller
    return compact_full(run, load_context(run.session, run.turn.pk, context.tools))


def too_long_notice() -> str:
    return say("history_too_long")


def carry_over(run: TurnRun) -> None:
    """Start the session from a summary of the one that was reset. The question is answered either way."""
    while run.session.awaits_carry_over:
        summary, old = "", None
        if (ended := _ended_before(run.session)) and run.agent.kind.summarises:
            old = load_context(ended)
            try:
                summary = _summarise(run, old.summary, old.earlier) if old.earlier else old.summary
            except BackendError as error:
                _go_on_without("carry-over", run, error)
        with run.commit():
            ended = _ended_before(run.session)
            if not (summary and old) or (ended and not has_lost_words(ended, old)):
                save_context(run.session, replace(load_context(run.session), summary=summary))
                run.session.update(awaits_carry_over=False)


def _ended_before(session: Session) -> Session | None:
    while session.link == Session.Link.CONTINUE and session.parent:  # its first turn was undone or retried
        session = session.parent
    return session.parent


def _go_on_without(what: str, run: TurnRun, error: BackendError) -> None:
    if error.failure in (*OVER_LIMIT, Failure.SUSPENDED):
        raise error  # the answer would fail too, so do not drop any history
    if run.wait_for_rate_limit(error):
        raise error
    logger.warning("No %s for %s (%s): %s", what, run.session.pk, error.failure, error.detail)


def _summarise(run: TurnRun, earlier_summary: str, exchanges: Sequence[Exchange]) -> str:
    while True:
        try:
            return _ask_for_summary(run, earlier_summary, exchanges)
        except BackendError as error:
            if not run.fall_back(error):
                raise


def _ask_for_summary(run: TurnRun, earlier_summary: str, exchanges: Sequence[Exchange]) -> str:
    def ask(budget: int) -> Completion:
        request = summary_request(earlier_summary, exchanges, budget, run.agent.in_force.max_output_tokens)
        return run.call_model(request, Turn.Kind.SUMMARY)

    room = limits_of(run.agent).room
    budget = room * 2 // 3 if room else _BUDGET_WITH_NO_WINDOW
    try:
        completion = ask(budget)
    except BackendError as error:
        if error.failure is not Failure.CONTEXT_OVERFLOW:
            raise
        budget = min(budget, sum(exchange.tokens for exchange in exchanges)) // 2
        completion = ask(budget)
    if not completion.text or completion.cut_off:
        raise BackendError(
            Failure.EMPTY_ANSWER, "The model gave no whole summary. Is max_output_tokens too low?"
        )
    return bounded_summary(storable(completion.text), budget)
