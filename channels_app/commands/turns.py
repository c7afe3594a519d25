"""Commands that act on the conversation's turns."""

from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from sessions_app.conversations.chains import in_chat
from sessions_app.conversations.chains.threads import own_last_turn
from sessions_app.conversations.context.store import load_context
from sessions_app.conversations.lifecycle import stop_answering
from sessions_app.conversations.turn_queue import (
    cancel_waiting,
    queue_turn,
    waiting_message_count,
)
from sessions_app.core.text import one_line
from sessions_app.models import Turn
from sessions_app.texts.speaking import say

_QUOTED_CHARS = 80


@command("stop", gettext_lazy("Stop the answer in progress"), goes_first=True)
def stop(call: Invocation) -> str:
    call.require_control()
    stopped = stop_answering(call.state.chat, call.state.open_session, call.state.now, also_jobs=True)
    return "\n".join(stopped.describe()) or say("stop_nothing")


@command("undo", gettext_lazy("Take back your last message and its answer"))
def undo(call: Invocation) -> str:
    call.require_control()
    session = call.require_session()
    if waiting_message_count(session):
        return "\n".join(cancel_waiting(session, call.state.now).describe())
    if "undo" in session.agent.kind.cannot:
        raise Declined(say("undo_unsupported"))
    last_turn = own_last_turn(session)
    if not last_turn:
        raise Declined(say("undo_nothing"))
    stopped = in_chat.undo(call.state, last_turn, call.sender.contact)
    said = one_line(last_turn[0].content, _QUOTED_CHARS)
    lines = [say("undo_done", text=said) if said else say("undo_done_no_text")]
    if any(message.tool_calls for message in last_turn):
        lines.append(say("undo_tools_stay"))
    return "\n".join([*lines, *stopped.describe()])


@command("retry", gettext_lazy("Answer your last message again"))
def retry(call: Invocation) -> str:
    call.require_control()
    session = call.require_session()
    if waiting_message_count(session):
        raise Declined(say("retry_waiting"))
    if "retry" in session.agent.kind.cannot:
        raise Declined(say("retry_unsupported"))
    last_turn = own_last_turn(session)
    if not last_turn:
        raise Declined(say("retry_nothing"))
    if session.agent.kind.self_contained and any(message.tool_calls for message in last_turn):
        raise Declined(say("retry_would_repeat_tools"))
    call.require_budget()
    call.inbound.turn, stopped = in_chat.retry(call.state, last_turn, call.sender.contact)
    return "\n".join([say("retry_started"), *stopped.describe()])


@command("compact", gettext_lazy("Replace the older messages with a summary"))
def compact(call: Invocation) -> str:
    call.require_control()
    session = call.require_session()
    if session.agent.kind.self_contained:
        raise Declined(say("compact_automatic"))
    if "compact" in session.agent.kind.cannot:
        raise Declined(say("compact_unsupported"))
    if not load_context(session).earlier:
        raise Declined(say("compact_nothing"))
    call.require_budget()
    call.inbound.turn = queue_turn(session, call.state.now, Turn.Kind.SUMMARY)
    return say("compact_started")
