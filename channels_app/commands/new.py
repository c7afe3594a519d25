from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from channels_app.commands.registry import Invocation, command
from sessions_app.lifecycle import end_session
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.text import one_line
from sessions_app.turns.queue import Stopped


@command("new", "reset")
def new(call: Invocation) -> str:
    session = call.state.open_session
    if session is None:
        lines = [_("There is no open session to reset. Your next message starts a new one.")]
    else:
        stopped = end_session(session, call.state.now, ended_by=call.sender.contact)
        lines = [_("Session reset. Your next message starts a new one."), *describe_stop(stopped)]
    if title := one_line(call.argument, TITLE_CHARS):
        call.state.chat.update(next_title=title)
        lines.append(_("The next session will be titled “%(title)s”.") % {"title": title})
    return "\n".join(lines)


def describe_stop(stopped: Stopped) -> list[str]:
    lines = [_("The answer in progress was stopped.")] if stopped.was_running else []
    if count := stopped.cancelled_messages:
        cancelled = ngettext(
            "%(count)d waiting message was cancelled.", "%(count)d waiting messages were cancelled.", count
        )
        lines.append(cancelled % {"count": count})
    return lines
