"""The interface that every platform implements. Adapters verify, parse and send, and write no rows."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from django.utils.translation import gettext_lazy

from channels_app.markup import Part
from sessions_app.core.text import with_body

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise as StrOrPromise

AttachmentKind = Literal["image", "file", "voice", "video", "other"]


class Unverified(Exception):
    """The request did not prove that it comes from the platform. The message is for our log only."""


class Malformed(Exception):
    """A verified request that cannot be read. The message is returned in the response."""


class PlatformError(Exception):
    """A call to the platform failed. The message is in our own words, and holds no secret."""

    @property
    def in_full(self) -> str:
        """With what the platform said. Only for a call that carried nobody's words, such as a check."""
        return str(self)


class TooLarge(PlatformError):
    """A download exceeded its size limit."""


class SettingMissing(PlatformError):
    """The app cannot receive until staff change a setting on the platform, which the message names."""


class PreviewsRefused(PlatformError):
    """The app may show no previews in any chat. The message names the permission or quota that it lacks."""


class Displaced(PlatformError):
    def __init__(self) -> None:
        super().__init__("Another program has connected as this bot, which can have only one connection.")


class NamedBytes(bytes):
    """A download, where only its response tells the file's name."""

    name = ""

    @classmethod
    def of(cls, content: bytes, name: str) -> "NamedBytes":
        named = cls(content)
        named.name = name
        return named


Mode = Literal["webhook", "connect"]


_PRINTABLE = gettext_lazy("printable ASCII without spaces")


@dataclass(frozen=True)
class Credential:
    name: str
    label: "StrOrPromise"
    source: "StrOrPromise"  # where staff find it
    required: bool = True
    only_in: Mode | None = None  # it is required in this mode alone
    generated: bool = False  # we make one up if none is given
    pattern: str = r"[\x21-\x7e]+"
    looks_like: "StrOrPromise" = _PRINTABLE


@dataclass(frozen=True)
class Pace:
    """Up to `burst` sends at once, and then one every `seconds_each`."""

    burst: int
    seconds_each: float


@dataclass(frozen=True)
class SendWindow:
    """For how long after a user's message the platform accepts ours, and how many of them."""

    hours: int
    messages: int


@dataclass(frozen=True)
class Streaming:
    """How a growing answer may be shown in one chat."""

    seconds_each: float  # between two updates of one preview
    bot_pace: Pace | None = None  # of the calls for all the bot's previews together
    slows_by: float = 1  # each wait is this much longer than the last, where calls use up a monthly quota
    counts_as_send: bool = False  # each call also uses up the chat's pace
    # For a draft, which the platform never keeps. It is shown again in time, and never replaced or removed.
    fades_after_seconds: float | None = None


@dataclass(frozen=True)
class Capabilities:
    """The core acts on these, and docs/platforms/README.md is generated from them."""

    title: str
    modes: tuple[Mode, ...]  # the first is the default
    markup: str  # what answers are written in
    part_limit: str  # where they are split, in words
    public: bool = False  # anyone on the internet can find the bot, so pairing is the default
    hosted: bool = False  # we serve the chat's page, so there is no other server, and files come as uploads
    groups: bool = False
    threads: bool = False
    typing: bool = False
    images: bool = False
    files: bool = False
    voice_transcripts: bool = False
    voice_audio: bool = False  # `download` fetches a voice message, for a transcriber
    quotes: bool = False
    reactions: bool = False  # it reports thumbs on the bot's messages
    previews: str = ""  # how a growing answer is shown, in words; empty if it cannot be
    buttons: bool = False
    # The largest picture and the largest other file that it can be sent, in bytes; 0 if none.
    largest_image: int = 0
    largest_file: int = 0
    send_window: SendWindow | None = None
    dm_pace: Pace | None = None
    group_pace: Pace | None = None
    sends_per_second: int | None = None  # for the whole bot


@dataclass(frozen=True)
class Account:
    """One bot account."""

    id: str
    api_base: str  # with no closing slash
    credentials: Mapping[str, str] = field(repr=False)
    mode: str = ""


@dataclass(frozen=True)
class Bot:
    id: str
    name: str  # what people write after "@" to address it


@dataclass(frozen=True)
class WebhookStatus:
    """The bot's webhook as the platform sees it."""

    url: str = field(repr=False)  # it may be another program's, with a secret
    waiting: int
    error: str  # its last, however old
    error_at: float | None  # Unix time
    description: str  # all that in words, without secrets


@dataclass(frozen=True)
class WebhookRequest:
    method: str
    headers: Mapping[str, str]  # case-insensitive
    query: Mapping[str, str]
    body: bytes
    path_secret: str = field(default="", repr=False)  # what followed the channel's slug in the URL


