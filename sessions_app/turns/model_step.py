"""One model step. If the model refuses the context, smaller ones are tried, so no history can block a
session."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sessions_app.attachments.wording import refused_notice
from sessions_app.backends.base import BackendError, Completion, Failure
from sessions_app.conversations.context import cuts, media
from sessions_app.conversations.context.context import Context
from sessions_app.conversations.context.store import has_lost_words, load_context, save_context
from sessions_app.core.text import one_line
from sessions_app.models import Attachment, Message
from sessions_app.tenants.agents import note_truncation
from sessions_app.tenants.fallbacks import calls_for_fallback
from sessions_app.texts.speaking import say
from sessions_app.turns.brief import brief_for
from sessions_app.turns.finish import tell
from sessions_app.turns.run import TurnRun
from sessions_app.turns.summarising import compact_full, limits_of, too_long_notice, try_compacted
from sessions_app.turns.tools.toolbox import Toolbox
from sessions_app.turns.truncation import has_stopped_growing

_REFUSALS = (Failure.CONTENT_REFUSED, Failure.BAD_REQUEST)


@dataclass(frozen=True)
class Remedy:
    context: Context
    notice: str = ""
    refused_media: frozenset[str] = frozenset()


class Step:
    def __init__(self, run: TurnRun, toolbox: Toolbox, context: Context, number: int) -> None:
        self._run, self._toolbox, self._context = run, toolbox, context
        self._number = number
        self._kind, self._message_count = run.agent.kind, run.session.message_count

    def take(self) -> Completion:
        if self._kind.keeps_conversation:  # we cannot shorten its copy
            return self._ask(self._context)
        run, limits = self._run, limits_of(self._run.agent)
        if cuts.turn_cannot_fit(self._context, limits):
            lighter = self._without_bulk()
            if lighter is None or cuts.turn_cannot_fit(lighter.context, limits):
                raise BackendError(Failure.CONTEXT_OVERFLOW, "The turn alone is larger than context_window.")
            self._keep(lighter)
        if not self._kind.self_contained and cuts.is_full(self._context, limits, run.session.context_tokens):
            self._context = compact_full(run, self._context)
        try:
            return self._ask(self._context)
        except BackendError as error:
            if self._has_acted():
                raise
            # A smaller context is saved only if it works, since the cause may be the question itself.
            for remedy in self._remedies(error):
                if completion := self._ask_unless(error, remedy.context):
                    self._keep(remedy)
                    return completion
            raise

    def _remedies(self, error: BackendError) -> Iterator[Remedy]:
        # An `http` agent may have acted before refusing, so the remedies for models do not apply to it.
        is_model = self._kind.summarises or self._kind.self_contained
        failure = error.failure
        if is_model and media.may_be_about_media(error):
            yield from map(
                self._without_media, media.sets_to_leave_out(self._context.new_media, self._context.media)
            )
        if failure is Failure.CONTEXT_OVERFLOW:
            yield from self._remedies_for_overflow(
                needs_last_answer=not is_model, is_about_bytes=media.is_about_bytes(error)
            )
        elif is_model and failure in _REFUSALS and self._run.session.error_code == failure:
            notice = say("history_refused")
            for context in cuts.after_repeated_refusal(
                self._context, all_or_nothing=self._kind.self_contained
            ):
                yield Remedy(context, notice)

    def _remedies_for_overflow(self, *, needs_last_answer: bool, is_about_bytes: bool) -> Iterator[Remedy]:
        if lighter := self._without_bulk():
            yield lighter
        context = self._context
        for ids in media.sets_to_leave_out(context.new_media, context.media) if is_about_bytes else ():
            if not lighter or ids != lighter.refused_media:
                yield self._without_media(ids)
        summarised = try_compacted(self._run, context) if self._kind.summarises else None
        if summarised and summarised is not context:
            context = summarised
            yield Remedy(context)
        for smaller in cuts.after_overflow(context, all_or_nothing=self._kind.self_contained):
            if not needs_last_answer or any(exchange.is_answered for exchange in smaller.earlier):
                yield Remedy(smaller, too_long_notice())

    def _without_media(self, ids: frozenset[str]) -> Remedy:
        attached = (item for exchange in self._context.exchanges for item in exchange.attached.items())
        is_lost = any(pk in ids and not shown.has_text for pk, shown in attached)
        return Remedy(self._context.without_media(ids), refused_notice() if is_lost else "", ids)

    def _without_bulk(self) -> Remedy | None:
        current = self._context.current
        assert current
        if 2 * sum(one.tokens for one in current.media) > self._context.tokens:
            return self._without_media(frozenset(one.id for one in current.media))
        if not (bulk := cuts.bulk_of_turn(self._context)):
            return None
        notice = ""
        if bulk[0].role == Message.Role.USER:
            notice = say("history_message_left_out", start=one_line(current.content_of(bulk[0]), 20))
        return Remedy(self._context.without_current(bulk), notice)

    def _keep(self, remedy: Remedy) -> None:
        run, whole, self._context = self._run, self._context, remedy.context
        with run.commit():
            if not has_lost_words(run.session, whole):
                save_context(run.session, remedy.context)
            Attachment.objects.filter(pk__in=remedy.refused_media).update(refused_by=run.agent.model_identity)
            if remedy.notice:
                tell(run.session, run.turn, run.in_reply_to, remedy.notice)

    def _ask_unless(self, known: BackendError, context: Context) -> Completion | None:
        """None if it fails in the same way again."""
        try:
            return self._ask(context)
        except BackendError as error:
            is_outage = calls_for_fallback(error) and not self._has_acted()
            if is_outage and known.failure in _REFUSALS and self._run.has_fallback():
                raise known from None  # or the next vendor would be sent all that was refused
            if error.failure is not known.failure or self._has_acted():
                raise
            return None

    def _ask(self, context: Context) -> Completion:
        run = self._run
        # A summary on the way may have moved the turn to a model that takes less.
        if unseen := frozenset(one.id for one in context.media if one.kind not in run.agent.accepted_media):
            context = context.without_media(unseen)
        prompt = replace(context.prompt(), brief=brief_for(run, context, self._toolbox.serve))
        run.basis = context.basis
        completion = run.call_model_streaming(prompt, self._number)
        if run.agent.kind.summarises:
            # Images are left out of the comparison, since vendors count their tokens too differently.
            text_tokens = context.tokens - sum(one.tokens for one in context.media)
            usage, uncached = completion.usage, _uncached_at_most(context)
            has_stopped = has_stopped_growing(run.session, context, usage)
            if note_truncation(run.agent, text_tokens, uncached, usage, has_stopped_growing=has_stopped):
                with run.commit():
                    tell(run.session, run.turn, run.in_reply_to, too_long_notice())
        return completion

    def _has_acted(self) -> bool:
        """Whether the back end ran tools inside the call, which asking again would repeat."""
        return self._run.session.message_count > self._message_count


def _uncached_at_most(context: Context) -> int:
    """The last two turns, with a margin. Or a history shorter than the prompt that all sessions share."""
    sizes = [exchange.tokens for exchange in context.as_sent]
    return max(2 * sum(sizes[-2:]), context.tokens - sum(sizes))


def leave_out_what_failed(run: TurnRun, failure: Failure) -> None:
    """So that the next request is not refused for the same content. Tool calls stay, or the model would
    make them again. The caller holds the session's lock."""
    if failure in (Failure.CONTENT_REFUSED, Failure.CONTEXT_OVERFLOW):
        context = load_context(run.session, run.turn.pk)
        assert context.current
        added = context.current.results + context.current.corrections
        save_context(run.session, context.without_current(added or context.current.messages))
