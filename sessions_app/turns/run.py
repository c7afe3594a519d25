"""A claimed turn while its worker works on it: every model call and every write goes through here."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from django.utils.functional import cached_property

from sessions_app.backends.base import (
    OVER_LIMIT,
    BackendError,
    Completion,
    Failure,
    ModelSettings,
    Prompt,
    ToolSpec,
    Usage,
)
from sessions_app.backends.retries import complete, rate_limit_wait
from sessions_app.conversations.context.context import Basis
from sessions_app.conversations.model_choice import models_in_order
from sessions_app.conversations.outbox import LiveAnswer
from sessions_app.core.database import again_after_deadlock, outlasting_outage, release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import Suspended
from sessions_app.core.text import with_lines
from sessions_app.events.live.feed import Feed
from sessions_app.events.log import emit
from sessions_app.keep_warm.observing import observe_step
from sessions_app.keep_warm.planning import settings_for
from sessions_app.models import Agent, Event, Message, Tenant, Turn
from sessions_app.rules.keep_warm import LIFETIMES
from sessions_app.scoping import tenant_scope
from sessions_app.tenants import fallbacks
from sessions_app.tenants.agents import record_health, warn
from sessions_app.turns.claim import Claim, lock_turn_again
from sessions_app.turns.finish import add_model_step
from sessions_app.usage.books import Books, booking_turn, charge_for, open_books
from sessions_app.usage.budgets import Exhaustion, exhaustion
from sessions_app.usage.misses import Sent

logger = logging.getLogger(__name__)

_STOPPED_BY_US = (*OVER_LIMIT, Failure.SUSPENDED, Failure.CANCELLED)


class LeaseLost(Exception):
    """The turn was stopped, or another worker has it."""


class _Spent(NamedTuple):
    kind: str
    usage: Usage
    agent: Agent  # with the model in force whose prices apply
    cache_ttl: str


class TurnRun:
    agent: Agent  # as it was at the claim, with the model in force that is being asked
    _books: Books  # those of the commit under way
    _rate_limit: BackendError | None  # that of a model which the turn has moved on from

    def __init__(self, claim: Claim, revoked: threading.Event) -> None:
        self.adopt(claim)
        self.live = LiveAnswer()  # what its chat is shown meanwhile
        self._models = fallbacks.models_to_try(claim.session)
        self._first_choice, *others = models_in_order(claim.session)
        self._has_others, self._rate_limit = bool(others), None
        self._tried: set[str] = set()
        self._use(next(self._models))
        self.first_asked = self.agent
        is_warm = claim.session.is_warm_on(self.agent.model_slug, timezone.now())
        self._fallback_cause = fallbacks.WARM_CACHE if is_warm else fallbacks.KNOWN_DOWN
        self.revoked = revoked
        self.basis: Basis | None = None  # of the request that was made last
        self.send_answer: Callable[[], None] | None = None  # the first attempt, if this thread is to make it
        self.exhaustion: Exhaustion | None = None  # what stopped it, if the budget did
        self.calls: list[BackendError | None] = []  # how each call of that model ended
        self._tenant, self._lease = claim.session.tenant, claim.turn.lease
        self._unbooked: list[_Spent] = []
        self._answered: list[Sent] = []  # the requests that the next commit checks for cache misses
        self._timed: list[tuple[float, str]] = []  # the calls that the next commit adds to the turn's
        self._asking_for, self._noted = claim.turn.kind, Usage()  # of the call under way
        self._feed = Feed(self.session.pk, self.turn.pk, self.turn.lost_leases)

    def adopt(self, claim: Claim) -> None:
        self.session, self.turn, self.in_reply_to = claim.session, claim.turn, claim.in_reply_to
        self.first_new_number, self.unnamed_ids = claim.first_new_number, claim.unnamed_ids
        self.is_resumed = claim.is_resumed

    def _use(self, agent: Agent) -> None:
        self.agent = self.session.agent = agent
        if self.session.chat:
            self.session.chat.agent = agent
        self._tried.add(agent.model_slug)
        vars(self).pop("_settings", None)

    def has_fallback(self, *, is_up: bool = False) -> bool:
        """Whether a model is left that could answer. Only a failure asks, since it takes queries."""
        try:
            return self._has_others and fallbacks.has_another(self.session, self._tried, is_up=is_up)
        finally:
            release_connection()

    def fall_back(self, error: BackendError) -> bool:
        """Moves on to the next model, if that may help. If none is left but an earlier one was only over its
        rate limit, it raises that error, for which the turn can wait."""
        if not (error in self.calls and fallbacks.calls_for_fallback(error)):
            return False
        if self._has_others:
            fallbacks.mark_down(self.agent, error)
        if (following := next(self._models, None)) is None:
            if self._rate_limit and not error.is_rate_limit:
                record_health(self.agent, error)
                self.calls.clear()
                raise self._rate_limit
            return False
        logger.warning("Turn %s falls back to %s (%s).", self.turn.pk, following.model_slug, error.detail)
        record_health(self.agent, error)
        if self.agent.model_slug == self._first_choice:
            self._fallback_cause = "rate_limited" if error.is_rate_limit else error.failure.value
        if self.wait_for_rate_limit(error):
            self._rate_limit = error
        self.calls.clear()
        self._use(following)
        return True

    @cached_property
    def _settings(self) -> ModelSettings:
        try:
            return settings_for(self.session)
        except UnreadableSecret as error:
            raise BackendError(Failure.BAD_KEY, str(error)) from None

    def call_model(self, prompt: Prompt, kind: str | None = None) -> Completion:
        """Call the back end. The next commit books the usage, to `kind` if that is not this turn's."""
        self._asking_for, self._noted = kind or self.turn.kind, Usage()
        # An agent that runs tools by itself would run them again.
        retries = 0 if self.agent.kind.self_contained else self.agent.max_retries
        began_at = timezone.now()
        try:
            completion = complete(
                self._settings,
                prompt,
                self.revoked,
                max_retries=retries,
                check_budget=self.check_budget,
                has_fallback=lambda: self.has_fallback(is_up=True),
            )
        except BackendError as error:
            self._note(error.usage)
            self._record_call(began_at, error)
            raise
        self._record_call(began_at, None)
        fallbacks.mark_up(self.agent)
        self._note(completion.usage)
        if self._asking_for != Turn.Kind.SUMMARY:  # which has a prompt of its own
            ttl = self._settings.cache_ttl
            self._answered += [Sent(self.agent, one, ttl, prompt) for one in completion.calls]
        warn(self.agent, completion.concessions)
        return completion

    def _record_call(self, began_at: datetime, error: BackendError | None) -> None:
        self.calls.append(error)
        if not (error and error.failure in _STOPPED_BY_US):
            seconds = max((timezone.now() - began_at).total_seconds(), 0)
            self._timed.append((round(seconds, 3), error.failure.value if error else ""))

    def wait_for_rate_limit(self, error: BackendError) -> timedelta | None:
        """How long the turn should be put aside for this error, if at all."""
        may_retry = self.agent.max_retries and not self.agent.kind.self_contained
        return rate_limit_wait(error, self.turn.rate_limit_waits) if may_retry else None

    def call_model_streaming(self, prompt: Prompt, step: int) -> Completion:
        """`call_model`, for text that those who watch the session may see as it is written."""

        def follow(read: Callable[[], str]) -> None:
            self._feed.follow(lambda: "" if self.revoked.is_set() else read())
            self.live.follow(read)

        with self._feed.during_call(step):
            completion = self.call_model(replace(prompt, follow=follow))
            if not self.revoked.is_set():
                self._feed.finish(completion.text)
        return completion

    @contextmanager
    def using_tool(self, spec: ToolSpec) -> Iterator[None]:
        self.live.show_tool(title := spec.title or spec.name)
        try:
            with self._feed.during_tool(spec.name, title):
                yield
        finally:
            self.live.show_tool("")

    def _note(self, spent_so_far: Usage) -> None:
        more = spent_so_far.beyond(self._noted)
        self._noted += more
        if more.total_tokens:
            self._unbooked.append(_Spent(self._asking_for, more, self.agent, self._settings.cache_ttl))

    def book_later(self, kind: str, usage: Usage, agent: Agent) -> None:
        """For a call of another model than the turn's. The next commit books it."""
        if usage.total_tokens:
            self._unbooked.append(_Spent(kind, usage, agent, "5m"))

    def check_budget(self, spent_so_far: Usage) -> None:
        self._note(spent_so_far)
        if self._tenant.suspended_at:  # each commit refreshes this, and so does the keeper of leases
            raise BackendError(Failure.SUSPENDED, Suspended.DETAIL)
        unbooked = self._unbooked[:]
        tokens = sum(one.usage.total_tokens for one in unbooked)
        try:
            with tenant_scope(self._tenant.pk):
                charges = [charge_for(self.session, one.usage, one.cache_ttl, one.agent) for one in unbooked]
                nanos = sum(charge.nanos + charge.assumed_nanos for charge in charges)
                spent = exhaustion(self._tenant, self.agent, unbooked_tokens=tokens, unbooked_nanos=nanos)
        finally:
            self._tenant.may_have_budget = True  # one may be set during the call
            release_connection()
        if spent:
            self.exhaustion = spent
            raise BackendError(spent.failure, spent.detail)

    def add_step(self, completion: Completion, tools: Sequence[ToolSpec]) -> Message:
        """Inside a commit."""
        message = add_model_step(self.session, self.turn, completion)
        if (basis := self.basis) and basis != Basis(self.session.basis_digest, self.session.stale_through):
            was_cut_meanwhile = self.session.stale_through > basis.stale_through
            stale_through = message.number if was_cut_meanwhile else basis.stale_through
            self.session.update(basis_digest=basis.digest, stale_through=stale_through)
        self._stay_or_return()
        if self.turn.rate_limit_waits:
            self.turn.update(rate_limit_waits=0)
        if completion.concessions:
            self.turn.update(warning=with_lines(self.turn.warning, completion.concessions))
        observe_step(self._books, self.session, self.turn, completion, tools, self._settings.cache_ttl)
        return message

    def _stay_or_return(self) -> None:
        """A session stays on a fallback for as long as its cache there is warm."""
        session, slug, now = self.session, self.agent.model_slug, timezone.now()
        if slug == self._first_choice:
            if session.fallback:
                session.update(fallback="", fallback_until=None)
            return
        if not session.is_warm_on(slug, now):
            move = {"from": self._first_choice, "to": slug, "cause": self._fallback_cause}
            data = {"turn_id": self.turn.pk, "agent": self.agent.slug, **move}
            emit(session.tenant_id, Event.Type.MODEL_FALLBACK, data, session.pk)
        cache_ttl = self._settings.cache_ttl if self.agent.kind.refreshes_cache else "5m"
        session.update(fallback=slug, fallback_until=now + LIFETIMES[cache_ttl].length)

    def _name_model(self, turn: Turn) -> None:
        if (model := self.agent.in_force.model) != turn.model:
            turn.update(model=model)
        if None in self.calls and self.agent.model_slug not in (self._first_choice, turn.fallback):
            turn.update(fallback=self.agent.model_slug, fallback_cause=self._fallback_cause)

    @contextmanager
    def commit(self) -> Iterator[None]:
        """A transaction with `session` and `turn` locked and fresh. Raises `LeaseLost`, but still books."""
        with ExitStack() as until_committed:
            if (turn := self._begin(until_committed)) is None:
                booked, holds = self._book_without_session(), False
            else:
                session = turn.session
                with open_books(session) as self._books, session.updated_once(), turn.updated_once():
                    for kind, usage, agent, cache_ttl in (booked := self._unbooked[:]):
                        # Work of another kind that was done on the way, such as a summary, is shown apart.
                        model = agent.in_force.model
                        booked_to = turn if kind == turn.kind else booking_turn(session, kind, model=model)
                        self._books.book(booked_to, usage, cache_ttl, agent)
                    for sent in self._answered:
                        self._books.note_request(turn, sent)
                    if self._timed:
                        turn.update(model_calls=[*(turn.model_calls or ()), *self._timed])
                    if holds := turn.lease == self._lease:
                        self.session, self.turn = session, turn
                        self._name_model(turn)
                        yield
        del self._unbooked[: len(booked)]  # a back end's own thread may have added more
        self._answered.clear()
        self._timed.clear()
        if not holds:
            self.revoked.set()
            raise LeaseLost

    @outlasting_outage
    @again_after_deadlock
    def _begin(self, until_committed: ExitStack) -> Turn | None:
        """PostgreSQL may undo one that only stands in line between two that wait for each other."""
        with ExitStack() as attempt:
            attempt.enter_context(transaction.atomic())
            turn = lock_turn_again(self.turn)
            until_committed.push(attempt.pop_all())
        return turn

    def _book_without_session(self) -> list[_Spent]:
        """It was erased during the call, which the tenant's totals still count."""
        booked = self._unbooked[:]
        if Tenant.objects.filter(pk=self._tenant.pk, deleting_since=None).exists():
            with open_books(self.session) as books:
                for kind, usage, agent, cache_ttl in booked:
                    books.book_to_day(kind, usage, cache_ttl, agent)
        return booked
