"""Throughline's REST API, as far as the companion needs it."""

import json
import os
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from sessions_app.companion.errors import CompanionError, Refused, Unreachable

URL_VARIABLE = "THROUGHLINE_URL"
KEY_VARIABLE = "THROUGHLINE_API_KEY"
TIMEOUT_SECONDS = 10

Json = dict[str, Any]


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the API key to whichever host a redirect names."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Client:
    def __init__(self, url: str, key: str) -> None:
        self._url, self._key = url.rstrip("/"), key

    @classmethod
    def from_environment(cls) -> "Client":
        url, key = (os.environ.get(name, "").strip() for name in (URL_VARIABLE, KEY_VARIABLE))
        if not _is_web_address(url):
            raise CompanionError(f"Set {URL_VARIABLE} to the server's http:// or https:// address.")
        if not re.fullmatch(r"[!-~]+", key):
            raise CompanionError(f"Set {KEY_VARIABLE} to one of the tenant's API keys.")
        return cls(url, key)

    def get(self, path: str, **query: str) -> Json:
        return self._call(f"{path}?{urlencode(query)}" if query else path, None)

    def post(self, path: str, body: Json) -> Json:
        return self._call(path, json.dumps(body).encode())

    def _call(self, path: str, body: bytes | None) -> Json:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        request = Request(f"{self._url}/api/v1{path}", body, headers)
        try:
            with build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
                answer = json.load(response)
        except HTTPError as error:
            failure = Unreachable if error.code >= 500 or error.code in (408, 429) else Refused
            raise failure(f"{self._url} answered {error.code}: {_detail(error)}") from error
        except (OSError, HTTPException, ValueError) as error:
            raise Unreachable(f"Cannot reach {self._url}: {getattr(error, 'reason', error)}") from error
        if not isinstance(answer, dict):
            raise Unreachable(f"{self._url} did not answer with a JSON object.")
        return answer


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _detail(error: HTTPError) -> str:
    try:
        detail = str(json.load(error)["detail"])
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        detail = error.reason
    return "".join(character for character in detail if character.isprintable())
