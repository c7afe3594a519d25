from collections.abc import Callable, Mapping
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
    Handshake,
    IncomingMessage,
    Malformed,
    Outcome,
    OutgoingMessage,
    Pace,
    SendResult,
    Unverified,
    WebhookRequest,
)
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields
from channels_app.platforms.tencent import formatting
from channels_app.platforms.tencent.callback import ECHO, Callback
from channels_app.platforms.tencent.cipher import ENCODING_AES_KEY
from channels_app.platforms.tencent.messages import read_callback
from channels_app.platforms.verification import require_match
from channels_app.platforms.wecom.api import WeComApi, names_one_member

MAX_BYTES = 2048  # WeCom cuts off the rest and reports success


class WeComAdapter(Adapter):
    platform = "wecom"
    capabilities = Capabilities(
        "WeCom",
        modes=("webhook",),
        markup="plain text",
        part_limit=f"{MAX_BYTES:,} UTF-8 bytes",
        images=True,
        dm_pace=Pace(20, 6),  # a member gets 30 a minute and 1,000 an hour; the rest vanish
    )
    bans_wrong_secrets = True
    default_api_base = "https://qyapi.weixin.qq.com"
    credentials = (
        Credential("corp_id"),
        Credential("agent_id", pattern=r"[1-9][0-9]{0,9}", looks_like='a number in quotes, as in "1000002"'),
        Credential("corp_secret"),
        Credential("token"),
        ENCODING_AES_KEY,
    )
    acknowledgement = Handshake(b"", "text/plain")

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return _verified_payload(request, self.account.credentials)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        events = read_callback(Fields(payload))
        if any(isinstance(each, IncomingMessage) and not names_one_member(each.chat_id) for each in events):
            raise Malformed("FromUserName must name one member.")
        return events

    def identify(self) -> Bot:
        return self._app(transport.IDENTIFY_TIMEOUT_SECONDS)

    def check(self) -> str:
        app = self._app(transport.CHECK_TIMEOUT_SECONDS)
        return f"The app is {app.name or app.id}."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown, max_bytes=MAX_BYTES)

    def send(self, message: OutgoingMessage) -> SendResult:
        if not _is_one_member(message.destination):
            return SendResult(Outcome.REFUSED, "A WeCom address must be the user id of one member.")
        api = WeComApi(self.account, transport.SEND_TIMEOUT_SECONDS)
        try:
            return SendResult(
                Outcome.SENT, message_id=api.send_text(message.destination.chat_id, message.text)
            )
        except CallFailed as failure:
            return failure.result_for(message)

    def can_send_unprompted(self, destination: Destination) -> bool:
        return _is_one_member(destination)

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return WeComApi(self.account, transport.DOWNLOAD_TIMEOUT_SECONDS).media(attachment.ref, max_bytes)

    def _app(self, seconds: float) -> Bot:
        return Bot(self.account.credentials.get("agent_id", ""), WeComApi(self.account, seconds).app_name())


def _verified_payload(request: WebhookRequest, credentials: Mapping[str, str]) -> dict[str, str]:
    callback = Callback(request, credentials, receiver="corp_id")
    if request.method == "GET":
        echo = callback.opened(request.query.get("echostr", "")).decode(errors="replace")
        # Messages are signed the same way, so this would decrypt a captured one for whoever replays it.
        if "<" in echo:
            raise Unverified("The echostr holds a message, not a handshake.")
        return {ECHO: echo}
    fields = callback.message()
    is_company_wide = fields.get("MsgType") == "event" and fields.get("AgentID", "0") == "0"
    if not is_company_wide:
        require_match(fields.get("AgentID"), credentials.get("agent_id", ""), "agent_id")
    return fields


def _is_one_member(destination: Destination) -> bool:
    return destination.chat_type == "dm" and names_one_member(destination.chat_id)
