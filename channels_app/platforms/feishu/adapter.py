from collections.abc import Callable
from typing import Any

from channels_app.markup import Part
from channels_app.platforms import transport
from channels_app.platforms.base import (
    Adapter,
    Bot,
    Credential,
    Destination,
    Event,
    Outcome,
    OutgoingMessage,
    PlatformError,
    SendResult,
    WebhookRequest,
)
from channels_app.platforms.feishu import errors, formatting
from channels_app.platforms.feishu.api import FeishuApi
from channels_app.platforms.feishu.events import read_event
from channels_app.platforms.feishu.webhook import verified_payload
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.transport import compact_json, path_segment


class FeishuAdapter(Adapter):
    platform = "feishu"
    threads_need_reply = True
    default_api_base = "https://open.feishu.cn"
    credentials = (
        Credential("app_id"),
        Credential("app_secret"),
        Credential("verification_token"),
        # People choose this one themselves, and the vendor's own example has a space in it.
        Credential(
            "encrypt_key",
            required=False,
            pattern=r"\S(?:.*\S)?",
            looks_like="one line with no space at either end",
        ),
    )
    idempotency_seconds = 3600

    def verify(self, request: WebhookRequest) -> dict[str, Any]:
        return verified_payload(request, self.account.credentials)

    def parse(self, payload: dict[str, Any], bot: Callable[[], Bot]) -> list[Event]:
        return read_event(Fields(payload), bot)

    def identify(self) -> Bot:
        info = FeishuApi(self.account, transport.IDENTIFY_TIMEOUT_SECONDS).call("GET", "/bot/v3/info")
        open_id = dig(info, str, "bot", "open_id")
        if not open_id:
            raise PlatformError("Feishu gave no open_id for the bot. Is the app's bot feature on?")
        return Bot(open_id, dig(info, str, "bot", "app_name") or "")

    def render(self, text: str, *, markdown: bool) -> list[Part]:
        return formatting.render(text, markdown=markdown)

    def send(self, message: OutgoingMessage) -> SendResult:
        try:
            sent = _post(FeishuApi(self.account, transport.SEND_TIMEOUT_SECONDS), message)
        except CallFailed as failure:
            return failure.result_for(message)
        return SendResult(Outcome.SENT, message_id=dig(sent, str, "data", "message_id") or "")

    def show_typing(self, destination: Destination) -> Callable[[], None] | None:
        """Feishu has no typing sign, so the message being answered gets a reaction."""
        if not destination.reply_to:
            return None
        reactions = f"/im/v1/messages/{path_segment(destination.reply_to)}/reactions"
        api = FeishuApi(self.account, transport.TYPING_TIMEOUT_SECONDS)
        added = api.call("POST", reactions, {"reaction_type": {"emoji_type": "Typing"}})
        reaction_id = dig(added, str, "data", "reaction_id")
        if not reaction_id:
            raise PlatformError("Feishu gave no id for the typing reaction.")

        def take_down() -> None:
            api = FeishuApi(self.account, transport.TYPING_TIMEOUT_SECONDS)
            api.call("DELETE", f"{reactions}/{path_segment(reaction_id)}")

        return take_down


def _post(api: FeishuApi, message: OutgoingMessage) -> dict[str, Any]:
    destination, body = message.destination, _body(message)
    # A reply is the only way into a topic, so there every part is one.
    in_topic = bool(destination.thread_id)
    if destination.reply_to and (in_topic or (destination.chat_type == "group" and message.first_part)):
        path = f"/im/v1/messages/{path_segment(destination.reply_to)}/reply"
        try:
            return api.call("POST", path, body | {"reply_in_thread": in_topic})
        except CallFailed as failure:
            if failure.code not in errors.CANNOT_REPLY:
                raise
    return api.call(
        "POST", "/im/v1/messages?receive_id_type=chat_id", body | {"receive_id": destination.chat_id}
    )


def _body(message: OutgoingMessage) -> dict[str, Any]:
    content: dict[str, Any]
    if message.formatted:
        kind, content = "post", {"zh_cn": {"content": [[{"tag": "md", "text": message.text}]]}}
    else:
        kind, content = "text", {"text": message.text}
    return {"msg_type": kind, "content": compact_json(content), "uuid": message.idempotency_key}
