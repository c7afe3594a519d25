"""The chat commands, for the parser, /help and the platforms' menus alike.

A handler runs inside the admit transaction, so it is answered at once, even during a turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.utils.translation import gettext_lazy

from channels_app.models import Channel, ChannelUser
from sessions_app.conversations.lifecycle import ChatState
from sessions_app.conversations.model_choice import agent_in
from sessions_app.models import Chat, InboundMessage, Session
from sessions_app.models.erasure import is_hidden
from sessions_app.texts.catalogue import add_to_menu
from sessions_app.texts.speaking import say
from sessions_app.texts.text import LABEL, Text
from sessions_app.usage.budgets import budget_notice, exhaustion

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise


class Declined(Exception):
    """Raised by a handler to refuse the command. The exception's message is the reply."""


@dataclass(frozen=True)
class Invocation:
    state: ChatState
    channel: Channel
    sender: ChannelUser
    inbound: InboundMessage
    argument: str

    def require_control(self) -> None:
        """Call it before changing the session. Declines if the sender may not."""
        if not self.channel.lets_control(self.state.chat, self.sender.external_id):
            raise Declined(say("command_admins_only"))

    def require_budget(self) -> None:
        """Call it before anything that needs the model. Declines if the budget is used up."""
        if spent := exhaustion(self.state.chat.tenant, agent_in(self.state.chat)):
            raise Declined(budget_notice(spent, self.state.chat))

    def require_session(self) -> Session:
        if self.state.open_session is None:
            raise Declined(say("command_no_session"))
        return self.state.open_session


Handler = Callable[[Invocation], str]


@dataclass(frozen=True)
class Command:
    name: str
    handler: Handler
    goes_first: bool  # its reply passes the reminders and staff messages that wait
    hands_over: bool  # it moves the chat between the bot and staff, so it works while the chat is paused

    def exists_in(self, chat: Chat) -> bool:
        """Where it does not, it is ordinary text. Whoever waits for a person keeps the way back."""
        return not self.hands_over or chat.tenant.ask_for_person or bool(chat.asked_by)


_IN_MENU = gettext_lazy("Beside the command, in /help and in the platform's menu")

COMMANDS: dict[str, Command] = {}  # by name and by alias


def command(
    name: str,
    description: "_StrOrPromise",
    *,
    aliases: tuple[str, ...] = (),
    listed: bool = True,
    goes_first: bool = False,
    hands_over: bool = False,
) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        made = Command(name, handler, goes_first, hands_over)
        COMMANDS.update(dict.fromkeys((name, *aliases), made))
        if listed:  # in /help and the menus
            add_to_menu(Text(f"help_{name}", description, _IN_MENU, LABEL, is_about_people=hands_over))
        return handler

    return register


def run_command(name: str, call: Invocation) -> str:
    if name != "stop" and is_hidden(call.state.chat.pk):  # the reply could quote what is being erased
        return say("command_during_erasure")
    try:
        return COMMANDS[name].handler(call)
    except Declined as declined:
        return str(declined)