@dataclass(frozen=True)
class Attachment:
    """A file. Kind `other` is content that we cannot read; its `name` describes it to the sender."""

    kind: AttachmentKind
    ref: str
    # As the platform reports them, unverified. Empty if it does not.
    name: str = field(default="", compare=False)
    media_type: str = field(default="", compare=False)
    size: int | None = field(default=None, compare=False)
    transcribed: bool = field(default=False, compare=False)  # the message's text is what was said
    # Whatever else `download` needs. It is stored encrypted.
    locator: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Quote:
    """Another message, which this one replies to or forwards.

    If it has an id and neither text nor attachments, the turn's worker asks `read_quoted` for them.
    """

    text: str = ""
    message_id: str = ""
    sender_name: str = ""
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class IncomingMessage:
    dedupe_key: str
    chat_type: Literal["dm", "group"]
    chat_id: str
    sender_id: str
    text: str  # the sender's own words, without this bot's mentions; other mentions read "@Name"
    message_id: str = ""  # what a reply refers to
    thread_id: str = ""
    root_id: str = field(default="", compare=False)  # the message that its thread hangs on, if any
    starts_thread: bool = field(default=False, compare=False)  # nobody has said anything in it before
    sender_name: str = ""
    chat_name: str = ""
    mentions_bot: bool = False
    bot_mention_at: int | None = None  # where in `text` the bot's first mention was
    replies_to_bot: bool = False
    other_mentions: tuple[str, ...] = ()  # their names, without "@"
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    forwards: tuple[Quote, ...] = ()  # other people's words, so not parsed for commands or mentions
    album_id: str = ""  # shared by messages that were sent as one, and are answered as one
    is_edit: bool = False  # it is the new content of `message_id`, with a `dedupe_key` of its own
    # Unix time, by the platform's clock. It tells a backlog from a flood.
    sent_at: float | None = field(default=None, compare=False)
    unnamed_ids: tuple[str, ...] = ()  # users shown as "@<id>" in the texts, for `name_of` to look up
    # It may have been typed in a direct chat with someone else, so we move it to the sender's chat with the
    # bot.
    typed_anywhere: bool = False
    is_anonymous: bool = False  # a visitor whom nobody has identified, and who cannot approve a tool call
    # Values needed to send to this chat. They are stored encrypted, and a newer value replaces an older.
    route: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The same, for replies to this message alone.
    reply_route: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class BotSpoke:
    """Another bot or an app wrote in a group's thread. It is never answered."""

    chat_id: str
    thread_id: str


@dataclass(frozen=True)
class Said:
    """A message that was read from a thread."""

    message_id: str
    text: str  # with its files as placeholders
    sender_id: str = ""  # empty unless a person wrote it
    sender_name: str = ""
    is_own: bool = False  # this bot wrote it
    sent_at: float | None = None  # Unix time
    unnamed_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Thread:
    messages: Sequence[Said]  # oldest first, with the one that it hangs on if that could be read
    is_whole: bool


@dataclass(frozen=True)
class Handshake:
    """A body that the platform expects in answer to its request."""

    body: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class ChatMoved:
    old_chat_id: str
    new_chat_id: str


@dataclass(frozen=True)
class Reaction:
    """A thumb on a message. Other reactions give no event."""

    message_id: str  # as `SendResult.message_id` gave it
    sender_id: str
    rating: Literal["up", "down"]
    is_removed: bool = False
    chat_id: str = ""  # needed where message ids are unique only within a chat


Event = IncomingMessage | Handshake | ChatMoved | Reaction | BotSpoke


@dataclass(frozen=True)
class Destination:
    chat_type: str
    chat_id: str
    thread_id: str = ""
    reply_to: str = ""  # the `message_id` being answered
    route: Mapping[str, str] = field(default_factory=dict, repr=False)  # empty if nobody has written yet


@dataclass(frozen=True)
class Button:
    """`parse` turns a press into an `IncomingMessage` that mentions the bot and has `command` as its text."""

    label: str
    command: str  # such as "/approve K7M2QX"; ASCII, and at most 64 characters


@dataclass(frozen=True)
class OutgoingMessage:
    destination: Destination
    text: str  # a part's `formatted` or `plain` text
    formatted: bool
    idempotency_key: str  # the same for every attempt with this text; at most 50 characters
    first_part: bool = True
    kind: str = "answer"  # as in `sessions_app.conversations.outbox.Kind`
    buttons: tuple[Button, ...] = ()  # if the platform refuses them, the text is sent again without


@dataclass(frozen=True)
class OutgoingFile:
    destination: Destination
    name: str  # one line, without a folder, and never empty
    media_type: str
    is_image: bool  # its bytes are those of a PNG, JPEG, GIF or WebP
    content: bytes = field(repr=False)  # never empty
    idempotency_key: str
    kind: str = "answer"


