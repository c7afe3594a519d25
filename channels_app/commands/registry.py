"""The chat commands. A handler runs inside the admit transaction and returns its reply."""

from collections.abc import Callable
from dataclasses import dataclass

from channels_app.models import Channel, ChannelUser
from sessions_app.lifecycle import ChatState


@dataclass(frozen=True)
class Invocation:
    state: ChatState
    channel: Channel
    sender: ChannelUser
    argument: str


Handler = Callable[[Invocation], str]

COMMANDS: dict[str, Handler] = {}


def command(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS.update(dict.fromkeys(names, handler))
        return handler

    return register
