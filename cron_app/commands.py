"""/remind, /jobs and /timezone."""

import re
import unicodedata

from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from cron_app.in_chat import ACTIONS, ChatJobs
from cron_app.jobs import context_in
from cron_app.notices import confirmation, describe
from cron_app.schedules.refusals import BadSchedule, Unclear
from cron_app.schedules.reminders import read_reminder
from sessions_app.core.clock import zone_name
from sessions_app.texts.speaking import say


@command("remind", gettext_lazy("Set a reminder, as in /remind in 20m stretch"))
def remind(call: Invocation) -> str:
    try:
        reminder = read_reminder(call.argument, context_in(call.state.chat.zone_name))
    except Unclear as question:
        raise Declined(say("remind_question", question=question)) from None
    except BadSchedule as error:
        raise Declined(str(error)) from None
    fields = {"schedule": reminder.when, "text": reminder.text}
    job = _jobs(call).create(fields, lambda _typed, _zone: reminder.reading)
    return f"{confirmation(job)}\n{reminder.remark}".rstrip()


@command("jobs", gettext_lazy("List this chat's jobs; add pause, resume or cancel and a number"))
def jobs(call: Invocation) -> str:
    typed = unicodedata.normalize("NFKC", call.argument[:100]).lower()
    if typed in ("", "list"):
        return _jobs(call).listing()
    found = re.fullmatch(rf"({'|'.join(ACTIONS)})\s*#?([0-9]{{1,9}})[.。]?", typed)
    if not found:
        raise Declined(say("jobs_how"))
    return describe(_jobs(call).act(found[1], int(found[2])))


@command("timezone", gettext_lazy("Show this chat's time zone, or add one to change it"))
def timezone(call: Invocation) -> str:
    chat = call.state.chat
    if call.argument:
        call.require_control()
        try:
            chat.update(timezone=zone_name(call.argument[:100]))
        except ValidationError:
            raise Declined(say("timezone_unknown")) from None
    return say("timezone_current", zone=chat.zone_name)


def _jobs(call: Invocation) -> ChatJobs:
    return ChatJobs(call.state.chat, [call.inbound], via="command")
