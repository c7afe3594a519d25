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
    Malformed,
    Outcome,
    OutgoingMessage,
    SendResult,
    SendWindow,
    WebhookRequest,
)
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields
from channels_app.platforms.tencent import formatting
from channels_app.platforms.tencent.callback import ECHO, Callback
from channels_app.platforms.tencent.cipher import ENCODING_AES_KEY
from channels_app.platforms.tencent.messages import read_callback
from channels_app.platforms.weixin_oa.api import OfficialAccountApi

MAX_BYTES = 2000  # the limit is unpublished, and reported to be about 2,048


class WeixinOaAdapter(Adapter):
    platform = "weixin_oa"
    capabilities = Capabilities(
        "Weixin Official Account",
        modes=("webhook",),
        markup="plain text",
        part_limit=f"{MAX_BYTES:,} UTF-8 bytes",
        public=True,
        typing=True,
        images=True,
        send_window=SendWindow(hours=48, messages=5),
    )
    default_api_base = "https://api.weixin.qq.com"
    credentials = (Credential("app_id"), Credential("app_secret"), Credential("token"), ENCODING_AES_KEY)
    typing_refresh_seconds = 15.0  # the sign lasts this long, and cannot be renewed sooner
    acknowledgement = Handshake(b"success", "text/plain")  # any other body is taken for a reply

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return _verified_payload(request, self.account.credentials)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return read_callback(Fields(payload))

    def identify(self) -> Bot:
        return Bot(self._accepted_app_id(transport.IDENTIFY_TIMEOUT_SECONDS), "")

    def check(self) -> str:
        return f"Weixin issued a token for {self._accepted_app_id(transport.CHECK_TIMEOUT_SECONDS)}."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown, max_bytes=MAX_BYTES)

    def send(self, message: OutgoingMessage) -> SendResult:
        api = OfficialAccountApi(self.account, transport.SEND_TIMEOUT_SECONDS)
        try:
            api.send_text(message.destination.chat_id, message.text)
        except CallFailed as failure:
            return failure.result_for(message)
        return SendResult(Outcome.SENT)

    def show_typing(self, destination: Destination) -> None:
        OfficialAccountApi(self.account, transport.TYPING_TIMEOUT_SECONDS).show_typing(destination.chat_id)

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        api = OfficialAccountApi(self.account, transport.DOWNLOAD_TIMEOUT_SECONDS)
        return api.media(attachment.ref, max_bytes)

    def _accepted_app_id(self, seconds: float) -> str:
        OfficialAccountApi(self.account, seconds).issue_token()
        return self.account.credentials.get("app_id", "")


def _verified_payload(request: WebhookRequest, credentials: Mapping[str, str]) -> dict[str, str]:
    callback = Callback(request, credentials, receiver="app_id")
    if request.method != "GET":
        return callback.message()
    # This signature covers no content, so it is good for the handshake and for nothing else.
    callback.require_signature("signature")
    if not request.query.get("echostr"):
        raise Malformed("echostr is missing.")
    return {ECHO: request.query["echostr"]}
