"""Calling the open platform with a tenant access token."""

from typing import Any

from channels_app.platforms.base import Account, SendResult, TooLarge
from channels_app.platforms.feishu import errors
from channels_app.platforms.outcomes import CallFailed, wait_seconds
from channels_app.platforms.payload import dig
from channels_app.platforms.tokens import AccessTokens
from channels_app.platforms.transport import Reply, Transport

_ROOM_FOR_AN_ERROR_BYTES = 64 * 1024


class FeishuApi:
    def __init__(self, account: Account, seconds: float) -> None:
        self._credentials = account.credentials
        self._origin = account.api_base.removesuffix("/open-apis")
        self._base = f"{self._origin}/open-apis"
        self._transport = Transport(seconds, account.credentials.values())
        self._tokens = AccessTokens(account, self._transport, self._issue_token)

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return the response's body. Raises `CallFailed`."""

        def request(token: str) -> dict[str, Any]:
            headers = {"Authorization": f"Bearer {token}"}
            return self._accepted(self._transport.call(method, self._base + path, body, headers))

        return self._tokens.use(request, _is_stale)

    def download(self, path: str, max_bytes: int) -> bytes:
        """Raises `CallFailed` or `TooLarge`."""

        def request(token: str) -> bytes:
            headers = {"Authorization": f"Bearer {token}"}
            reply = self._transport.download(
                self._base + path, max(max_bytes, _ROOM_FOR_AN_ERROR_BYTES), headers
            )
            # Only the status tells an error from a JSON file that looks like one.
            if reply.status != 200 and dig(reply.body, int, "code") != errors.FILE_TOO_LARGE:
                raise self._failure(reply)
            if reply.status != 200 or len(reply.content) > max_bytes:
                raise TooLarge("The file is too large to download.")
            return reply.content

        return self._tokens.use(request, _is_stale)

    def socket_endpoint(self) -> dict[str, Any]:
        """The socket's `URL`, which holds a ticket, and its `ClientConfig`. Raises `CallFailed`."""
        login = {
            "AppID": self._credentials.get("app_id", ""),
            "AppSecret": self._credentials.get("app_secret", ""),
        }
        reply = self._transport.call("POST", f"{self._origin}/callback/ws/endpoint", login)
        return dig(self._accepted(reply), dict, "data") or {}

    def _issue_token(self) -> tuple[str, int]:
        url = f"{self._base}/auth/v3/tenant_access_token/internal"
        login = {name: self._credentials.get(name, "") for name in ("app_id", "app_secret")}
        issued = self._accepted(self._transport.call("POST", url, login))
        return dig(issued, str, "tenant_access_token") or "", dig(issued, int, "expire") or 0

    def _accepted(self, reply: Reply) -> dict[str, Any]:
        if dig(reply.body, int, "code") != 0:
            raise self._failure(reply)
        return reply.body

    def _failure(self, reply: Reply) -> CallFailed:
        code = dig(reply.body, int, "code")
        reason = dig(reply.body, str, "msg") or "the response is not from the open platform"
        if code in errors.ADVICE:
            reason = f"{reason.rstrip('.')}. {errors.ADVICE[code]}"
        result = SendResult(
            errors.outcome_of(code, reply.status),
            self._transport.safe(f"Feishu answered {code or reply.status}: {reason}"),
            retry_after=wait_seconds(
                reply.headers.get("x-ogw-ratelimit-reset"), reply.headers.get("Retry-After")
            ),
        )
        return CallFailed(result, code)


def _is_stale(failure: CallFailed) -> bool:
    return failure.code in errors.INVALID_TOKEN
