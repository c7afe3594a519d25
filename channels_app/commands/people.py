"""Asking for a person: a user with /human, a model with a tool, and a tenant's own agent in its reply."""

from collections.abc import Mapping
from typing import Any

from django.dispatch import receiver
from django.utils.translation import gettext_lazy

from channels_app.commands.registry import Declined, Invocation, command
from channels_app.models import Channel
from sessions_app.backends.base import ToolSpec
from sessions_app.conversations import takeover
from sessions_app.core.signals import person_wanted
from sessions_app.models import Session, Turn
from sessions_app.models.chat import Asker
from sessions_app.texts.speaking import say
from sessions_app.tools.registry import BuiltinTool, ToolError, register_tool
from sessions_app.turns.finish import tell

_SPEC = ToolSpec(
    "ask_for_person",
    "Hand this chat to a human colleague. Use it when the user wants a person, or needs something that only "
    "a person can do. After this answer you are paused in this chat.",
    {"type": "object", "properties": {}},
)
_ACCEPTED = (
    "When this answer ends, the user is told that a person has been asked for. "
    "Add at most one short sentence, and promise no time."
)


@command("human", gettext_lazy("Ask for a person"), hands_over=True)
def human(call: Invocation) -> str:
    state = call.state
    if state.chat.asked_by:
        return takeover.still_waiting_notice()
    _require_no_staff(call)
    call.require_control()
    return takeover.ask_for_person(state.chat, state.open_session, Asker.USER, state.now)


@command("bot", gettext_lazy("Stop waiting for a person"), hands_over=True)
def bot(call: Invocation) -> str:
    _require_no_staff(call)
    if not call.state.chat.asked_by:
        raise Declined(say("person_not_asked"))
    call.require_control()
    takeover.cancel_request(call.state)
    return say("person_cancelled")


def _require_no_staff(call: Invocation) -> None:
    if call.state.chat.paused_at and not call.state.chat.asked_by:
        raise Declined(say("person_present"))


def _may_ask(session: Session) -> bool:
    """It does not depend on the turn, so that every request of a session lists the same tools."""
    return session.chat_id is not None and session.tenant.ask_for_person


def _refusal(session: Session, turn: Turn) -> str:
    """The agent may do for a group's member only what they could do with /human."""
    assert session.chat
    channel = Channel.of(session.chat)
    senders = turn.inbound_messages.values_list("sender_external_id", flat=True)
    if any(channel.lets_control(session.chat, one) for one in ("", *senders)):
        return ""
    return say("person_admins_only")


def _run_tool(session: Session, turn: Turn, arguments: Mapping[str, Any]) -> str:
    if refusal := _refusal(session, turn):
        raise ToolError(refusal, tell_user=True)
    turn.update(asks_for_person=True)
    return _ACCEPTED


@receiver(person_wanted)
def _asked_in_reply(session: Session, turn: Turn, **signal: Any) -> None:
    if not _may_ask(session):
        return
    if refusal := _refusal(session, turn):
        tell(session, turn, turn.inbound_messages.order_by("pk").last(), refusal)
    else:
        turn.update(asks_for_person=True)


register_tool(BuiltinTool(_SPEC, _run_tool, _may_ask))
