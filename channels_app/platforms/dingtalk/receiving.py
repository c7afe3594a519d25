"""The two ways that DingTalk's events arrive: a signed callback, or the Stream socket."""

import base64
import hmac
import json
import re
import time
from collections.abc import Mapping
from typing import Any

from channels_app.platforms.base import Link, Unverified, WebhookRequest
from channels_app.platforms.dingtalk.api import MESSAGE_TOPIC
from channels_app.platforms.payload import dig, object_or_empty, read_object
from channels_app.platforms.sockets import open_socket
from channels_app.platforms.verification import as_bytes, require_match

_TOLERANCE_SECONDS = 3600  # DingTalk's own rule

_NO_RESPONSE = '{"response":null}'


def verified_payload(request: WebhookRequest, credentials: Mapping[str, str]) -> dict[str, Any]:
    # DingTalk signs only the timestamp, so without a path secret two captured headers would authenticate any
    # body.
    require_match(request.path_secret, credentials.get("path_secret", ""), "path secret")
    secret, timestamp = credentials.get("app_secret"), request.headers.get("timestamp", "")
    if not secret:
        raise Unverified("The channel has no app secret.")
    if not re.fullmatch(r"[0-9]{1,16}", timestamp):
        raise Unverified("The timestamp is missing or not a number.")
    digest = hmac.digest(as_bytes(secret), as_bytes(f"{timestamp}\n{secret}"), "sha256")
    require_match(request.headers.get("sign"), base64.b64encode(digest).decode(), "sign")
    if abs(time.time() - int(timestamp) / 1000) > _TOLERANCE_SECONDS:
        raise Unverified("The timestamp is more than an hour off.")
    return read_object(request.body, "The body")


def listen(url: str, link: Link) -> None:
    with open_socket(url, link) as socket:
        for raw in socket.frames():
            frame = object_or_empty(raw)
            subject = dig(frame, str, "type"), dig(frame, str, "headers", "topic")
            data = dig(frame, str, "data")
            if subject == ("SYSTEM", "disconnect"):
                return
            if subject == ("CALLBACK", MESSAGE_TOPIC) and (payload := object_or_empty(data)):
                link.receive([payload])
            # What we cannot read is acknowledged too, since a repeat would be no better.
            if frame_id := dig(frame, str, "headers", "messageId"):
                socket.send(_acknowledgement(frame_id, data if subject == ("SYSTEM", "ping") else None))


def _acknowledgement(frame_id: str, echo: str | None) -> str:
    headers = {"contentType": "application/json", "messageId": frame_id}
    return json.dumps({"code": 200, "message": "OK", "headers": headers, "data": echo or _NO_RESPONSE})
