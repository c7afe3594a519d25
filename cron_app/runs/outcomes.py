"""A run from its first attempt to its end and, separately, how its delivery ends."""

import logging
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from channels_app.accounts.chats import follow_channel
from channels_app.deliveries.line import message_ended, message_retried
from channels_app.deliveries.outbox import ChannelOutbox
from cron_app.jobs import lock_job, stop
from cron_app.models import Job, Run
from cron_app.notices import tell_chat
from sessions_app.attachments.rows import files_sent_in
from sessions_app.backends.base import OVER_LIMIT, Failure
from sessions_app.conversations import history
from sessions_app.conversations.chains.children import copies_without_answer
from sessions_app.conversations.chains.launching import new_session
from sessions_app.conversations.lifecycle import title_from
from sessions_app.conversations.notes import leave_note
from sessions_app.conversations.outbox import Kind
from sessions_app.conversations.turn_queue import queue_question
from sessions_app.core.clock import local_stamp
from sessions_app.core.log_context import also_logged_as
from sessions_app.core.signals import turn_ended
from sessions_app.core.waking import wake
from sessions_app.events.log import emit
from sessions_app.models import Chat, Event, Message, Turn
from sessions_app.rules.silence import is_silence
from sessions_app.texts.speaking import say, speaking_for

RECHECK_AFTER = timedelta(minutes=5)  # a fallback, since a deleted turn sends no `turn_ended`
_INSTRUCTIONS = (
    "This is a scheduled job that is due now. Carry it out; you cannot schedule anything. Your answer is "
    "sent to the user as it is. If there is nothing to tell them, answer only [SILENT], in just those "
    "characters whatever the language. Never put it beside something that they should see."
)

logger = logging.getLogger(__name__)

ADVANCE_TASK = "cron_app.tasks.advance_run"
FAILURES_BEFORE_PAUSE = 3
NOTE_LABEL = "your scheduled job sent this here"
RETRY_WAITS = (timedelta(seconds=30), timedelta(minutes=2), timedelta(minutes=10))
_TRANSIENT = (Failure.UNAVAILABLE, "worker_lost")


def start_attempt(job: Job, run: Run) -> None:
    """Each attempt has its own session, with no chat, so it cannot create jobs."""
    now = timezone.now()
    if job.chat:
        follow_channel(job.chat)
        job.agent = job.chat.agent
    session = new_session(job.agent, title_from(job.prompt))
    session.owner, session.custom_instructions = job.owner or session.owner, _INSTRUCTIONS
    session.job_id, session.job_channel = job.pk, job.chat.channel if job.chat else ""
    session.save()
    if run.turn:
        messages = copies_without_answer(history.last_turn(run.turn.session))
    else:
        label = local_stamp(now, job.timezone) if job.agent.tells_time else ""
        messages = [Message(role=Message.Role.USER, label=label, content=job.prompt)]
    turn = queue_question(session, messages, now, Turn.Kind.JOB)
    if run.turn:  # an `http` agent may have acted on the attempt that timed out
        turn.update(first_attempt_id=run.turn.first_attempt_id or run.turn.pk)
    run.set_due(now + RECHECK_AFTER, turn=turn, attempts=run.attempts + 1, awaits_retry=False)


@receiver(turn_ended)
def _wake_its_run(turn: Turn, **signal: Any) -> None:
    """Only queue `advance`: it needs the chat's lock, which must not be taken after the session's."""
    if turn.kind == Turn.Kind.JOB and (run := Run.objects.filter(turn=turn).first()):
        run.set_due(timezone.now())
        wake(ADVANCE_TASK, run.tenant_id, run.pk)


@transaction.atomic
def advance(run_id: str) -> None:
    job = lock_job(Run.objects.filter(pk=run_id).values_list("job_id", flat=True).get())
    run = Run.objects.locked().get(pk=run_id)
    if not run.is_due(timezone.now()):
        return
    turn = run.turn
    also_logged_as(job_id=job.pk, turn_id=run.turn_id, session_id=turn.session_id if turn else None)
    if turn is None or job.state == Job.State.CANCELLED:
        end_run(run, Run.Status.SKIPPED, "The job was cancelled, or its session deleted, during the run.")
    elif not turn.is_finished:
        run.set_due(timezone.now() + RECHECK_AFTER)
    elif run.awaits_retry and job.state == Job.State.PAUSED:
        end_run(run, Run.Status.SKIPPED, f"The job was paused before another attempt. {run.cause}")
    elif run.awaits_retry:
        start_attempt(job, run)
    elif turn.status == Turn.Status.COMPLETED:
        succeed(job, run, turn.messages.filter(role=Message.Role.ASSISTANT).latest("number").content)
    elif turn.error_code in _TRANSIENT and run.attempts <= len(RETRY_WAITS):
        run.set_due(timezone.now() + RETRY_WAITS[run.attempts - 1], awaits_retry=True, cause=turn.cause)
    elif turn.error_code in OVER_LIMIT and job.state != Job.State.FINISHED:
        end_run(run, Run.Status.SKIPPED, turn.cause)  # not a failure, so it does not count towards pausing
    else:
        end_run(run, Run.Status.FAILED, turn.cause or "Its turn was interrupted.")
        logger.warning("Run %s failed: %s", run.pk, run.cause)
        _count_failure(job, run.cause)


