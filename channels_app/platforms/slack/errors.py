"""What Slack's error codes mean. Most arrive inside an HTTP 200."""

from channels_app.platforms.base import Outcome

NOT_A_MEMBER = frozenset({"channel_not_found", "not_in_channel"})
NO_SUCH_USER = frozenset({"user_not_found", "user_not_visible"})

_OUTCOMES = {
    "account_inactive": Outcome.BAD_CREDENTIALS,
    "invalid_auth": Outcome.BAD_CREDENTIALS,
    "not_allowed_token_type": Outcome.BAD_CREDENTIALS,
    "not_authed": Outcome.BAD_CREDENTIALS,
    "token_expired": Outcome.BAD_CREDENTIALS,
    "token_revoked": Outcome.BAD_CREDENTIALS,
    "org_login_required": Outcome.RETRY,  # the workspace is being migrated
    "rate_limited": Outcome.RETRY,
    "ratelimited": Outcome.RETRY,
    "request_timeout": Outcome.RETRY,  # our request arrived cut short
    "service_unavailable": Outcome.RETRY,
    "team_added_to_org": Outcome.RETRY,
    # Part of the operation may have succeeded.
    "fatal_error": Outcome.UNKNOWN,
    "internal_error": Outcome.UNKNOWN,
    "msg_blocks_too_long": Outcome.MARKUP_REFUSED,
    "msg_too_long": Outcome.MARKUP_REFUSED,
    **dict.fromkeys(NOT_A_MEMBER, Outcome.REFUSED),
    "access_denied": Outcome.REFUSED,
    "cannot_reply_to_message": Outcome.REFUSED,
    "ekm_access_denied": Outcome.REFUSED,
    "is_archived": Outcome.REFUSED,
    "message_limit_exceeded": Outcome.REFUSED,
    "messages_tab_disabled": Outcome.REFUSED,
    "missing_scope": Outcome.REFUSED,
    "no_permission": Outcome.REFUSED,
    "no_text": Outcome.REFUSED,
    "team_access_not_granted": Outcome.REFUSED,
}
_BY_PREFIX = {"restricted_action": Outcome.REFUSED}
_BY_METHOD = {("apps.connections.open", "missing_scope"): Outcome.BAD_CREDENTIALS}  # it needs a new token


def outcome_of(method: str, code: str) -> Outcome | None:
    by_prefix = (outcome for prefix, outcome in _BY_PREFIX.items() if code.startswith(prefix))
    return _BY_METHOD.get((method, code)) or _OUTCOMES.get(code) or next(by_prefix, None)