@dataclass(frozen=True)
class Frame:
    """What a preview is to show now. `text` usually extends that of the frame before, but need not."""

    text: str  # the Markdown so far, with no markup half open; mass pings are not disarmed in it
    status: str  # a literal line on what is going on; it or `text` may be empty
    part: Part  # both together, from `render_preview`


@dataclass(frozen=True)
class PreviewId:
    key: str  # ours, unique, and at most 50 characters
    handle: Mapping[str, str]  # the preview's; empty if the worker died before it could be stored


class Preview(ABC):
    """An open preview. Only the thread that opened it uses it."""

    handle: Mapping[str, str] = {}  # what another process needs to replace or remove it; no secret

    @abstractmethod
    def show(self, frame: Frame) -> None:
        """Make one attempt. Raises `PreviewsRefused` or `CallFailed`. After `RETRY` or `UNKNOWN` a later
        frame follows. Any other outcome means that this preview is over, and another is opened."""


class Outcome(StrEnum):
    SENT = "sent"
    RETRY = "retry"  # certainly not sent, and worth trying later
    UNKNOWN = "unknown"  # the request left, and no clear answer came back
    MARKUP_REFUSED = "markup_refused"  # the plain text may still pass
    CHAT_MOVED = "chat_moved"
    WINDOW_CLOSED = "window_closed"  # nothing can be sent to this chat until its user writes
    THROTTLED_OR_CLOSED = "throttled_or_closed"  # the platform does not tell those apart
    BAD_CREDENTIALS = "bad_credentials"
    REFUSED = "refused"  # for good


@dataclass(frozen=True)
class SendResult:
    outcome: Outcome
    detail: str = ""  # in our own words, so it may be logged; it holds no secret
    message_id: str = ""
    retry_after: float | None = None
    new_chat_id: str = ""
    body: str = ""  # what the platform said, without secrets; it may quote the message

    @property
    def in_full(self) -> str:
        return with_body(self.detail, self.body)


class Link(Protocol):
    """What `Adapter.listen` uses to hand payloads to the core, and to learn when to stop."""

    stopped: threading.Event
    cursor: str  # the last one committed for this bot, or ""

    def connected(self) -> None:
        """Report that the platform has accepted the connection. It may be called any number of times."""

    def receive(self, payloads: Sequence[dict[str, Any]], cursor: str | None = None) -> None:
        """Parse and store these, with the cursor. Acknowledge only afterwards; do not catch errors."""


