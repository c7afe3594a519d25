"""How agents make jobs: a model with the `schedule` tool, and a tenant's own agent in its reply.

We confirm each change in the chat ourselves, since a model can claim a change that it never made.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.dispatch import receiver

from channels_app.commands.registry import Declined
from cron_app.in_chat import ACTIONS, ChatJobs, LimitReached
from cron_app.jobs import read_as_person, read_as_program
from cron_app.notices import confirmation, describe
from sessions_app.backends.base import ToolSpec
from sessions_app.core.signals import jobs_returned
from sessions_app.models import Session, Turn
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.tools.registry import SHOWN_TO_USER, BuiltinTool, ToolError, register_tool
from sessions_app.turns.finish import tell

_SPEC = ToolSpec(
    "schedule",
    "Create, list, pause, resume or cancel this chat's reminders and scheduled jobs. "
    "Each user message is labelled with its local time.",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["create", "list", *ACTIONS]},
            "schedule": {
                "type": "string",
                "description": "Five-field cron, a local ISO time, or the user's own words for the time, as "
                "in 'in 2h' or 'every other Monday at 9am JST'. If the result is a question, ask the user.",
            },
            "text": {"type": "string", "description": "Sent as it is. Give either this or prompt."},
            "prompt": {
                "type": "string",
                "description": "A task that you carry out then, without this conversation. Make it complete.",
            },
            "timezone": {"type": "string", "description": "An IANA name, only if not the chat's."},
            "repeat": {"type": "integer", "description": "Finish after this many runs."},
            "job": {"type": "integer", "description": "The job's number, to pause, resume or cancel it."},
        },
        "required": ["action"],
    },
)


def _may_schedule(session: Session) -> bool:
    return session.chat_id is not None and session.agent.scheduling


def _chat_jobs(session: Session, turn: Turn) -> ChatJobs:
    """The chat and the thread come from the turn, never from the agent's words."""
    assert session.chat
    return ChatJobs(session.chat, list(turn.inbound_messages.order_by("pk")), via="agent")


def _run_tool(session: Session, turn: Turn, arguments: Mapping[str, Any]) -> str:
    chat_jobs = _chat_jobs(session, turn)
    # Models fill in what they do not need with nulls, blanks and zeros.
    fields = {name: value for name, value in arguments.items() if value}
    action, number = str(fields.pop("action", "create")), str(fields.pop("job", ""))
    try:
        if action == "list":
            return chat_jobs.listing()
        if action == "create":
            job, in_words = chat_jobs.create(fields, read_as_person), confirmation
        elif action in ACTIONS and number.isdecimal() and len(number) < 10:
            job, in_words = chat_jobs.act(action, int(number)), describe
        else:
            raise ToolError("Use the action create or list; or pause, resume or cancel with a job's number.")
    except Declined as declined:
        raise ToolError(declined.args[0], tell_user=isinstance(declined, LimitReached)) from None
    with speaking_for(session.tenant):
        tell(session, turn, chat_jobs.latest, in_words(job))
    return f"{in_words(job)}\n{SHOWN_TO_USER}"


@receiver(jobs_returned)
def _create_returned(session: Session, turn: Turn, jobs: Sequence[Any], **signal: Any) -> None:
    if not _may_schedule(session):
        return
    chat_jobs, lines = _chat_jobs(session, turn), []
    for fields in jobs[: settings.THROUGHLINE_MAX_JOBS_PER_CHAT + 1]:
        try:
            lines.append(confirmation(chat_jobs.create(fields, read_as_program)))
        except Declined as declined:
            lines.append(say("job_not_scheduled", problem=declined))
            if isinstance(declined, LimitReached):
                break
    tell(session, turn, chat_jobs.latest, "\n".join(lines))


register_tool(BuiltinTool(_SPEC, _run_tool, _may_schedule))
