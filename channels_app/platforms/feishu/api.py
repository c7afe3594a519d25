"""Calling the open platform with a tenant access token."""

from dataclasses import replace
from typing import Any

from channels_app.platforms.base import Account, Outcome, SendResult
from channels_app.platforms.feishu import errors
from channels_app.platforms.outcomes import CallFailed, outcome_of_status, wait_seconds
from channels_app.platforms.payload import dig
from channels_app.platforms.tokens import TokenCache
from channels_app.platforms.transport import Reply, Transport

_LONGEST_TOKEN_SECONDS = 7200


class FeishuApi:
    def __init__(self, account: Account, seconds: float) -> None:
        self._credentials = account.credentials
        self._base = account.api_base.removesuffix("/open-apis") + "/open-apis"
        self._tokens = TokenCache(account)
        self._token: str | None = None
        self._transport = Transport(seconds, account.credentials.values())

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return the response's body. Raises `CallFailed`."""
        token = self._token or self._tokens.get() or self._new_token()
        try:
            return self._call_with(token, method, path, body)
        except CallFailed as failure:
            if failure.code not in errors.INVALID_TOKEN:
                raise
        return self._call_with(self._new_token(), method, path, body)

    def _call_with(self, token: str, method: str, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        self._token = token
        self._transport.conceal(token)
        headers = {"Authorization": f"Bearer {token}"}
        return self._accepted(self._transport.call(method, self._base + path, body, headers))

    def _new_token(self) -> str:
        url = f"{self._base}/auth/v3/tenant_access_token/internal"
        login = {name: self._credentials.get(name, "") for name in ("app_id", "app_secret")}
        try:
            issued = self._accepted(self._transport.call("POST", url, login))
        except CallFailed as failure:
            if failure.result.outcome in (Outcome.UNKNOWN, Outcome.MARKUP_REFUSED):
                # Neither can be true of a message that has not left yet.
                raise CallFailed(replace(failure.result, outcome=Outcome.RETRY)) from None
            raise
        token = dig(issued, str, "tenant_access_token")
        if not token:
            raise CallFailed(SendResult(Outcome.RETRY, "Feishu issued no access token."))
        self._tokens.put(token, min(dig(issued, int, "expire") or 0, _LONGEST_TOKEN_SECONDS))
        return token

    def _accepted(self, reply: Reply) -> dict[str, Any]:
        code = dig(reply.body, int, "code")
        if code == 0:
            return reply.body
        reason = dig(reply.body, str, "msg") or "the response is not from the open platform"
        result = SendResult(
            errors.OUTCOMES.get(code or 0) or outcome_of_status(reply.status, from_platform=code is not None),
            self._transport.safe(f"Feishu answered {code or reply.status}: {reason}"),
            retry_after=wait_seconds(
                reply.headers.get("x-ogw-ratelimit-reset"), reply.headers.get("Retry-After")
            ),
        )
        raise CallFailed(result, code)
