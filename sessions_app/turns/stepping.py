"""One model step, with a context that the model will take. Nothing in a history may wedge its session."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext as _

from sessions_app.agents import warn_if_truncated
from sessions_app.backends.base import BackendError, Completion, Failure
from sessions_app.context import cuts
from sessions_app.context.context import Context
from sessions_app.context.store import load_context, save_context
from sessions_app.tools.toolbox import Toolbox
from sessions_app.turns.brief import brief_for
from sessions_app.turns.finish import tell
from sessions_app.turns.run import TurnRun
from sessions_app.turns.summarising import limits_of, try_compacting

_REFUSALS = (Failure.CONTENT_REFUSED, Failure.BAD_REQUEST)


class Step:
    def __init__(self, run: TurnRun, toolbox: Toolbox, context: Context) -> None:
        self._run, self._toolbox, self._context = run, toolbox, context
        self._is_self_contained = run.agent.kind.self_contained

    def take(self) -> Completion:
        run, limits = self._run, limits_of(self._run.agent)
        if cuts.question_cannot_fit(self._context, limits):
            raise BackendError(Failure.CONTEXT_OVERFLOW, "The turn alone is larger than context_window.")
        if not self._is_self_contained and cuts.is_full(self._context, limits, run.session.context_tokens):
            self._context = try_compacting(run, self._context)
        try:
            return self._ask(self._context)
        except BackendError as error:
            if self._has_acted():
                raise
            if error.failure is Failure.CONTEXT_OVERFLOW:
                return self._after_overflow(error)
            if error.failure in _REFUSALS and run.session.error_code == error.failure:
                return self._after_repeated_refusal(error)
            raise

    def _after_overflow(self, error: BackendError) -> Completion:
        if self._run.agent.kind.summarises:
            overflowed, self._context = self._context, try_compacting(self._run, self._context)
            if self._context is not overflowed and (completion := self._ask_unless(error, self._context)):
                return completion
        notice = _("Our conversation grew too long for the model, so I am going on without its earlier part.")
        return self._shrink(
            error, cuts.after_overflow(self._context, all_or_nothing=self._is_self_contained), notice
        )

    def _after_repeated_refusal(self, error: BackendError) -> Completion:
        notice = _("The model refused part of our earlier conversation, so I am going on without that part.")
        smaller = cuts.after_repeated_refusal(self._context, all_or_nothing=self._is_self_contained)
        return self._shrink(error, smaller, notice)

    def _shrink(self, error: BackendError, candidates: Iterable[Context], notice: str) -> Completion:
        """History is given up only once that has helped, for the fault may lie in the question."""
        run = self._run
        for context in candidates:
            if completion := self._ask_unless(error, context):
                with run.commit():
                    save_context(run.session, context)
                    tell(run.session, run.turn, run.in_reply_to, notice)
                return completion
        raise error

    def _ask_unless(self, known: BackendError, context: Context) -> Completion | None:
        """None if it fails in the same way again."""
        try:
            return self._ask(context)
        except BackendError as error:
            if error.failure is not known.failure or self._has_acted():
                raise
            return None

    def _ask(self, context: Context) -> Completion:
        run = self._run
        completion = run.ask(replace(context.prompt(), brief=brief_for(run, context, self._toolbox.serve)))
        if run.agent.kind.summarises:
            warn_if_truncated(run.agent, context.tokens, completion.usage)
        return completion

    def _has_acted(self) -> bool:
        """Whether the back end ran tools inside the call, which asking again would repeat."""
        assert self._context.current
        return self._run.session.message_count > self._context.current.span[1]


def leave_out_what_failed(run: TurnRun, failure: Failure) -> None:
    """So that the next request is not refused for the same content. The caller holds the session's lock."""
    if failure in (Failure.CONTENT_REFUSED, Failure.CONTEXT_OVERFLOW):
        context = load_context(run.session)
        count = len(context.unanswered) if failure is Failure.CONTENT_REFUSED else 1
        save_context(run.session, context.without_newest(count))
