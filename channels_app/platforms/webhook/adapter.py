from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from channels_app.markup import Part
from channels_app.platforms import transport
from channels_app.platforms.base import (
    Adapter,
    Attachment,
    Bot,
    Capabilities,
    Credential,
    Event,
    Outcome,
    OutgoingMessage,
    PlatformError,
    SendResult,
    WebhookRequest,
)
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields
from channels_app.platforms.webhook.incoming import HTTP_URL, read_event
from channels_app.platforms.webhook.outgoing import delivery_event, post
from channels_app.platforms.webhook.signatures import SECRET_PATTERN, verified_payload
from sessions_app.core.text import storable


class WebhookAdapter(Adapter):
    """Any other system: signed JSON in and out, per Standard Webhooks."""

    platform = "webhook"
    capabilities = Capabilities(
        "Webhook",
        modes=("webhook",),
        markup="Markdown, as written",
        part_limit="not split",
        groups=True,
        threads=True,
        images=True,
        files=True,
        voice_transcripts=True,
        quotes=True,
    )
    default_api_base = ""
    credentials = (
        Credential(
            "signing_secret", pattern=SECRET_PATTERN, looks_like="whsec_ and then at least 24 bytes in base64"
        ),
        Credential("url", pattern=HTTP_URL, looks_like="an http or https URL"),
    )
    idempotency_seconds = 24 * 3600  # what docs/platforms/webhook.md asks of a receiver

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return verified_payload(request, self.account.credentials.get("signing_secret", ""))

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return read_event(Fields(payload))

    def identify(self) -> Bot:
        return Bot(self.platform, "")  # the sender judges mentions, so there is nothing to ask

    def check(self) -> str:
        try:
            post(self.account, f"ping_{uuid4().hex}", {"type": "ping"}, transport.CHECK_TIMEOUT_SECONDS)
        except CallFailed as failure:
            if failure.code == 403:  # a ping names no chat, so it is we who are forbidden
                raise CallFailed(replace(failure.result, outcome=Outcome.BAD_CREDENTIALS), 403) from None
            raise
        return "The receiver accepted a signed ping."

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        text = storable(text)
        return [Part(text if markdown else "", text)] if text.strip() else []

    def send(self, message: OutgoingMessage) -> SendResult:
        try:
            post(
                self.account, message.idempotency_key, delivery_event(message), transport.SEND_TIMEOUT_SECONDS
            )
        except CallFailed as failure:
            return failure.result
        return SendResult(Outcome.SENT)

    def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        url = attachment.locator.get("url", "")
        reply = transport.Transport(transport.DOWNLOAD_TIMEOUT_SECONDS, [url]).download(url, max_bytes)
        if reply.status != 200:
            raise PlatformError(f"The attachment's URL answered {reply.status}.")
        return reply.content
