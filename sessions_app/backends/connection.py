"""How an agent's settings become an SDK client's options and a request's headers."""

from typing import Any

import httpx2

from sessions_app.backends.base import BackendError, Failure, ModelSettings
from sessions_app.outbound.http import guarded_client

CONNECT_SECONDS = 10
# These decide where a request goes and where it ends.
_TRANSPORT_HEADERS = ("host", "content-length", "transfer-encoding")


def client_options(settings: ModelSettings) -> dict[str, Any]:
    return {
        # Given no key, an SDK would look in the environment. `request_headers` decides what is sent.
        "api_key": "unused",
        "http_client": guarded_client(),
        "max_retries": 0,
        "timeout": timeout_of(settings),
    }


def timeout_of(settings: ModelSettings) -> httpx2.Timeout:
    return httpx2.Timeout(settings.timeout_seconds, connect=CONNECT_SECONDS)


def request_headers(settings: ModelSettings, omit: Any) -> dict[str, Any]:
    """`omit` is the SDK's marker for a header that is left out on purpose."""
    key = settings.api_key.strip()
    extra = {name.strip().title(): value.strip() for name, value in settings.extra_headers.items()}
    allowed = {name: value for name, value in extra.items() if name.lower() not in _TRANSPORT_HEADERS}
    return {"Authorization": f"Bearer {key}" if key else omit, **allowed}


def check_credentials(settings: ModelSettings) -> None:
    if not _fits_a_header(settings.api_key):
        raise BackendError(Failure.BAD_KEY, "api_key holds a character that a header cannot carry.")
    if not all(map(_fits_a_header, (*settings.extra_headers, *settings.extra_headers.values()))):
        raise BackendError(Failure.BAD_REQUEST, "extra_headers holds a character that a header cannot carry.")


def secrets_of(settings: ModelSettings) -> list[str]:
    values = [value.strip() for value in (settings.api_key, *settings.extra_headers.values())]
    # A server may quote a token without the "Bearer" before it.
    return values + [value.rpartition(" ")[2] for value in values]


def _fits_a_header(text: str) -> bool:
    return text.strip().isascii() and text.strip().isprintable()
