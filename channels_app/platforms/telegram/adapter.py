"""Telegram. In long polling, a poll's `offset` acknowledges every update with a lower id."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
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
    Preview,
    PreviewId,
    SendResult,
    Streaming,
    WebhookRequest,
    WebhookStatus,
)
from channels_app.platforms.listening.long_polls import keep_polling
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields, dig, read_object
from channels_app.platforms.telegram import formatting, previews, sending, webhook
from channels_app.platforms.telegram.api import TelegramApi
from channels_app.platforms.telegram.identity import Identity, get_me
from channels_app.platforms.telegram.taps import press_id
from channels_app.platforms.telegram.updates import WANTED_UPDATES, read_update
from channels_app.platforms.verification import require_match

HOLD_SECONDS = 25
SHORTEST_IDLE_ROUND_SECONDS = 1.0
MAX_BATCH_BYTES = 16 * 1024 * 1024
_BATCH_UPDATES = 100
_CONFLICT = (
    "Another program is taking this bot's updates, by polling or with a webhook. "
    "Stop it, or give this channel a bot of its own."
)

Update = dict[str, Any]


def poll(account: Account, link: Link) -> None:
    TelegramApi(account, transport.CHECK_TIMEOUT_SECONDS).call(
        "deleteWebhook", {"drop_pending_updates": False}
    )
    # After an idle week the ids restart at random, and an old offset would discard the new updates unseen.
    # So an offset is sent only once, straight after the batch that it acknowledges.
    offset: int | None = None
    is_first = True

    def store(updates: list[Update]) -> float:
        nonlocal offset, is_first
        link.connected()
        previous, offset = offset, max((update["update_id"] + 1 for update in updates), default=None)
        if unstored := _after_cursor(updates, link.cursor) if is_first else updates:
            link.receive(unstored, str(offset))
        _answer_presses(account, updates)
        is_idle, is_first = not is_first and offset in (None, previous), False
        return SHORTEST_IDLE_ROUND_SECONDS if is_idle else 0

    keep_polling(lambda: _fetch(account, offset, 0 if is_first else HOLD_SECONDS), store, link.stopped)


def _answer_presses(account: Account, updates: list[Update]) -> None:
    """It only stops the buttons spinning, so a failure is let go, and all share one short deadline."""
    api = TelegramApi(account, transport.TYPING_TIMEOUT_SECONDS)
    for query_id in filter(None, map(press_id, updates)):
        with suppress(CallFailed):
            api.call("answerCallbackQuery", {"callback_query_id": query_id})


def _after_cursor(updates: list[Update], cursor: str) -> list[Update]:
    """Leave out the updates that an earlier run stored, but stopped before acknowledging."""
    for index, update in enumerate(updates):
        if str(update["update_id"] + 1) == cursor:
            return updates[index + 1 :]
    return updates


def _fetch(account: Account, offset: int | None, hold_seconds: int) -> list[Update]:
    arguments: dict[str, Any] = {"timeout": hold_seconds, "allowed_updates": WANTED_UPDATES}
    if offset is not None:
        arguments["offset"] = offset
    try:
        updates = _get_updates(account, arguments | {"limit": _BATCH_UPDATES})
    except CallFailed as failure:
        if failure.code != 200:
            raise
        # A batch too large to read would come back for ever.
        updates = _get_updates(account, arguments | {"limit": 1})
    if not isinstance(updates, list):
        raise PlatformError("Telegram's getUpdates gave no list of updates.")
    return [update for update in updates if dig(update, int, "update_id") is not None]


def _get_updates(account: Account, arguments: dict[str, Any]) -> Any:
    api = TelegramApi(account, arguments["timeout"] + transport.SEND_TIMEOUT_SECONDS)
    try:
        return api.call("getUpdates", arguments, max_bytes=MAX_BATCH_BYTES)
    except CallFailed as failure:
        if failure.code != 409:
            raise
        result = replace(failure.result, outcome=Outcome.RETRY, detail=f"{_CONFLICT} {failure}")
        raise CallFailed(result, failure.code) from None


class TelegramAdapter(Adapter):
    platform = "telegram"
    capabilities = Capabilities(
        "Telegram",
        modes=("webhook", "connect"),
        markup="HTML",
        part_limit="4,096 UTF-16 units",
        public=True,
        groups=True,
        threads=True,
        typing=True,
        images=True,
        voice_audio=True,
        files=True,
        quotes=True,
        reactions=True,
        previews="a draft in direct chats, edits in groups",
        buttons=True,
        largest_image=sending.MAX_DOCUMENT_BYTES,  # one too large for a photo goes as a document
        largest_file=sending.MAX_DOCUMENT_BYTES,
        dm_pace=Pace(20, 1),
        group_pace=Pace(10, 3),
        sends_per_second=30,
    )
    default_api_base = "https://api.telegram.org"
    polls = True
    preparation = gettext_lazy(
        "In Telegram, send /newbot to @BotFather and answer its two questions. Telegram gives a "
        "bot's messages to one program only, so use a bot that nothing else uses."
    )
    bot_credentials = ("bot_token",)
    credentials = (
        Credential(
            "bot_token",
            gettext_lazy("Bot token"),
            gettext_lazy("From @BotFather. It looks like 123456789:AbC-d_e."),
            pattern=r"[A-Za-z0-9:_.~-]+",
            looks_like=gettext_lazy("a token from BotFather, as in 123:AbC-d_e"),
        ),
        Credential(
            "secret_token",
            gettext_lazy("Secret token"),
            gettext_lazy("It proves that a webhook request comes from Telegram, and we tell Telegram of it."),
            only_in="webhook",
            generated=True,
            pattern=r"[A-Za-z0-9_-]{1,256}",
            looks_like=gettext_lazy("1 to 256 of A-Z, a-z, 0-9, _ and -"),
        ),
    )
    typing_refresh_seconds = 4.0  # the sign fades after 5
    has_command_menu = True
    has_global_user_ids = True
    sets_own_webhook = True
    webhook_events = WANTED_UPDATES

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        presented = request.headers.get("X-Telegram-Bot-Api-Secret-Token")
        require_match(presented, self.account.credentials.get("secret_token", ""), "secret_token")
        return read_object(request.body, "The body")

    def listen(self, link: Link) -> None:
        poll(self.account, link)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return read_update(Fields(payload), Identity(self.account.credentials.get("bot_token", ""), bot))

    def identify(self) -> Bot:
        return get_me(TelegramApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS))

    def check(self) -> str:
        api = TelegramApi(self.account, transport.CHECK_TIMEOUT_SECONDS)
        return f"The bot is {get_me(api).name}. {webhook.status(api).description}"

    def webhook_status(self) -> WebhookStatus:
        return webhook.status(TelegramApi(self.account, transport.CHECK_TIMEOUT_SECONDS))

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown)

    def send(self, message: OutgoingMessage) -> SendResult:
        return sending.send_message(self.account, message)

    def send_file(self, file: OutgoingFile) -> SendResult:
        return sending.send_file(self.account, file)

    def streaming_to(self, destination: Destination) -> Streaming:
        return previews.EDITS if destination.chat_type == "group" else previews.DRAFTS

    def render_preview(self, markdown: str) -> list[Part]:
        return formatting.render(markdown, markdown=True, max_mentions=0)  # half a name is someone else's

    def open_preview(self, destination: Destination, key: str) -> Preview:
        if destination.chat_type == "group":
            return previews.EditedMessage(self.account, destination)
        return previews.Draft(self.account, destination, key)

    def replace_preview(self, preview: PreviewId, message: OutgoingMessage) -> SendResult:
        return previews.replace_preview(self.account, preview, message)

    def remove_preview(self, destination: Destination, preview: PreviewId, mark: str) -> SendResult:
        return previews.remove_preview(self.account, preview, mark)

    def show_typing(self, destination: Destination) -> None:
        api = TelegramApi(self.account, transport.TYPING_TIMEOUT_SECONDS)
        api.call("sendChatAction", sending.address(destination) | {"action": "typing"})

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        api = TelegramApi(self.account, transport.DOWNLOAD_TIMEOUT_SECONDS)
        return api.download(attachment.ref, max_bytes)

    def set_webhook(self, url: str) -> None:
        api = TelegramApi(self.account, transport.SEND_TIMEOUT_SECONDS)
        webhook.register(api, url, self.account.credentials.get("secret_token", ""))

    def set_command_menu(self, descriptions: Mapping[str, str]) -> None:
        commands = [{"command": name, "description": text} for name, text in descriptions.items()]
        TelegramApi(self.account, transport.SEND_TIMEOUT_SECONDS).call(
            "setMyCommands", {"commands": commands}
        )
