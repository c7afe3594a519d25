"""Reading the token with which a tenant's site vouches for its user."""

import time

import jwt

from channels_app.accounts.allowance import ANONYMOUS
from channels_app.models import Channel
from sessions_app.core.validation import external_id_problem
from sessions_app.models.changes import readable_secret

_LONGEST_SIGN_IN_SECONDS = 24 * 3600
_CLOCK_SLACK_SECONDS = 60
_LONGEST_TOKEN = 4096
_MALFORMED = "A user's token is not a JWT in HS256 with exp, and with an id as the string sub."


class Refused(Exception):
    """Its message is for the channel's log."""


def signed_user(channel: Channel, token: str) -> tuple[str, str]:
    """Their id and name."""
    if not (secret := (readable_secret(channel, "credentials") or {}).get("identity_secret")):
        raise Refused("A user's token came, and the channel has no identity_secret.")
    if len(token) > _LONGEST_TOKEN or not token.isascii():
        raise Refused(_MALFORMED)
    try:
        claims = jwt.decode(
            token, secret, ["HS256"], options={"require": ["sub", "exp"], "verify_iat": False}
        )
    except jwt.ExpiredSignatureError:
        raise Refused("A user's token has expired.") from None
    except jwt.InvalidSignatureError:
        raise Refused("A user's token was not signed with the channel's identity_secret.") from None
    except jwt.InvalidTokenError:
        raise Refused(_MALFORMED) from None
    user_id, name = claims["sub"], claims.get("name")
    if int(claims["exp"]) > time.time() + _LONGEST_SIGN_IN_SECONDS + _CLOCK_SLACK_SECONDS:
        raise Refused("A user's token lasts for more than 24 hours.")
    if not user_id.strip() or external_id_problem(user_id) or user_id.startswith(ANONYMOUS):
        raise Refused(_MALFORMED)
    return user_id, name if isinstance(name, str) else ""