def end_run(run: Run, status: Run.Status, cause: str = "") -> None:
    run.status, run.cause, run.finished_at, run.due_at = status, cause, timezone.now(), None
    run.save()
    data = {"job_id": run.job_id, "run_id": run.pk, "status": status}
    emit(run.tenant_id, Event.Type.JOB_RAN, data, run.turn.session_id if run.turn else "")


def succeed(job: Job, run: Run, output: str) -> None:
    run.output = output
    is_silent = bool(run.turn) and is_silence(output)
    notice = run.turn.notice if run.turn else ""  # such as that the answer was cut off
    is_withdrawn = run.delivery_state == Run.Delivery.WITHDRAWN  # while it ran
    if job.chat and job.deliver == Job.Deliver.ORIGIN and not (is_silent or is_withdrawn):
        kind, files = (Kind.JOB_ANSWER, files_sent_in(run.turn)) if run.turn else (Kind.JOB_TEXT, [])
        draft = ChannelOutbox().draft(job.chat, output, kind, files)
        draft.post_to(job.thread_id, job.reply_to, turn=run.turn, source_id=run.pk)
        if draft.parts or draft.files:
            run.delivery_state = Run.Delivery.SENT if draft.is_sent_at_once else Run.Delivery.PENDING
        if run.delivery_state == Run.Delivery.SENT:
            _note_in_chat(job.chat, run)
        if notice:
            tell_chat(job, notice)
    if is_silent:
        end_run(run, Run.Status.SILENT, "The agent answered [SILENT].")
    else:
        end_run(run, Run.Status.SUCCEEDED, notice)
    if run.delivery_state in (Run.Delivery.NONE, Run.Delivery.SENT):
        job.update(failures_in_a_row=0)


@receiver(message_ended)
def _record_delivery(chat: Chat, source_id: str, state: str, error: str, **signal: Any) -> None:
    run = Run.objects.filter(pk=source_id).first()
    if run is None:
        return
    # If the job has moved, leave it alone: its new chat must not be locked from here, and this delivery says
    # nothing about that chat.
    job = lock_job(run.job_id) if run.job.chat_id == chat.pk else None
    is_counted = bool(run.delivery_error)  # it was held, or failed and was retried
    run.update(delivery_state=state, delivery_error=error)
    if state == Run.Delivery.WITHDRAWN:
        return
    if not error:
        _note_in_chat(chat, run)
    if job and not error:
        job.update(failures_in_a_row=0)
    # A one-off job's held message is only late.
    elif job and not is_counted and not (state == Run.Delivery.HELD and job.state == Job.State.FINISHED):
        _count_failure(job, error)


@receiver(message_retried)
def _record_retry(source_id: str, **signal: Any) -> None:
    Run.objects.filter(pk=source_id).update(delivery_state=Run.Delivery.PENDING)


def _note_in_chat(chat: Chat, run: Run) -> None:
    leave_note(chat, f"{NOTE_LABEL}, {local_stamp(timezone.now(), chat.zone_name)}", run.output)


def _count_failure(job: Job, cause: str) -> None:
    job.update(failures_in_a_row=job.failures_in_a_row + 1)
    about = {"number": job.number, "what": job.excerpt}
    with speaking_for(job.tenant):
        if job.state == Job.State.FINISHED:  # no later run will make up for it
            tell_chat(job, say("job_failed", **about))
        elif job.state == Job.State.ACTIVE and job.failures_in_a_row >= FAILURES_BEFORE_PAUSE:
            stop(job, Job.State.PAUSED, "system", f"{job.failures_in_a_row} runs failed in a row: {cause}")
            tell_chat(job, say("job_keeps_failing", **about))
