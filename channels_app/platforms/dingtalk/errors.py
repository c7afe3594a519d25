"""What DingTalk's error codes mean. Session webhooks number theirs, and the open platform names them.

An HTTP status stands in for a missing code.
"""

from channels_app.platforms.base import Outcome

INVALID_TOKEN: frozenset[int | str] = frozenset(
    {401, "InvalidAuthentication", "invalidParameter.token.invalid", "token.notExisted"}
)

# The session webhook is dead, but the chat may still be reached by its lasting ids.
SESSION_GONE = frozenset({401, 404, 410, 300001, 300005, 400101, "session.expired", "session.notExisted"})

_OUTCOMES: dict[int | str, Outcome] = {
    **dict.fromkeys(INVALID_TOKEN, Outcome.BAD_CREDENTIALS),
    "invalidClientIdOrSecret": Outcome.BAD_CREDENTIALS,
    "template.stopped": Outcome.BAD_CREDENTIALS,  # the robot is switched off
    -1: Outcome.RETRY,  # busy
    90018: Outcome.RETRY,  # too fast
    130101: Outcome.RETRY,  # too fast
    410100: Outcome.RETRY,  # too fast
    "send.too.fast": Outcome.RETRY,
    "send.byToken.tooFast": Outcome.RETRY,
    "too.many.group": Outcome.RETRY,
    "too.many.people": Outcome.RETRY,
    "system.error": Outcome.RETRY,
    "unknown.send.result": Outcome.UNKNOWN,
    460101: Outcome.MARKUP_REFUSED,  # too long, and the plain form is shorter
    400105: Outcome.MARKUP_REFUSED,  # this type of message is not supported
    "sendMessage.model.notMatch": Outcome.MARKUP_REFUSED,
    90020: Outcome.REFUSED,  # the month's quota is spent
    310000: Outcome.REFUSED,  # the robot's security settings
    400013: Outcome.REFUSED,  # the group was dissolved
    400102: Outcome.REFUSED,  # the robot is switched off
    400106: Outcome.REFUSED,  # the robot is not in the group
    **dict.fromkeys(range(430101, 430105), Outcome.REFUSED),  # unsafe or unsuitable content
    "bot.forbidden.sendMessage": Outcome.REFUSED,
    "bot.stopped": Outcome.REFUSED,
    "chatbotId.notAllow.sendOTO": Outcome.REFUSED,
    "invalid.openConversationId": Outcome.REFUSED,
    "ip.not.match": Outcome.REFUSED,
    "keywords.not.match": Outcome.REFUSED,
    "receivers.exceed": Outcome.REFUSED,
    "robot.oto.notExist": Outcome.REFUSED,
    "send.forbidden": Outcome.REFUSED,
    "sign.not.match": Outcome.REFUSED,
    "staffId.notExisted": Outcome.REFUSED,
}

# The first that fits decides.
_OUTCOMES_BY_PREFIX = {
    "Forbidden.AccessDenied.QpsLimit": Outcome.RETRY,  # although its status is 403
    "Throttling": Outcome.RETRY,
    # The monthly quota, a missing permission or the IP allowlist. These close only the proactive APIs,
    # and the chat's next message brings a session webhook.
    "Forbidden.AccessDenied": Outcome.WINDOW_CLOSED,
    "invalidParameter.msg": Outcome.MARKUP_REFUSED,  # the message's type, form or length
    "miss.param.": Outcome.MARKUP_REFUSED,
    "invalidParameter.": Outcome.REFUSED,  # the robot or the recipient
    "contain.": Outcome.REFUSED,  # unsafe or unsuitable content
    "illegal.": Outcome.REFUSED,  # the recipients
    "session.": Outcome.REFUSED,
    "template.": Outcome.REFUSED,  # no such robot
}

# A direct message that fails for its recipient is answered 200, with the recipient in one of these.
RECIPIENT_LISTS = {
    "invalidStaffIdList": Outcome.REFUSED,
    "filteredStaffIdList": Outcome.REFUSED,
    "flowControlledStaffIdList": Outcome.RETRY,
}


def outcome_of(code: int | str | None) -> Outcome | None:
    by_prefix = (outcome for prefix, outcome in _OUTCOMES_BY_PREFIX.items() if str(code).startswith(prefix))
    return _OUTCOMES.get(code or 0) or next(by_prefix, None)
