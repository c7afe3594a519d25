"""The worker's task for a turn: claim it, run it, and store how it ended."""

import logging
from datetime import timedelta

from django.db import OperationalError
from django.utils import timezone

from sessions_app.backends.base import BackendError, Failure, Usage
from sessions_app.conversations.context.store import has_lost_words, load_context, save_context
from sessions_app.conversations.turn_queue import ANSWER_TASK, end_turn
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.log_context import logged_as
from sessions_app.core.waking import wake
from sessions_app.models import Turn
from sessions_app.outbound.deadline import Stopped
from sessions_app.tenants.agents import record_health
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.turns import slots
from sessions_app.turns.attachments import gather_attachments
from sessions_app.turns.claim import ThreadsToRead, claim_turn
from sessions_app.turns.external.handover import request_turn
from sessions_app.turns.finish import fail, tell
from sessions_app.turns.leases import keeper
from sessions_app.turns.model_step import leave_out_what_failed
from sessions_app.turns.names import fill_in_names
from sessions_app.turns.responding import respond
from sessions_app.turns.run import LeaseLost, TurnRun
from sessions_app.turns.summarising import compacted
from sessions_app.turns.suspects import suspects
from sessions_app.turns.threads import read_threads
from sessions_app.turns.tools.approving import AwaitsApproval

logger = logging.getLogger(__name__)


def answer(turn_id: str) -> None:
    while isinstance(claim := claim_turn(turn_id), ThreadsToRead):
        read_threads(claim)
    if claim is None:
        return
    session, turn = claim.session, claim.turn
    with (
        logged_as(session_id=session.pk, turn_id=turn.pk),
        keeper.holding(turn) as revoked,
        speaking_for(session.tenant),
    ):
        run = TurnRun(claim, revoked)
        try:
            error = _attempt(run)
            if error and error.failure is Failure.SUSPENDED:
                with run.commit():
                    slots.park(run.turn, timezone.now())
            elif error and (wait := run.wait_for_rate_limit(error)):
                _requeue_after(run, wait)
            else:
                if error:
                    _fail(run, error)
                _record_health(run, error)
        except AwaitsApproval:
            _record_health(run, None)
        except (LeaseLost, Stopped):
            logger.info("Turn %s was stopped or taken over.", turn.pk)
        finally:
            suspects.has_ended(turn.pk)
    if session.tenant.may_have_parked_turns:
        slots.unpark(turn.tenant_id)
    if run.send_answer:
        run.send_answer()


def _attempt(run: TurnRun) -> BackendError | None:
    try:
        if run.turn.kind == Turn.Kind.SUMMARY:
            _compact(run)
        elif run.agent.kind.runs_elsewhere:
            _hand_over(run)
        else:
            respond(run)
    except BackendError as error:
        return error
    except UnreadableSecret as error:
        return BackendError(Failure.BAD_KEY, str(error))
    except (AwaitsApproval, LeaseLost, Stopped, OperationalError):
        raise  # without a database, the lease runs out and the turn is tried again
    except Exception as error:
        logger.exception("Turn %s broke.", run.turn.pk)
        return BackendError(Failure.UNAVAILABLE, f"Internal error ({type(error).__name__}); see the log.")
    return None


def _record_health(run: TurnRun, error: BackendError | None) -> None:
    """Only what a call has shown. A turn may also end without one, or fail for a reason of its own."""
    if error and (error in run.calls or error.failure is Failure.BAD_KEY):
        record_health(run.agent, error)
    elif None in run.calls:
        record_health(run.agent, None)


def _requeue_after(run: TurnRun, wait: timedelta) -> None:
    """Releases the turn's thread and slot. The worker that next claims it continues from the stored
    messages."""
    with run.commit():
        turn = run.turn
        turn.set_due(timezone.now() + wait, lease="", slot=None, rate_limit_waits=turn.rate_limit_waits + 1)
        wake(ANSWER_TASK, turn.tenant_id, turn.pk, at=turn.due_at)


def _hand_over(run: TurnRun) -> None:
    fill_in_names(run)
    gather_attachments(run)
    run.check_budget(Usage())
    with run.commit():
        request_turn(run.session, run.turn, run.in_reply_to)


def _compact(run: TurnRun) -> None:
    if not run.agent.kind.summarises:  # the agent has changed since the command
        raise BackendError(Failure.BAD_REQUEST, f"The {run.agent.backend} back end cannot summarise.")
    while True:
        smaller = compacted(run, context := load_context(run.session))
        with run.commit():
            if not has_lost_words(run.session, context):
                save_context(run.session, smaller)
                done = say("compact_done")
                tell(run.session, run.turn, run.in_reply_to, done)
                end_turn(run.session, run.turn, Turn.Status.COMPLETED, timezone.now())
                return


def _fail(run: TurnRun, error: BackendError) -> None:
    with run.commit():
        if error.failure is Failure.UNREADABLE:  # the sender has been told why, and needs no apology
            cause = {"error_code": error.failure, "error": error.detail}
            end_turn(run.session, run.turn, Turn.Status.FAILED, timezone.now(), **cause)
            return
        logger.warning("Turn %s failed (%s): %s", run.turn.pk, error.failure, error.detail)
        if run.turn.kind != Turn.Kind.SUMMARY:
            leave_out_what_failed(run, error.failure)
        fail(
            run.session,
            run.turn,
            run.in_reply_to,
            error.failure,
            error.detail,
            body=error.body,
            spent=run.exhaustion,
        )
