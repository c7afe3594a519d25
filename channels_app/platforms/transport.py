"""JSON calls to a platform that end by a deadline and keep secrets out of their errors."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx2

from channels_app.platforms.base import Outcome, SendResult
from channels_app.platforms.outcomes import CallFailed
from sessions_app.jsonio import BadJson, load_object
from sessions_app.outbound.deadline import time_limit
from sessions_app.outbound.guard import PrivateAddress
from sessions_app.outbound.http import guarded_client
from sessions_app.text import safe_cause, storable

# Each covers all the calls of one operation, token requests included.
SEND_TIMEOUT_SECONDS = 30.0
IDENTIFY_TIMEOUT_SECONDS = 2.5  # inside a webhook, which Feishu gives 3 s
TYPING_TIMEOUT_SECONDS = 3.0

_TIMEOUTS = httpx2.Timeout(SEND_TIMEOUT_SECONDS, connect=5)  # each is cut to the time that is left
_MAX_RESPONSE_BYTES = 1024 * 1024
_UNSENDABLE = (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError, UnicodeError)
_NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: dict[str, Any]  # empty unless the response was a JSON object


class Transport:
    """Makes the calls of one operation, which share its time."""

    def __init__(self, seconds: float, secrets: Iterable[str]) -> None:
        self._deadline = time.monotonic() + seconds
        self._secrets: set[str] = set()
        self.conceal(*secrets)

    def conceal(self, *secrets: str) -> None:
        self._secrets.update(secrets, map(path_segment, secrets))

    def safe(self, detail: str) -> str:
        return safe_cause(detail, self._secrets)

    def call(
        self,
        method: str,
        url: str,
        body: dict[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Return the response, whatever its status. Raises `CallFailed` if there is none."""
        content = None if body is None else storable(compact_json(body)).encode()
        headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
        try:
            with (
                time_limit(self._deadline - time.monotonic()),
                guarded_client().stream(
                    method, url, content=content, headers=headers, timeout=_TIMEOUTS
                ) as response,
            ):
                return Reply(response.status_code, response.headers, _read_object(response))
        except PrivateAddress as error:
            outcome, detail = Outcome.REFUSED, str(error)
        except _UNSENDABLE:
            # Their messages quote the URL or a header, in forms that redaction could miss.
            outcome, detail = (
                Outcome.REFUSED,
                "The api_base, a credential or an id does not fit in a request.",
            )
        except (httpx2.HTTPError, OSError) as error:
            outcome = Outcome.RETRY if isinstance(error, _NEVER_CONNECTED) else Outcome.UNKNOWN
            detail = f"{type(error).__name__}: {error}"
        raise CallFailed(SendResult(outcome, self.safe(detail)))


def compact_json(value: Any) -> str:
    # Size limits count bytes, and \u escapes would double Chinese text.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def path_segment(value: str) -> str:
    return quote(value, safe="", errors="replace").replace(".", "%2E")


def _read_object(response: httpx2.Response) -> dict[str, Any]:
    received = bytearray()
    for chunk in response.iter_bytes():
        received += chunk
        if len(received) > _MAX_RESPONSE_BYTES:
            return {}
    try:
        return load_object(bytes(received))
    except BadJson:
        return {}
