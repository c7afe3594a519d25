"""A worker's part: claim a turn, ask the back end, store the result."""

import logging
import threading
from contextlib import nullcontext

from django.db import DatabaseError, connection, transaction

from sessions_app import history
from sessions_app.agents import record_health
from sessions_app.backends.base import BackendError, Completion, Failure
from sessions_app.backends.retries import complete
from sessions_app.chats import lock_session
from sessions_app.encryption import UnreadableSecret
from sessions_app.models import Turn
from sessions_app.outbox import Kind, outbox
from sessions_app.text import storable
from sessions_app.turns.claim import Claim, claim_turn
from sessions_app.turns.finish import book_usage, fail, succeed
from sessions_app.turns.leases import keeper

logger = logging.getLogger(__name__)


def answer(turn_id: str) -> None:
    claim = claim_turn(turn_id)
    if claim is None:
        return
    with keeper.holding(claim.turn) as revoked:
        result = _ask(claim, revoked)
        _store(claim, result)
    record_health(claim.session.agent, result if isinstance(result, BackendError) else None)


def _ask(claim: Claim, revoked: threading.Event) -> Completion | BackendError:
    agent, chat = claim.session.agent, claim.session.chat
    try:
        prompt = history.build_prompt(claim.session)
        typing = outbox().typing(chat, claim.in_reply_to) if chat else nullcontext()
        connection.close()  # a few connections must serve hundreds of calls
        with typing:
            return complete(agent.model_settings(), prompt, revoked, max_retries=agent.max_retries)
    except BackendError as error:
        return error
    except UnreadableSecret as error:
        return BackendError(Failure.BAD_KEY, str(error))
    except DatabaseError:
        raise  # the lease runs out and the turn is tried again
    except Exception as error:
        logger.exception("Turn %s broke.", claim.turn.pk)
        return BackendError(Failure.UNAVAILABLE, f"Internal error ({type(error).__name__}); see the log.")


def _store(claim: Claim, result: Completion | BackendError) -> None:
    chat, draft = claim.session.chat, None
    if chat and isinstance(result, Completion):
        draft = outbox().draft(chat, storable(result.text), Kind.ANSWER)
    with transaction.atomic():
        session = lock_session(claim.session.pk, claim.session.chat_id)
        turn = Turn.objects.locked().get(pk=claim.turn.pk)
        book_usage(session, turn, result.usage)
        if turn.lease != claim.turn.lease:
            return
        if isinstance(result, BackendError):
            logger.warning("Turn %s failed (%s): %s", turn.pk, result.failure, result.detail)
            fail(session, turn, claim.in_reply_to, result.failure, result.detail)
            return
        if draft:
            draft.post(claim.in_reply_to, turn)
        succeed(session, turn, result)
