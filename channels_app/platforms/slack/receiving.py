"""The two ways that Slack's events arrive: a signed webhook, or Socket Mode."""

import hmac
import json
import re
import time
from typing import Any
from urllib.parse import parse_qsl

from channels_app.platforms.base import Link, Malformed, PlatformError, Unverified, WebhookRequest
from channels_app.platforms.payload import dig, object_or_empty, read_object
from channels_app.platforms.sockets import open_socket
from channels_app.platforms.verification import as_bytes, require_match

_ENVELOPES_WE_READ = ("events_api", "slash_commands")
# Any other reason is the routine refresh, every few hours.
_FAULTS = {
    "link_disabled": "Socket Mode is switched off in the app's settings (link_disabled).",
    "too_many_websockets": "The app has too many sockets open (too_many_websockets).",
}

_TOLERANCE_SECONDS = 300
_MAX_FORM_FIELDS = 100
_TIMESTAMP = re.compile(r"[0-9]{1,12}")
# The signature does not cover Content-Type, so the body itself says which kind it is.
_FORM = re.compile(rb"\w+=")


def verify(request: WebhookRequest, signing_secret: str) -> dict[str, Any]:
    if not signing_secret:
        raise Unverified("The channel has no signing_secret.")
    timestamp = request.headers.get("X-Slack-Request-Timestamp", "")
    if not _TIMESTAMP.fullmatch(timestamp) or abs(int(time.time()) - int(timestamp)) > _TOLERANCE_SECONDS:
        raise Unverified("The timestamp is missing, or over five minutes from our clock.")
    digest = hmac.digest(as_bytes(signing_secret), f"v0:{timestamp}:".encode() + request.body, "sha256")
    require_match(request.headers.get("X-Slack-Signature"), f"v0={digest.hex()}", "signature")
    return _read_form(request.body) if _FORM.match(request.body) else read_object(request.body, "The body")


def _read_form(body: bytes) -> dict[str, Any]:
    try:
        return dict(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MAX_FORM_FIELDS))
    except ValueError:
        raise Malformed(f"A form must be UTF-8, with at most {_MAX_FORM_FIELDS} fields.") from None


def listen(url: str, link: Link) -> None:
    with open_socket(url, link) as socket:
        for frame in socket.frames():
            envelope = object_or_empty(frame)
            kind = dig(envelope, str, "type")
            if kind == "disconnect":
                if fault := _FAULTS.get(dig(envelope, str, "reason") or ""):
                    raise PlatformError(fault)
                return
            if kind in _ENVELOPES_WE_READ and (payload := dig(envelope, dict, "payload")):
                link.receive([payload])
            if envelope_id := dig(envelope, str, "envelope_id"):
                socket.send(json.dumps({"envelope_id": envelope_id}))