class Adapter(ABC):
    platform: ClassVar[str]
    capabilities: ClassVar[Capabilities]
    default_api_base: ClassVar[str]
    credentials: ClassVar[tuple[Credential, ...]]
    preparation: ClassVar["StrOrPromise"]  # what staff do on the platform so that messages reach us
    repeats_unstored: ClassVar[bool] = True  # whether what a stopping connector leaves comes to the next
    polls: ClassVar[bool] = False  # the platform keeps messages until `listen` asks for them
    # For how long the platform ignores a repeated idempotency key; 0 if it has no such key.
    idempotency_seconds: ClassVar[int] = 0
    # How often the typing sign must be shown again; None if it stays until it is taken down.
    typing_refresh_seconds: ClassVar[float | None] = None
    # A thread can only be entered by replying to one of its messages.
    threads_need_reply: ClassVar[bool] = False
    # Whoever posts to us names its threads, which hang on no message, and says who is addressed.
    threads_are_only_ids: ClassVar[bool] = False
    reads_threads: ClassVar[bool] = False  # it has `read_thread`
    has_global_user_ids: ClassVar[bool] = False  # a person has the same id for every bot, everywhere
    has_command_menu: ClassVar[bool] = False
    bans_wrong_secrets: ClassVar[bool] = False  # it bans our IP address, which all tenants share
    sets_own_webhook: ClassVar[bool] = False
    # The credentials that are the same when two channels have the same bot. One of them is a secret, so that
    # nobody can pose as the holder of another's bot.
    bot_credentials: ClassVar[tuple[str, ...]] = ()
    connects_with_own_token: ClassVar[bool] = False  # so a connection says nothing of sending
    # Its sends leave on the one socket that `listen` holds, through `sockets.call_on_socket`.
    sends_on_socket: ClassVar[bool] = False
    webhook_events: ClassVar[tuple[str, ...]] = ()  # what `set_webhook` asks for; a change sets it again
    looks_up_names: ClassVar[bool] = False  # its events lack people's names, and `name_of` finds them
    # Its events do not say who wrote a quoted message, so the bot's own are found among the deliveries.
    quotes_lack_author: ClassVar[bool] = False
    acknowledgement: ClassVar[Handshake] = Handshake(b"{}")
    # What a command starts with outside threads, where the platform keeps "/" for itself.
    command_prefix: ClassVar[str] = "/"

    def __init__(self, account: Account) -> None:
        self.account = account

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        """Return the decrypted payload. Raises `Unverified`, or `Malformed` once the sender is proven."""
        raise Unverified("This platform has no webhook.")

    def listen(self, link: Link) -> None:
        """For mode `connect`: poll, or hold one socket. Return when `link.stopped` is set or the platform
        asks for a reconnect. Raises `PlatformError`; the caller waits and calls again."""
        raise NotImplementedError

    @abstractmethod
    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        """Return no events for what we do not handle. Raises `Malformed`.

        `bot()` may call the platform and raise `PlatformError`, so call it only to judge a mention.
        """

    @abstractmethod
    def identify(self) -> Bot:
        """Ask the platform who this bot is, quickly enough for a webhook. Raises `PlatformError`."""

    def check(self) -> str:
        """Try the credentials without messaging anyone, and say what was found. Raises `PlatformError`."""
        bot = self.identify()
        return f"The bot is {bot.name or bot.id}."

    def invite_url(self) -> str:
        """The platform's page on which staff add the bot to their groups, if it has one. It makes no call."""
        return ""

    @abstractmethod
    def render(self, text: str, *, markdown: bool) -> list[Part]:
        """Split text into parts that each fit one message, with mass pings disarmed."""

    @abstractmethod
    def send(self, message: OutgoingMessage) -> SendResult:
        """Make one attempt, refreshing an expired token once. Does not raise."""

    def send_file(self, file: OutgoingFile) -> SendResult:
        """As `send`, for a file within the platform's `largest_image` or `largest_file`. After a refusal
        the user gets a link instead."""
        raise NotImplementedError

    def streaming_to(self, destination: Destination) -> Streaming | None:
        """None if this chat can have no preview. It makes no call."""
        return None

    def render_preview(self, markdown: str) -> list[Part]:
        """A preview shows the first part, and stops growing once there is a second."""
        return self.render(markdown, markdown=True)

    def open_preview(self, destination: Destination, key: str) -> Preview:
        """Show at most "…", since a worker that dies now cannot take it back. Raises `PreviewsRefused` or
        `CallFailed`."""
        raise NotImplementedError

    def replace_preview(self, preview: PreviewId, message: OutgoingMessage) -> SendResult:
        """As `send`, but the preview becomes that message and stops streaming. It must be safe to repeat.
        After `REFUSED` the preview is removed, and the message is sent in the usual way."""
        raise NotImplementedError

    def remove_preview(self, destination: Destination, preview: PreviewId, mark: str) -> SendResult:
        """Delete it or, where that cannot be done, end it with only the literal `mark` left. It must be safe
        to repeat, and gives `SENT` if the preview is gone already. Does not raise."""
        raise NotImplementedError

    def can_send_unprompted(self, destination: Destination) -> bool:
        """Whether the chat can be reached long after its last message, apart from any send window."""
        return True

    @staticmethod
    def recipient_id(user_id: str, route: Mapping[str, str]) -> str:
        """What `send` takes in place of the id of this user's direct chat, which has that route. Empty if
        the platform has no such id."""
        return ""

    @staticmethod
    def first_route(chat_type: str, chat_id: str) -> Mapping[str, str]:
        """The route to a chat in which nobody has written, if its id is enough to make one."""
        return {}

    def show_typing(self, destination: Destination) -> Callable[[], None] | None:
        """Only for a platform with `typing`. Return a function that hides the sign, or None if it fades by
        itself. Both raise `PlatformError`."""
        raise NotImplementedError

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """An image's or a file's content. Raises `PlatformError`, which may be `TooLarge`."""
        raise PlatformError("This platform gives no files.")

    def read_quoted(self, message_id: str) -> Quote:
        """A message that was quoted or forwarded by its id alone. Raises `PlatformError`."""
        return Quote()

    def read_thread(self, chat_id: str, thread_id: str, root_id: str, bot: Callable[[], Bot]) -> Thread:
        """Only for a platform that `reads_threads`. It makes a bounded number of calls, within
        `CHECK_TIMEOUT_SECONDS` in all. Raises `PlatformError`."""
        raise NotImplementedError

    def name_of(self, user_id: str, chat_id: str) -> str:
        """Only for a platform that `looks_up_names`. Empty if this user's name is not available.

        Raises `PlatformError` if no name can be looked up, as when the app lacks the scope.
        """
        raise NotImplementedError

    def set_command_menu(self, descriptions: Mapping[str, str]) -> None:
        """Only for a platform that `has_command_menu`. Raises `PlatformError`."""
        raise NotImplementedError

    def set_webhook(self, url: str) -> None:
        """Only for a platform that `sets_own_webhook`. Raises `PlatformError`."""
        raise NotImplementedError

    def webhook_status(self) -> WebhookStatus:
        """Only for a platform that `sets_own_webhook`. Raises `PlatformError`."""
        raise NotImplementedError
