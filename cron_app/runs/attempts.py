"""A prompt job's attempts. Each has its own session, with no chat, so it cannot create jobs."""

from datetime import timedelta

from django.utils import timezone

from cron_app.models import Job, Run
from sessions_app.conversations import history
from sessions_app.conversations.chains.children import copies_without_answer
from sessions_app.conversations.chains.launching import new_session
from sessions_app.conversations.lifecycle import title_from
from sessions_app.conversations.turn_queue import queue_question
from sessions_app.core.clock import local_stamp
from sessions_app.models import Message, Turn

RECHECK_AFTER = timedelta(minutes=5)  # a fallback, since a deleted turn sends no `turn_ended`
_INSTRUCTIONS = (
    "This is a scheduled job that is due now. Carry it out; you cannot schedule anything. Your answer is "
    "sent to the user as it is. If there is nothing to tell them, answer only [SILENT], in just those "
    "characters whatever the language. Never put it beside something that they should see."
)


def start_attempt(job: Job, run: Run) -> None:
    now = timezone.now()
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
    run.set_due(now + RECHECK_AFTER, turn=turn, attempts=run.attempts + 1, awaits_retry=False)
