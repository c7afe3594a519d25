"""The interface that every platform implements. Adapters verify, parse and send, and write no rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Literal

from channels_app.markup import Part


class Unverified(Exception):
    """The request did not prove that it comes from the platform. The message is for our log only."""


class Malformed(Exception):
    """A verified request that cannot be read. The message is sent back."""


class PlatformError(Exception):
    """A call to the platform failed. The message holds no secret."""


@dataclass(frozen=True)
class Credential:
    name: str
    required: bool = True
    pattern: str = r"[\x21-\x7e]+"
    looks_like: str = "printable ASCII without spaces"


@dataclass(frozen=True)
class Account:
    """One bot account."""

    id: str
    api_base: str  # with no closing slash
    credentials: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Bot:
    id: str
    name: str  # what people write after "@" to address it


@dataclass(frozen=True)
class WebhookRequest:
    method: str
    headers: Mapping[str, str]  # case-insensitive
    query: Mapping[str, str]
    body: bytes


@dataclass(frozen=True)
class Attachment:
    kind: Literal["image", "file", "voice", "video", "other"]
    ref: str


@dataclass(frozen=True)
class IncomingMessage:
    dedupe_key: str
    chat_type: Literal["dm", "group"]
    chat_id: str
    sender_id: str
    text: str  # without this bot's mentions; other mentions read "@Name"
    message_id: str = ""  # what a reply refers to
    thread_id: str = ""
    sender_name: str = ""
    chat_name: str = ""
    mentions_bot: bool = False
    bot_mention_at: int | None = None  # where in `text` the first of them stood
    replies_to_bot: bool = False
    other_mentions: tuple[str, ...] = ()  # their names, without "@"
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Handshake:
    """The platform checks the URL and expects this answer."""

    body: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class ChatMoved:
    old_chat_id: str
    new_chat_id: str


Event = IncomingMessage | Handshake | ChatMoved


@dataclass(frozen=True)
class Destination:
    chat_type: str
    chat_id: str
    thread_id: str = ""
    reply_to: str = ""  # the `message_id` being answered


@dataclass(frozen=True)
class OutgoingMessage:
    destination: Destination
    text: str  # a part's `formatted` or `plain` text
    formatted: bool
    idempotency_key: str  # the same for every attempt with this text; at most 50 characters
    first_part: bool = True


class Outcome(StrEnum):
    SENT = "sent"
    RETRY = "retry"  # certainly not sent, and worth trying later
    UNKNOWN = "unknown"  # the request left, and no clear answer came back
    MARKUP_REFUSED = "markup_refused"  # the plain text may still pass
    CHAT_MOVED = "chat_moved"
    BAD_CREDENTIALS = "bad_credentials"
    REFUSED = "refused"  # for good


@dataclass(frozen=True)
class SendResult:
    outcome: Outcome
    detail: str = ""  # holds no secret
    message_id: str = ""
    retry_after: float | None = None
    new_chat_id: str = ""


class Adapter(ABC):
    platform: ClassVar[str]
    default_api_base: ClassVar[str]
    credentials: ClassVar[tuple[Credential, ...]]
    # How long the platform drops a repeat of an idempotency key; 0 if it has no such key.
    idempotency_seconds: ClassVar[int] = 0
    # How often the typing sign must be shown again; None if it stays until it is taken down.
    typing_refresh_seconds: ClassVar[float | None] = None
    # A thread can only be entered by replying to one of its messages.
    threads_need_reply: ClassVar[bool] = False
    has_command_menu: ClassVar[bool] = False

    def __init__(self, account: Account) -> None:
        self.account = account

    @abstractmethod
    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        """Return the decrypted payload. Raises `Unverified`, or `Malformed` once the sender is proven."""

    @abstractmethod
    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        """Return no events for what we do not handle. Raises `Malformed`.

        `bot()` may call the platform and raise `PlatformError`, so call it only to judge a mention.
        """

    @abstractmethod
    def identify(self) -> Bot:
        """Ask the platform who this bot is, quickly enough for a webhook. Raises `PlatformError`."""

    @abstractmethod
    def render(self, text: str, *, markdown: bool) -> list[Part]:
        """Split text into parts that each fit one message, with mass pings disarmed."""

    @abstractmethod
    def send(self, message: OutgoingMessage) -> SendResult:
        """Make one attempt, refreshing an expired token once. Does not raise."""

    @abstractmethod
    def show_typing(self, destination: Destination) -> Callable[[], None] | None:
        """Return what takes the sign down, if it does not fade. Both raise `PlatformError`."""

    def set_command_menu(self, descriptions: Mapping[str, str]) -> None:
        """Only for a platform that `has_command_menu`. Raises `PlatformError`."""
        raise NotImplementedError
