"""Proving that a request comes from Feishu, and decrypting it."""

import base64
import hashlib
import re
import time
from collections.abc import Mapping
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from channels_app.platforms.base import Malformed, Unverified, WebhookRequest
from channels_app.platforms.payload import Fields, dig, read_object
from channels_app.platforms.verification import as_bytes, require_match

# The last redelivery comes about seven hours after the event, perhaps with its first signature.
_FRESH_SECONDS = 8 * 3600
_BLOCK_BYTES = 16


def verified_payload(request: WebhookRequest, credentials: Mapping[str, str]) -> dict[str, Any]:
    key = credentials.get("encrypt_key", "")
    if key and "X-Lark-Signature" in request.headers:
        _check_signature(request, key)
        payload = _open(request.body, key)
    else:
        payload = _open_unsigned(request.body, key)
    token = dig(payload, str, "header", "token") or dig(payload, str, "token")
    require_match(token, credentials.get("verification_token", ""), "verification_token")
    if (dig(payload, dict, "header") or {}).get("app_id") not in (None, credentials.get("app_id")):
        raise Unverified("The event is for another app_id.")
    return payload


def is_handshake(payload: Mapping[str, Any]) -> bool:
    return payload.get("type") == "url_verification"


def decrypt(encrypted: str, key: str) -> bytes:
    try:
        raw = base64.b64decode(encrypted, validate=True)
        cipher = Cipher(algorithms.AES(hashlib.sha256(as_bytes(key)).digest()), modes.CBC(raw[:_BLOCK_BYTES]))
        decryptor, unpadder = cipher.decryptor(), PKCS7(_BLOCK_BYTES * 8).unpadder()
        padded = decryptor.update(raw[_BLOCK_BYTES:]) + decryptor.finalize()
        return unpadder.update(padded) + unpadder.finalize()
    except ValueError:
        raise Malformed("encrypt cannot be decrypted.") from None


def _check_signature(request: WebhookRequest, key: str) -> None:
    timestamp = request.headers.get("X-Lark-Request-Timestamp", "")
    nonce = request.headers.get("X-Lark-Request-Nonce", "")
    expected = hashlib.sha256(as_bytes(timestamp + nonce + key) + request.body).hexdigest()
    require_match(request.headers["X-Lark-Signature"], expected, "signature")
    if not re.fullmatch("[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > _FRESH_SECONDS:
        raise Unverified("The timestamp is not within 8 hours of now.")


def _open(body: bytes, key: str) -> dict[str, Any]:
    envelope = read_object(body, "The body")
    if not key:
        return envelope
    return read_object(decrypt(Fields(envelope).text("encrypt"), key), "The decrypted body")


def _open_unsigned(body: bytes, key: str) -> dict[str, Any]:
    try:
        payload = _open(body, key)
    except Malformed:
        # Telling a stranger how decryption failed would make a padding oracle.
        raise Unverified("The request is unsigned and cannot be read.") from None
    if key and not is_handshake(payload):
        raise Unverified("The request is unsigned and is not a handshake.")
    if not key and "encrypt" in payload:
        raise Unverified("The request is encrypted, but the channel has no encrypt_key.")
    return payload
