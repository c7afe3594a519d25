"""The /keepwarm command."""

from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from channels_app.platforms.registry import is_hosted
from sessions_app.core.clock import local_time
from sessions_app.keep_warm.evaluation import set_keep_warm
from sessions_app.keep_warm.status import status_of
from sessions_app.models import Chat, KeepWarm, Session
from sessions_app.texts.speaking import say

_CHOICES = {"on": True, "off": False, "default": None, "开": True, "开启": True, "关": False, "关闭": False}


@command("keepwarm", gettext_lazy("Keep the prompt cache warm: on or off"))
def keepwarm(call: Invocation) -> str:
    session = call.require_session()
    if word := call.argument.strip().lower():
        if word not in _CHOICES:
            raise Declined(say("keepwarm_how"))
        call.require_control()
        if _CHOICES[word] and is_hosted(call.channel.platform):  # its daily limits do not count nudges
            raise Declined(say("keepwarm_staff_only"))
        set_keep_warm(session, _CHOICES[word])
    return "\n".join(keep_warm_lines(session, call.state.chat))


def keep_warm_lines(session: Session, chat: Chat) -> list[str]:
    status = status_of(session)
    record, zone = status.record, chat.zone_name
    if status.budget_ends_at is None:
        return [say("keepwarm_off")]
    states = {
        KeepWarm.State.ARMED: say("keepwarm_state_armed"),
        KeepWarm.State.WAITING: say("keepwarm_state_waiting"),
        KeepWarm.State.NUDGED: say("keepwarm_state_nudged"),
        KeepWarm.State.STOPPED: say("keepwarm_state_stopped"),
    }
    headline = say("keepwarm_on", state=states[KeepWarm.State(record.state)])
    lines = [f"{headline} ({status.detail})" if status.detail else headline]
    if record.due_at:
        times = {"next": local_time(record.due_at, zone), "end": local_time(status.budget_ends_at, zone)}
        lines.append(say("keepwarm_next", **times))
    if record.last_nudge_at:
        refreshes = {"count": record.nudges, "time": local_time(record.last_nudge_at, zone)}
        lines.append(say("keepwarm_refreshes", **refreshes))
    if status.best_effort:
        lines.append(say("keepwarm_best_effort"))
    return lines
