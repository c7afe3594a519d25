"""The worker's task: check a session that is due, and refresh its cache if the rules say so."""

import logging
import secrets
import threading
from dataclasses import replace
from datetime import datetime

from django.core.exceptions import ObjectDoesNotExist
from django.db import connection, transaction
from django.utils import timezone

from sessions_app.backends.base import (
    BackendError,
    Failure,
    ModelCall,
    ModelSettings,
    Prompt,
    ToolResult,
    ToolSpec,
    TurnBrief,
)
from sessions_app.backends.registry import get_refresh
from sessions_app.conversations.chats import lock_session
from sessions_app.conversations.context.store import load_context
from sessions_app.conversations.model_choice import agent_for
from sessions_app.core.database import outlasting_outage, release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.text import storable
from sessions_app.keep_warm.evaluation import LEASE, evaluate, locked_state
from sessions_app.keep_warm.observing import note_refresh
from sessions_app.keep_warm.planning import learn_if_stale
from sessions_app.models import Agent, KeepWarm, Session, Tenant, Turn
from sessions_app.models.erasure import is_hidden
from sessions_app.tenants.agents import NEEDS_STAFF, record_health
from sessions_app.usage.books import Books, booking_turn, open_books

logger = logging.getLogger(__name__)

# Together these make a refresh end before its lease does.
_GIVE_UP_SECONDS = LEASE.total_seconds() / 2
_LONGEST_SILENCE_SECONDS = LEASE.total_seconds() / 3


def check_and_refresh(session_id: str) -> None:
    found = Session.objects.select_related("agent").filter(pk=session_id).first()
    if found is None:
        return
    learn_if_stale(found.agent)
    try:
        with transaction.atomic():
            session = lock_session(session_id, found.chat_id)
            session.agent, state = agent_for(session), locked_state(session)
            if is_hidden(session_id):  # the erasure deletes its state, or evaluates it again
                state.set_due(None)
                return
            if not state.is_due(timezone.now()) or not evaluate(session, state, lease=secrets.token_hex(16)):
                return
    except ObjectDoesNotExist:
        return
    started_at = timezone.now()
    outcome = _refresh(session, state)
    outlasting_outage(connection.ensure_connection)()  # only this, since a booking must not be repeated
    _store_outcome(session, state, outcome, started_at)
    if isinstance(outcome, BackendError):
        logger.warning("No refresh for %s (%s): %s", session_id, outcome.failure, outcome.detail)
        if outcome.failure in NEEDS_STAFF:  # a refresh has other limits and another shape than a turn
            record_health(session.agent, outcome)


def _refresh(session: Session, state: KeepWarm) -> ModelCall | BackendError:
    cancelled = threading.Event()
    timer = threading.Timer(_GIVE_UP_SECONDS, cancelled.set)
    timer.daemon = True
    timer.start()
    try:
        settings, prompt = _settings(session, state), _last_exchange(session, state)
        release_connection()
        return get_refresh(settings.backend)(settings, prompt, cancelled)
    except BackendError as error:
        return error
    except UnreadableSecret as error:
        return BackendError(Failure.BAD_KEY, str(error))
    except Exception as error:
        logger.exception("The refresh of %s broke.", session.pk)
        return BackendError(Failure.UNAVAILABLE, f"Internal error ({type(error).__name__}); see the log.")
    finally:
        timer.cancel()


def _settings(session: Session, state: KeepWarm) -> ModelSettings:
    settings = session.agent.model_settings()
    return replace(
        settings,
        keep_warm=True,
        cache_ttl="1h" if state.cache_ttl == "1h" else "5m",
        timeout_seconds=min(settings.timeout_seconds, _LONGEST_SILENCE_SECONDS),
    )


def _last_exchange(session: Session, state: KeepWarm) -> Prompt:
    tools = [ToolSpec(tool["name"], tool["description"], tool["input_schema"]) for tool in state.tools]
    no_tools = ToolResult("No tool runs during a cache refresh.", is_error=True)
    brief = TurnBrief(state.lease, session.pk, 1, dict, lambda call: no_tools)
    return replace(load_context(session, tools=tools, upto=state.reply_number).prompt(), brief=brief)


@transaction.atomic
def _store_outcome(
    claimed: Session, before: KeepWarm, outcome: ModelCall | BackendError, started_at: datetime
) -> None:
    try:
        session = lock_session(claimed.pk, claimed.chat_id)
    except ObjectDoesNotExist:
        if Tenant.objects.filter(pk=claimed.tenant_id).exists():
            with open_books(claimed) as books:
                books.book_to_day(Turn.Kind.KEEP_WARM, outcome.usage, before.cache_ttl)
        return
    state = locked_state(session)
    if state.lease == before.lease:
        state.lease, state.lease_ends_at = "", None
    is_latest = state.reported_at == before.reported_at  # false if a later request was recorded meanwhile
    with open_books(session) as books:
        _book(books, session, claimed.agent, outcome, started_at, before.cache_ttl)
        if isinstance(outcome, ModelCall):
            state.nudges, state.last_nudge_at = state.nudges + 1, started_at
            if is_latest:
                note_refresh(state, outcome)
                if session.fallback == claimed.agent.model_slug:
                    session.update(fallback_until=state.expires_at)
        elif is_latest:
            state.error, state.retry_at = storable(outcome.in_full), timezone.now() + state.lifetime.retry
        evaluate(session, state)
        if is_latest and isinstance(outcome, ModelCall) and state.state == KeepWarm.State.ARMED:
            state.update(state=KeepWarm.State.NUDGED)


def _book(
    books: Books,
    session: Session,
    agent: Agent,
    outcome: ModelCall | BackendError,
    started_at: datetime,
    cache_ttl: str,
) -> None:
    failure: dict[str, str] = {}
    if isinstance(outcome, BackendError):
        failure = {
            "status": Turn.Status.FAILED,
            "error_code": outcome.failure,
            "cause": storable(outcome.detail),
            "error": storable(outcome.in_full),
        }
    else:
        books.count_refresh()
    turn = booking_turn(
        session, Turn.Kind.KEEP_WARM, started_at=started_at, model=agent.in_force.model, **failure
    )
    books.book(turn, outcome.usage, cache_ttl, agent)
