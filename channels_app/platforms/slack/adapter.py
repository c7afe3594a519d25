from collections.abc import Callable
from typing import Any

from channels_app.markup import Part
from channels_app.platforms import transport
from channels_app.platforms.base import (
    Adapter,
    Attachment,
    Bot,
    Capabilities,
    Credential,
    Event,
    Handshake,
    Link,
    Outcome,
    OutgoingMessage,
    Pace,
    SendResult,
    WebhookRequest,
)
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.slack import files, formatting, receiving, slash_commands
from channels_app.platforms.slack.api import NOT_A_MEMBER, SlackApi
from channels_app.platforms.slack.content import name_in
from channels_app.platforms.slack.events import read_event


class SlackAdapter(Adapter):
    platform = "slack"
    capabilities = Capabilities(
        "Slack",
        modes=("webhook", "connect"),
        markup="mrkdwn",
        part_limit="4,000 characters",
        groups=True,
        threads=True,
        images=True,
        files=True,
        voice_transcripts=True,
        quotes=True,
        # Slack allows one a second in a chat, with short bursts, and several hundred a minute in all.
        dm_pace=Pace(3, 1),
        group_pace=Pace(3, 1),
        sends_per_second=5,
    )
    default_api_base = "https://slack.com"
    credentials = (
        Credential("bot_token"),
        Credential("signing_secret", only_in="webhook"),
        Credential("app_token", only_in="connect"),
    )
    looks_up_names = True
    acknowledgement = Handshake(b"", "text/plain")  # a body would be shown as a slash command's reply
    command_prefix = "/throughline "

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return receiving.verify(request, self.account.credentials.get("signing_secret", ""))

    def listen(self, link: Link) -> None:
        receiving.listen(SlackApi(self.account, transport.CHECK_TIMEOUT_SECONDS).socket_url(), link)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        fields = Fields(payload)
        if "command" in fields:
            return [slash_commands.read_command(fields)]
        return read_event(fields, bot, self._is_person)

    def identify(self) -> Bot:
        return SlackApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS).bot()

    def check(self) -> str:
        api = SlackApi(self.account, transport.CHECK_TIMEOUT_SECONDS)
        bot = api.bot()
        found = f"The bot is {bot.name or bot.id}."
        if self.account.mode == "webhook" or not self.account.credentials.get("app_token"):
            return found
        api.socket_url()
        return f"{found} The app token can open Socket Mode."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown)

    def send(self, message: OutgoingMessage) -> SendResult:
        api, destination = SlackApi(self.account, transport.SEND_TIMEOUT_SECONDS), message.destination
        content = {
            "text": message.text,
            "mrkdwn": message.formatted,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        address = {"channel": destination.chat_id}
        if destination.thread_id:
            address["thread_ts"] = destination.thread_id
        try:
            sent = api.post("chat.postMessage", address | content)
        except CallFailed as failure:
            if failure.code in NOT_A_MEMBER and slash_commands.respond(api, destination, content):
                return SendResult(Outcome.SENT)
            return failure.result_for(message)
        return SendResult(Outcome.SENT, message_id=dig(sent, str, "ts") or "")

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        api = SlackApi(self.account, transport.DOWNLOAD_TIMEOUT_SECONDS)
        return files.download(api, attachment, max_bytes)

    def name_of(self, user_id: str, chat_id: str) -> str:
        user = SlackApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS).user(user_id)
        return name_in(user.get("profile")) or name_in(user)

    def _is_person(self, user_id: str) -> bool:
        """False if Slack will not say, since two bots could otherwise answer each other for ever."""
        try:
            user = SlackApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS).user(user_id)
        except CallFailed as failure:
            if failure.result.outcome in (Outcome.RETRY, Outcome.UNKNOWN):
                raise  # so that Slack sends the event again
            return False
        return dig(user, bool, "is_bot") is False
