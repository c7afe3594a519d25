"""/remind, /jobs and /timezone."""

import re
import unicodedata
from itertools import islice

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from cron_app.in_chat import ACTIONS, ChatJobs
from cron_app.jobs import schedule_from
from cron_app.schedules.reading import BadSchedule, UnknownForm
from sessions_app.clock import zone_name

_MOST_WORDS_IN_A_SCHEDULE = 7
# Left over after a schedule, these mean that only part of it was understood.
_MORE_SCHEDULE = re.compile(
    r"(every|daily|weekly|tomorrow|today|tonight|[ap]\.?m|utc|gmt)\b|(at|on|in|and)\s+[0-9]|[-+][0-9]|\*(\s|/|$)"
    r"|((on|next|this)\s+)?((mon|tues|wednes|thurs|fri|satur|sun|week)days?)\b"
    r"|in the (morning|afternoon|evening)"
    r"|每|[今明后]天|[上下]午|晚上|周[一二三四五六日]",
    re.IGNORECASE,
)


@command("remind", gettext_lazy("Set a reminder, as in /remind in 20m stretch"))
def remind(call: Invocation) -> str:
    schedule, text = _split(re.sub(r"(?i)\Ame\s+", "", call.argument), call.state.chat.zone_name)
    if not text:
        raise Declined(_("Say when and then what, as in: /remind in 20m stretch"))
    return _jobs(call).create({"schedule": schedule, "text": text})


@command("jobs", gettext_lazy("List this chat's jobs; add pause, resume or cancel and a number"))
def jobs(call: Invocation) -> str:
    typed = unicodedata.normalize("NFKC", call.argument[:100]).lower()
    if typed in ("", "list"):
        return _jobs(call).listing()
    found = re.fullmatch(rf"({'|'.join(ACTIONS)})\s*#?([0-9]{{1,9}})[.。]?", typed)
    if not found:
        raise Declined(_("Send /jobs for the list, or as in: /jobs cancel 1"))
    return _jobs(call).act(found[1], int(found[2]))


@command("timezone", gettext_lazy("Show this chat's time zone, or add one to change it"))
def timezone(call: Invocation) -> str:
    chat = call.state.chat
    if call.argument:
        call.require_control()
        try:
            chat.update(timezone=zone_name(call.argument[:100]))
        except ValidationError:
            raise Declined(_("I do not know that time zone. Use a name such as Asia/Shanghai.")) from None
    return _("New jobs in this chat use the time zone %(zone)s.") % {"zone": chat.zone_name}


def _jobs(call: Invocation) -> ChatJobs:
    return ChatJobs(call.state.chat, [call.inbound], via="command")


def _split(argument: str, zone: str) -> tuple[str, str]:
    """The longest opening that is a schedule, and the rest."""
    ends = [word.end() for word in islice(re.finditer(r"\S+", argument), _MOST_WORDS_IN_A_SCHEDULE)]
    for end in reversed(ends):
        try:
            schedule_from(argument[:end], zone)
        except UnknownForm:
            continue
        except BadSchedule as error:
            raise Declined(str(error)) from None
        if _MORE_SCHEDULE.match(argument[end:].lstrip()):
            unclear = _("I understood only “%(schedule)s”. If that is the whole time, put “to” after it.")
            raise Declined(unclear % {"schedule": argument[:end]})
        return argument[:end], re.sub(r"(?i)\Ato\s+", "", argument[end:].strip())
    return "", ""
