"""Calling WeCom's API, and what its error codes mean."""

import unicodedata

from channels_app.platforms.base import Outcome, SendResult
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import dig
from channels_app.platforms.tencent.api import ErrorTable, TencentApi
from channels_app.platforms.transport import Reply

_STALE_TOKEN = frozenset({40014, 42001, 42007, 42009})

_ERRORS = ErrorTable(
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
_LEFT_OUT = {
    "invaliduser": "the member is unknown, or outside the app's visible range",
    "unlicenseduser": "the member has no licence for the app",
}


def names_one_member(user_id: str) -> bool:
    """WeCom reads `touser` as an expression: "@all" is the whole company, and "|" separates members."""
    # No real id has a space or an invisible character, or starts with "@", so a disguised "@all" is refused
    # too.
    folded = unicodedata.normalize("NFKC", user_id)
    return folded[:1] not in ("", "@") and folded.isprintable() and " " not in folded and "|" not in folded


class WeComApi(TencentApi):
    errors = _ERRORS

    def send_text(self, user_id: str, text: str) -> str:
        """Return the message's id.

        Markdown is not used: WeCom accepts it, and a member who reads in Weixin is never shown it.
        Nor is the duplicate check, which goes by content and would drop a second "Done."
        """
        body = {"touser": user_id, "agentid": self._agent_id(), "msgtype": "text", "text": {"content": text}}
        sent = self.call("POST", "/message/send", body)
        for field, reason in _LEFT_OUT.items():
            if sent.get(field):
                raise CallFailed(SendResult(Outcome.REFUSED, f"WeCom answered {field}: {reason}."))
        return dig(sent, str, "msgid") or ""

    def app_name(self) -> str:
        app = self.call("GET", "/agent/get", agentid=str(self._agent_id()))
        if app.get("close"):
            raise CallFailed(SendResult(Outcome.BAD_CREDENTIALS, "The app is turned off in WeCom's console."))
        return dig(app, str, "name") or ""

    def _agent_id(self) -> int:
        try:
            return int(self._credentials.get("agent_id", ""))
        except ValueError:
            raise CallFailed(SendResult(Outcome.BAD_CREDENTIALS, "The agent_id is not a number.")) from None

    def _request_token(self) -> Reply:
        corp_id, secret = (self._credentials.get(name, "") for name in ("corp_id", "corp_secret"))
        return self._transport.call("GET", self._url("/gettoken", corpid=corp_id, corpsecret=secret))
