"""Encryption of secrets at rest, with keys derived from SECRET_KEY."""

import base64
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.db.models import Q

# A secret's edition identifies its value across key rotations. A re-encrypted token ends in this mark and its
# original edition. Fernet's alphabet has no dot.
_EDITION_MARK = "."
# In place of a secret that stayed in another install. Were it empty, calls would be made without it.
LEFT_BEHIND = "left behind"


class UnreadableSecret(Exception):
    def __init__(self, cause: str = "") -> None:
        super().__init__(
            cause
            or "A stored secret was encrypted with another SECRET_KEY. "
            "Restore that key, or list it in SECRET_KEY_FALLBACKS."
        )


def encrypt(text: str, keys: Sequence[str] = ()) -> str:
    return _cipher(keys).encrypt(text.encode()).decode()


def decrypt(token: str, keys: Sequence[str] = ()) -> str:
    """With `keys` in place of the configured ones, if any are given."""
    if token == LEFT_BEHIND:
        raise UnreadableSecret("A secret stayed behind when the tenant was moved here. Give it again.")
    try:
        return _cipher(keys).decrypt(token.partition(_EDITION_MARK)[0].encode()).decode()
    except InvalidToken:
        raise UnreadableSecret from None


def under_current_key(token: str) -> str:
    """The token itself if it needs no fallback key. Otherwise a new one, of the same edition."""
    if token == LEFT_BEHIND:
        return token
    with suppress(UnreadableSecret):
        decrypt(token, [settings.SECRET_KEY])
        return token
    return encrypt_edition(decrypt(token), edition(token))


def encrypt_edition(text: str, of_edition: str) -> str:
    return f"{encrypt(text)}{_EDITION_MARK}{of_edition}"


def edition(token: str) -> str:
    """Changes when a secret is set, but not when the key is rotated. Unlike a hash of the plain text, it
    needs no key and lets nobody test a guess."""
    if not token:
        return ""
    return token.partition(_EDITION_MARK)[2] or hashlib.sha256(token.encode()).hexdigest()[:32]


def same_edition(column: str, token: str) -> Q:
    """The rows whose secret is still this one, even if the key has been rotated since it was read."""
    return Q(**{column: token}) | Q(**{f"{column}__endswith": f"{_EDITION_MARK}{edition(token)}"})


def configured_keys() -> list[str]:
    return [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]


def _cipher(keys: Sequence[str] = ()) -> MultiFernet:
    return MultiFernet([_fernet(key) for key in keys or configured_keys()])


@lru_cache(maxsize=32)
def _fernet(secret_key: str) -> Fernet:
    derived = HKDF(SHA256(), length=32, salt=None, info=b"throughline.secrets").derive(secret_key.encode())
    return Fernet(base64.urlsafe_b64encode(derived))
