"""What WeCom's error codes mean."""

from channels_app.platforms.base import Outcome
from channels_app.platforms.tencent.api import ErrorTable

_STALE_TOKEN = frozenset({40014, 42001, 42007, 42009})

ERRORS = ErrorTable(
    "WeCom",
    _STALE_TOKEN,
    outcomes={
        **dict.fromkeys(_STALE_TOKEN, Outcome.BAD_CREDENTIALS),
        40001: Outcome.BAD_CREDENTIALS,  # wrong secret
        40013: Outcome.BAD_CREDENTIALS,  # no such company
        40056: Outcome.BAD_CREDENTIALS,  # no such app
        40091: Outcome.BAD_CREDENTIALS,  # the secret is no longer valid
        41002: Outcome.BAD_CREDENTIALS,  # no corp id
        41004: Outcome.BAD_CREDENTIALS,  # no secret
        48002: Outcome.BAD_CREDENTIALS,  # this secret may not call the API
        48004: Outcome.BAD_CREDENTIALS,  # the company withdrew its authorisation
        48005: Outcome.BAD_CREDENTIALS,  # the API is discontinued
        48006: Outcome.BAD_CREDENTIALS,  # the app lay unused for long, and an admin must enable it again
        50003: Outcome.BAD_CREDENTIALS,  # the app is off
        60020: Outcome.BAD_CREDENTIALS,  # our IP address is not trusted
        301002: Outcome.BAD_CREDENTIALS,  # the secret is another app's
        -1: Outcome.RETRY,  # busy
        45009: Outcome.RETRY,  # the API's rate limit
        45033: Outcome.RETRY,  # too many calls at once
        40003: Outcome.REFUSED,  # not a user id
        81013: Outcome.REFUSED,  # the member is unknown, or outside the app's audience
    },
    waits={45009: 60},
)

# Fields of a successful response that list who was left out.
LEFT_OUT = {
    "invaliduser": "the member is unknown, or outside the app's visible range",
    "unlicenseduser": "the member has no licence for the app",
}
