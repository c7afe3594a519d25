"""Commands that report and change nothing."""

from django.db.models import F, Sum
from django.utils.translation import gettext_lazy

from channels_app.commands.keep_warm import keep_warm_lines
from channels_app.commands.model import fallback_lines
from channels_app.commands.registry import Invocation, command
from sessions_app.conversations.context.store import load_context
from sessions_app.conversations.model_choice import agent_for, agent_in
from sessions_app.conversations.turn_queue import waiting_message_count
from sessions_app.core.clock import local_time
from sessions_app.core.text import name_in_label
from sessions_app.models import Session
from sessions_app.models.usage import TOKEN_COUNTS
from sessions_app.rules.resets import Policy, next_reset
from sessions_app.texts.menu import command_list
from sessions_app.texts.speaking import say


@command("help", gettext_lazy("List the commands"))
def help_(call: Invocation) -> str:
    return say("help", commands=command_list(call.state.chat.tenant))


@command("start", gettext_lazy("Say hello"), listed=False)
def start(call: Invocation) -> str:
    """Telegram sends it when someone first opens the chat."""
    return say(
        "greeting", commands=command_list(call.state.chat.tenant), name=name_in_label(call.sender.name)
    )


@command("status", gettext_lazy("Show the model, the context used and the next reset"))
def status(call: Invocation) -> str:
    session, agent = call.state.open_session, agent_in(call.state.chat)
    model = say("status_model", model=agent.model_title)
    if session is None:
        return "\n".join([model, say("command_no_session")])
    lines = [
        say("status_session", title=session.title, id=session.pk),
        model,
        *fallback_lines(session),
        _context_line(session),
        _reset_line(session, call.state.policy),
        *keep_warm_lines(session, call.state.chat),
    ]
    if session.status == Session.Status.RUNNING:
        lines.append(say("status_answering", count=waiting_message_count(session)))
    return "\n".join(lines)


@command("usage", gettext_lazy("Show the tokens used"))
def usage(call: Invocation) -> str:
    lines = []
    if session := call.state.open_session:
        counts = {name: f"{getattr(session, name):,}" for name in (*TOKEN_COUNTS, "total_tokens")}
        lines.append(say("usage_session", **counts))
        if session.tokens_estimated:
            lines.append(say("usage_estimated"))
    first, *others = map(F, TOKEN_COUNTS)
    total = call.state.chat.sessions.aggregate(tokens=Sum(sum(others, first), default=0))["tokens"]
    return "\n".join([*lines, say("usage_chat", total=f"{total:,}")])


def _context_line(session: Session) -> str:
    if session.agent.kind.self_contained or session.agent.kind.keeps_conversation:
        return say("status_context_elsewhere")
    used, window = (
        session.context_tokens or load_context(session).tokens,
        agent_for(session).context_window_in_force,
    )
    if window is None:
        return say("status_context_no_window", used=f"{used:,}")
    amounts = {"used": f"{used:,}", "window": f"{window:,}", "percent": round(100 * used / window)}
    return say("status_context", **amounts)


def _reset_line(session: Session, policy: Policy) -> str:
    deadline = next_reset(policy, session.clocks)
    if deadline is None:
        return say("status_reset_never")
    when = {"time": local_time(deadline.at, policy.timezone)}
    if deadline.reason == "idle":
        return say("status_reset_idle", **when)
    return say("status_reset_daily", **when)
