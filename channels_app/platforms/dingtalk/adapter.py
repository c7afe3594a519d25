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
    Destination,
    Event,
    Link,
    OutgoingMessage,
    Pace,
    PlatformError,
    SendResult,
    WebhookRequest,
)
from channels_app.platforms.dingtalk import formatting, receiving, routes, sending
from channels_app.platforms.dingtalk.api import DEFAULT_API_BASE, DingTalkApi
from channels_app.platforms.dingtalk.events import read_event
from channels_app.platforms.dingtalk.receiving import verified_payload
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields, dig


class DingTalkAdapter(Adapter):
    platform = "dingtalk"
    capabilities = Capabilities(
        "DingTalk",
        modes=("webhook", "connect"),
        markup="Markdown",
        part_limit="12,000 bytes of JSON",
        groups=True,
        images=True,
        files=True,
        voice_transcripts=True,
        quotes=True,
        dm_pace=Pace(5, 1.0),
        group_pace=Pace(5, 4.0),  # a group's custom robot is banned for ten minutes above 20 a minute
        sends_per_second=15,
    )
    default_api_base = DEFAULT_API_BASE
    credentials = (
        Credential("app_key"),
        Credential("app_secret"),
        Credential("robot_code", required=False),
        Credential(
            "path_secret",
            only_in="webhook",
            generated=True,
            pattern=r"[A-Za-z0-9_-]{16,128}",
            looks_like="16 to 128 of A-Z a-z 0-9 _ -",
        ),
        # Configured, since no event contains the bot's name.
        Credential(
            "bot_name",
            required=False,
            pattern=r"[^\s@](?:.*\S)?",
            looks_like="one line, without the @ or a space at either end",
        ),
    )

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return verified_payload(request, self.account.credentials)

    def listen(self, link: Link) -> None:
        receiving.listen(DingTalkApi(self.account, transport.CHECK_TIMEOUT_SECONDS).stream_url(), link)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return read_event(Fields(payload), self.account)

    def identify(self) -> Bot:
        DingTalkApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS).log_in()
        return Bot(routes.robot_code(self.account, {}), self.account.credentials.get("bot_name", ""))

    def check(self) -> str:
        DingTalkApi(self.account, transport.CHECK_TIMEOUT_SECONDS).log_in()
        return "DingTalk accepts the app's key and secret."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown)

    def send(self, message: OutgoingMessage) -> SendResult:
        try:
            return sending.send(self.account, message)
        except CallFailed as failure:
            return failure.result_for(message)

    def can_send_unprompted(self, destination: Destination) -> bool:
        return routes.has_lasting_address(destination)

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        api = DingTalkApi(self.account, transport.DOWNLOAD_TIMEOUT_SECONDS)
        robot_code = routes.robot_code(self.account, attachment.locator)
        found = api.call(
            "/robot/messageFiles/download", {"robotCode": robot_code, "downloadCode": attachment.ref}
        )
        url = dig(found, str, "downloadUrl")
        if not url:
            raise PlatformError("DingTalk gave no address for the file.")
        return api.fetch(url, max_bytes)
