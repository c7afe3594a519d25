"""Checking an ID token (OpenID Connect Core 1.0, 3.1.3.7), with PyJWT.

allauth skips the signature. When told not to, it refuses a key without an id, and a client's secret as key.
"""

from collections.abc import Callable
from typing import Any

import jwt
from django.conf import settings

_CLOCKS_DIFFER_SECONDS = 120
_WITH_THE_SECRET = ("HS256", "HS384", "HS512")


def claims_of(token: str, issuer: str, fetch_keys: Callable[[], list[dict[str, Any]]]) -> dict[str, Any]:
    """Raises `jwt.PyJWTError`."""
    client_id = settings.THROUGHLINE_OIDC_CLIENT_ID
    header = jwt.get_unverified_header(token)
    claims: dict[str, Any] = jwt.decode(
        token,
        _key_for(header, fetch_keys),
        [header["alg"]],
        {"require": ["sub", "exp"]},
        issuer=issuer,
        audience=client_id,
        leeway=_CLOCKS_DIFFER_SECONDS,
    )
    if claims.get("azp", client_id) != client_id:
        raise jwt.InvalidAudienceError("It was issued to another client")
    if not claims["sub"]:
        raise jwt.InvalidTokenError("Its subject is empty")
    return claims


def _key_for(header: dict[str, Any], fetch_keys: Callable[[], list[dict[str, Any]]]) -> Any:
    """The token names its algorithm, so a published key must never serve as a shared secret."""
    algorithm, secret = header.get("alg"), settings.THROUGHLINE_OIDC_CLIENT_SECRET
    if algorithm in _WITH_THE_SECRET and secret:
        return secret
    if algorithm in (None, "none", *_WITH_THE_SECRET):
        raise jwt.InvalidAlgorithmError("It has no signature that can be checked")
    for key in fetch_keys():
        is_named = header.get("kid") in (None, key.get("kid"))
        if is_named and key.get("use", "sig") == "sig" and key.get("alg", algorithm) == algorithm:
            return jwt.PyJWK(key, algorithm).key
    raise jwt.InvalidKeyError("The provider does not publish the key that signed it")
