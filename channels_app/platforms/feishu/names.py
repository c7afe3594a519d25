"""Looking up a user's name, by whichever of three calls the app's scopes allow."""

from collections.abc import Callable
from urllib.parse import urlencode

from channels_app.platforms.base import Outcome
from channels_app.platforms.feishu.api import FeishuApi
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import dig
from channels_app.platforms.transport import path_segment

_MAX_MEMBER_PAGES = 10  # of 100; these calls count against the monthly quota, and the other two do not
_ABOUT_THIS_USER = (Outcome.REFUSED, Outcome.MARKUP_REFUSED)


def look_up_name(api: FeishuApi, open_id: str, chat_id: str) -> str:
    """Raises `CallFailed` if none of the calls can be used."""
    sources: list[Callable[[], str | None]] = [
        lambda: _from_profile(api, open_id),
        lambda: _from_directory(api, open_id),
        lambda: _from_members(api, open_id, chat_id),
    ]
    failures = []
    for source in sources:
        try:
            if name := source():
                return name
        except CallFailed as failure:
            if failure.code is None or failure.result.outcome not in _ABOUT_THIS_USER:
                failures.append(failure)
    if len(failures) == len(sources):
        raise failures[0]
    return ""


def _from_profile(api: FeishuApi, open_id: str) -> str | None:
    found = api.call("POST", "/contact/v3/users/basic_batch?user_id_type=open_id", {"user_ids": [open_id]})
    return next((dig(user, str, "name") for user in dig(found, list, "data", "users") or []), None)


def _from_directory(api: FeishuApi, open_id: str) -> str | None:
    found = api.call("GET", f"/contact/v3/users/{path_segment(open_id)}?user_id_type=open_id")
    return dig(found, str, "data", "user", "name")


def _from_members(api: FeishuApi, open_id: str, chat_id: str) -> str | None:
    query = {"member_id_type": "open_id", "page_size": "100"}
    for _ in range(_MAX_MEMBER_PAGES):
        path = f"/im/v1/chats/{path_segment(chat_id)}/members?{urlencode(query, errors='replace')}"
        page = dig(api.call("GET", path), dict, "data")
        for member in dig(page, list, "items") or []:
            if dig(member, str, "member_id") == open_id:
                return dig(member, str, "name")
        if not dig(page, bool, "has_more"):
            break
        query["page_token"] = dig(page, str, "page_token") or ""
    return None
