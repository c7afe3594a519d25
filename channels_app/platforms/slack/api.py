"""Calling the Web API."""

from typing import Any
from urllib.parse import urlencode

from channels_app.platforms.base import Account, Bot, Outcome, PlatformError, SendResult
from channels_app.platforms.outcomes import CallFailed, outcome_of_status, wait_seconds
from channels_app.platforms.payload import dig
from channels_app.platforms.slack import errors
from channels_app.platforms.transport import Reply, Transport, is_platform_url


class SlackApi:
    """The calls of one operation. They raise `PlatformError`; `post` and `get` only `CallFailed`."""

    def __init__(self, account: Account, seconds: float) -> None:
        self.transport = Transport(seconds, account.credentials.values())
        self._account = account
        self._base = account.api_base.removesuffix("/api") + "/api"

    def post(self, method: str, arguments: dict[str, Any], token: str = "bot_token") -> dict[str, Any]:
        reply = self.transport.call("POST", f"{self._base}/{method}", arguments, self.authorization(token))
        return self._result(method, reply)

    def get(self, method: str, arguments: dict[str, str]) -> dict[str, Any]:
        """For the reading methods, which take no JSON."""
        url = f"{self._base}/{method}?{urlencode(arguments, errors='replace')}"
        return self._result(method, self.transport.call("GET", url, None, self.authorization()))

    def authorization(self, token: str = "bot_token") -> dict[str, str]:
        if not (value := self._account.credentials.get(token)):
            raise CallFailed(SendResult(Outcome.BAD_CREDENTIALS, f"The channel has no {token}."))
        return {"Authorization": f"Bearer {value}"}

    def is_own_url(self, url: str, hosts: list[str]) -> bool:
        return is_platform_url(url, hosts, self._account.api_base)

    def bot(self) -> Bot:
        me = self.post("auth.test", {})
        if not (user_id := dig(me, str, "user_id")):
            # As for an app-level token, which has no user.
            raise CallFailed(SendResult(Outcome.BAD_CREDENTIALS, "The bot_token belongs to no bot user."))
        return Bot(user_id, dig(me, str, "user") or "")

    def user(self, user_id: str) -> dict[str, Any]:
        """Empty if the app may not see this one."""
        try:
            return dig(self.get("users.info", {"user": user_id}), dict, "user") or {}
        except CallFailed as failure:
            if failure.code in errors.NO_SUCH_USER:
                return {}
            raise

    def socket_url(self) -> str:
        if not (url := dig(self.post("apps.connections.open", {}, "app_token"), str, "url")):
            raise PlatformError("Slack's apps.connections.open gave no address.")
        return url

    def _result(self, method: str, reply: Reply) -> dict[str, Any]:
        if dig(reply.body, bool, "ok"):
            return reply.body
        code = dig(reply.body, str, "error")
        cause = code or f"HTTP {reply.status}, not from the Web API"
        if needed := dig(reply.body, str, "needed"):
            cause += f" (needs {needed})"
        outcome = errors.outcome_of(method, code or "") or outcome_of_status(
            reply.status, from_platform=code is not None
        )
        detail = self.transport.safe(f"Slack answered {method} with {cause}")
        wait = wait_seconds(reply.headers.get("Retry-After"))
        raise CallFailed(SendResult(outcome, detail, retry_after=wait), code)
