import time
from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext_lazy

from channels_app.markup import Part
from channels_app.platforms import transport
from channels_app.platforms.base import (
    Account,
    Adapter,
    Attachment,
    Bot,
    Capabilities,
    Credential,
    Destination,
    Event,
    Link,
    Outcome,
    OutgoingFile,
    OutgoingMessage,
    Pace,
    PlatformError,
    SendResult,
    SendWindow,
)
from channels_app.platforms.listening.long_polls import keep_polling
from channels_app.platforms.media_uploads import result_for_file
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.weixin import formatting, media, messages, uploading
from channels_app.platforms.weixin.api import API_BASE, WeixinApi, ran_out_of_time
from sessions_app.outbound.failing_hosts import forget_failures

POLL_TIMEOUT_SECONDS = 40.0  # iLink holds a poll for about 35
SHORTEST_IDLE_POLL_SECONDS = 1.0
# A poll cannot ask for fewer messages, so a backlog that passed the limit could never be read.
MAX_BATCH_BYTES = 16 * 1024 * 1024

_FINISHED = 2  # a message's state
_TYPING_ON, _TYPING_OFF = 1, 2


def announce(account: Account) -> None:
    """Tell iLink that a client is running, which tries the token at once. Raises `CallFailed`."""
    WeixinApi(account, transport.CHECK_TIMEOUT_SECONDS).call("msg/notifystart", {})


def poll(account: Account, link: Link) -> None:
    """Asking with the next cursor is what acknowledges a batch."""
    try:
        announce(account)
    except CallFailed as failure:
        # Polling works without the announcement.
        if failure.result.outcome is Outcome.BAD_CREDENTIALS:
            raise
    else:
        link.connected()
    cursor = link.cursor

    def store(batch: dict[str, Any]) -> float:
        nonlocal cursor
        link.connected()
        messages = dig(batch, list, "msgs") or []
        previous, cursor = cursor, dig(batch, str, "get_updates_buf") or cursor
        if messages or cursor != previous:
            # One payload each, so that an unreadable message does not take the others with it.
            link.receive([{"msgs": [message]} for message in messages], cursor)
        return 0 if messages and cursor != previous else SHORTEST_IDLE_POLL_SECONDS

    keep_polling(lambda: _fetch(account, cursor), store, link.stopped)


def _fetch(account: Account, cursor: str) -> dict[str, Any]:
    deadline = time.monotonic() + POLL_TIMEOUT_SECONDS
    api = WeixinApi(account, POLL_TIMEOUT_SECONDS, cursor)
    try:
        return api.call("getupdates", {"get_updates_buf": cursor}, max_bytes=MAX_BATCH_BYTES)
    except CallFailed as failure:
        if ran_out_of_time(failure, deadline):
            forget_failures(account.api_base)
            return {}
        raise


class WeixinAdapter(Adapter):
    platform = "weixin"
    capabilities = Capabilities(
        "Weixin (personal WeChat)",
        modes=("connect",),
        markup="Markdown",
        part_limit="2,000 UTF-16 units",
        public=True,
        typing=True,
        images=True,
        voice_audio=True,
        files=True,
        voice_transcripts=True,
        quotes=True,
        largest_image=uploading.MAX_FILE_BYTES,
        largest_file=uploading.MAX_FILE_BYTES,
        send_window=SendWindow(hours=24, messages=10),
        # Tencent publishes no rate. A third send within a second was seen to silence the whole bot for an
        # hour (chenhg5/cc-connect#1640).
        dm_pace=Pace(1, 1),
        sends_per_second=1,
    )
    default_api_base = API_BASE
    polls = True
    preparation = gettext_lazy(
        "It needs no credentials from you. Once this channel is saved, log it in by scanning a "
        "QR code with WeChat."
    )
    bot_credentials = ("bot_token",)
    credentials = (
        Credential(
            "bot_token",
            gettext_lazy("Bot token"),
            gettext_lazy("Saved by the login by QR code."),
            required=False,
        ),
        Credential(
            "bot_id", gettext_lazy("Bot ID"), gettext_lazy("Saved by the login by QR code."), required=False
        ),
        Credential(
            "base_url",
            gettext_lazy("Base URL"),
            gettext_lazy("Saved by the login by QR code."),
            required=False,
            pattern=r"https?://[\x21-\x7e]+",
            looks_like=gettext_lazy("a URL"),
        ),
    )
    typing_refresh_seconds = 5.0

    def __init__(self, account: Account) -> None:
        super().__init__(account)
        self._typing_tickets: dict[str, str] = {}

    def listen(self, link: Link) -> None:
        poll(self.account, link)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return messages.read_batch(Fields(payload))

    def identify(self) -> Bot:
        """Only the login tells who the bot is, and it has no name."""
        return Bot(self.account.credentials.get("bot_id", ""), "")

    def check(self) -> str:
        # A poll would compete with the connector's.
        announce(self.account)
        return f"The bot {self.identify().id or 'of this token'} is logged in."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown)

    def send(self, message: OutgoingMessage) -> SendResult:
        text = message.text if message.formatted else formatting.escaped(message.text)
        secrets = _context(message.destination).values()
        try:
            api = WeixinApi(self.account, transport.SEND_TIMEOUT_SECONDS, *secrets)
            return _post(api, message, {"type": messages.TEXT, "text_item": {"text": text}})
        except CallFailed as failure:
            return failure.result_for(message)

    def send_file(self, file: OutgoingFile) -> SendResult:
        secrets = _context(file.destination).values()
        try:
            api = WeixinApi(self.account, transport.UPLOAD_TIMEOUT_SECONDS, *secrets)
            return _post(api, file, uploading.uploaded_item(api, self.account.api_base, file))
        except CallFailed as failure:
            return result_for_file(failure)

    def show_typing(self, destination: Destination) -> Callable[[], None]:
        user, context = {"ilink_user_id": destination.chat_id}, _context(destination)
        ticket = self._typing_tickets.pop(destination.chat_id, "")  # put back only if it still works
        api = WeixinApi(self.account, transport.TYPING_TIMEOUT_SECONDS, ticket, *context.values())
        ticket = ticket or dig(api.call("getconfig", user | context), str, "typing_ticket") or ""
        if not ticket:
            raise PlatformError("iLink gave no typing ticket.")
        api.conceal(ticket)
        sign = user | {"typing_ticket": ticket}
        api.notify("sendtyping", {**sign, "status": _TYPING_ON})
        self._typing_tickets[destination.chat_id] = ticket

        def take_down() -> None:
            later = WeixinApi(self.account, transport.TYPING_TIMEOUT_SECONDS, ticket)
            later.notify("sendtyping", {**sign, "status": _TYPING_OFF})

        return take_down

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return media.download(attachment, self.account.api_base, max_bytes)


def _post(api: WeixinApi, message: OutgoingMessage | OutgoingFile, item: dict[str, Any]) -> SendResult:
    outgoing = {
        "from_user_id": "",
        "to_user_id": message.destination.chat_id,
        "client_id": message.idempotency_key,
        "message_type": messages.FROM_BOT,
        "message_state": _FINISHED,
        **_context(message.destination),
        "item_list": [item],
    }
    sent = api.call("sendmessage", {"msg": outgoing})
    message_id = dig(sent, int, "message_id") or dig(sent, str, "message_id") or ""
    return SendResult(Outcome.SENT, message_id=str(message_id))


def _context(destination: Destination) -> dict[str, str]:
    token = destination.route.get("context_token")
    return {"context_token": token} if token else {}
