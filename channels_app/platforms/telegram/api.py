"""Calling the Bot API, and what its errors mean."""

from typing import Any

from channels_app.platforms.base import Account, Outcome, SendResult
from channels_app.platforms.outcomes import CallFailed, outcome_of_status, wait_seconds
from channels_app.platforms.payload import dig
from channels_app.platforms.transport import Reply, Transport

# Nearly every refusal has the code 400, and only its description tells them apart.
_BY_DESCRIPTION = {
    "can't parse entities": Outcome.MARKUP_REFUSED,
    "message is too long": Outcome.MARKUP_REFUSED,
    "chat not found": Outcome.REFUSED,
    "thread not found": Outcome.REFUSED,
    "not enough rights": Outcome.REFUSED,
    "have no rights": Outcome.REFUSED,
    "chat_write_forbidden": Outcome.REFUSED,
    "peer_id_invalid": Outcome.REFUSED,
    "topic_closed": Outcome.REFUSED,
    "topic_deleted": Outcome.REFUSED,
}
_BY_CODE = {404: Outcome.BAD_CREDENTIALS}  # what a token of the wrong form gets


class TelegramApi:
    def __init__(self, account: Account, seconds: float) -> None:
        token = account.credentials.get("bot_token", "")
        self._base = f"{account.api_base}/bot{token}"
        self._transport = Transport(seconds, [*account.credentials.values(), token.partition(":")[2]])

    def call(self, method: str, arguments: dict[str, Any]) -> Any:
        """Return the method's result. Raises `CallFailed`."""
        reply = self._transport.call("POST", f"{self._base}/{method}", arguments)
        if dig(reply.body, bool, "ok"):
            return reply.body.get("result")
        raise CallFailed(self._failure(reply))

    def _failure(self, reply: Reply) -> SendResult:
        code = dig(reply.body, int, "error_code")
        description = dig(reply.body, str, "description") or "the response is not from the Bot API"
        detail = self._transport.safe(f"Telegram answered {code or reply.status}: {description}")
        if new_chat_id := dig(reply.body, int, "parameters", "migrate_to_chat_id"):
            return SendResult(Outcome.CHAT_MOVED, detail, new_chat_id=str(new_chat_id))
        outcome = (
            next(
                (outcome for phrase, outcome in _BY_DESCRIPTION.items() if phrase in description.lower()),
                None,
            )
            or _BY_CODE.get(code or 0)
            or outcome_of_status(code or reply.status, from_platform=code is not None)
        )
        wait = wait_seconds(
            dig(reply.body, int, "parameters", "retry_after"), reply.headers.get("Retry-After")
        )
        return SendResult(outcome, detail, retry_after=wait)
