"""A transcriber's check: one call with a second of sound, within the budget, and booked."""

import threading
from dataclasses import replace

from django.db import transaction

from sessions_app.attachments.decoders.sounds import beep
from sessions_app.backends.base import BackendError, Usage
from sessions_app.backends.openai.transcription import Recording, transcribe
from sessions_app.conversations.chains.controls import archive
from sessions_app.conversations.chains.launching import new_session
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.events.health import observe
from sessions_app.models import Agent, Turn
from sessions_app.models.model_fields import MODEL
from sessions_app.outbound.failing_hosts import forget_failures
from sessions_app.rules.health import Cause, Check, cause_of_model_failure
from sessions_app.usage.books import booking_turn, open_books
from sessions_app.usage.budgets import exhaustion
from sessions_app.usage.pricing import transcriber_refusal


def check_transcriber(agent: Agent, seconds: float, *, for_operator: bool = False) -> Check:
    """Only the operator is told what a lent model's server said."""
    transcriber = agent.using(agent.transcriber)
    if (model := transcriber.in_force).is_missing:
        return Check(False, model.health.detail)
    if refusal := transcriber_refusal(agent):
        return Check(False, refusal)
    if spent := exhaustion(agent.tenant, None):
        return Check(False, spent.detail)
    try:
        settings = model.model_settings()
    except UnreadableSecret as error:
        observe(model, MODEL, Cause.UNREADABLE_SECRET, str(error), afresh=True)
        return Check(False, str(error))
    settings = replace(
        settings,
        timeout_seconds=min(settings.timeout_seconds, seconds),
        is_discreet=settings.is_discreet and not for_operator,
    )
    forget_failures()
    release_connection()
    try:
        usage = transcribe(settings, Recording(beep(), "audio/wav", 1), threading.Event()).usage
    except BackendError as error:
        cause = cause_of_model_failure(error.failure, error.detail) or Cause.BAD_REQUEST
        observe(model, MODEL, cause, "" if for_operator else error.in_full, afresh=True)
        return Check(False, error.in_full)
    _book(usage, transcriber)
    observe(model, MODEL, afresh=True)
    return Check(True, f"{model.model} transcribed a second of sound.")


@transaction.atomic
def _book(usage: Usage, transcriber: Agent) -> None:
    (session := new_session(transcriber, "Connection check")).save()
    with open_books(session) as books:
        books.book(booking_turn(session, Turn.Kind.TRANSCRIPTION), usage, "5m", transcriber)
    archive(session)
