"""Long polling. A poll's `offset` acknowledges every update with a lower id."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from channels_app.platforms import transport
from channels_app.platforms.base import Account, Link, Outcome, PlatformError
from channels_app.platforms.long_polls import unless_stopped
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.payload import dig
from channels_app.platforms.telegram.api import TelegramApi
from channels_app.platforms.telegram.updates import WANTED_UPDATES

HOLD_SECONDS = 25
SHORTEST_IDLE_ROUND_SECONDS = 1.0
MAX_BATCH_BYTES = 16 * 1024 * 1024
_BATCH_UPDATES = 100
_CONFLICT = (
    "Another program is taking this bot's updates, by polling or with a webhook. "
    "Stop it, or give this channel a bot of its own."
)

Update = dict[str, Any]


def poll(account: Account, link: Link) -> None:
    TelegramApi(account, transport.CHECK_TIMEOUT_SECONDS).call(
        "deleteWebhook", {"drop_pending_updates": False}
    )
    # After an idle week the ids restart at random, and an old offset would discard the new updates unseen.
    # So an offset is sent only once, straight after the batch that it acknowledges.
    offset: int | None = None
    is_first = True
    while not link.stopped.is_set():
        began_at = time.monotonic()
        fetch = partial(_fetch, account, offset, 0 if is_first else HOLD_SECONDS)
        if (updates := unless_stopped(fetch, link.stopped)) is None:
            return
        link.connected()
        previous, offset = offset, max((update["update_id"] + 1 for update in updates), default=None)
        if unstored := _after_cursor(updates, link.cursor) if is_first else updates:
            link.receive(unstored, str(offset))
        if not is_first and offset in (None, previous):
            link.stopped.wait(began_at + SHORTEST_IDLE_ROUND_SECONDS - time.monotonic())
        is_first = False


def _after_cursor(updates: list[Update], cursor: str) -> list[Update]:
    """Leave out the updates that an earlier run stored, but stopped before acknowledging."""
    for index, update in enumerate(updates):
        if str(update["update_id"] + 1) == cursor:
            return updates[index + 1 :]
    return updates


def _fetch(account: Account, offset: int | None, hold_seconds: int) -> list[Update]:
    arguments: dict[str, Any] = {"timeout": hold_seconds, "allowed_updates": WANTED_UPDATES}
    if offset is not None:
        arguments["offset"] = offset
    try:
        updates = _get_updates(account, arguments | {"limit": _BATCH_UPDATES})
    except CallFailed as failure:
        if failure.code != 200:
            raise
        # A batch too large to read would come back for ever.
        updates = _get_updates(account, arguments | {"limit": 1})
    if not isinstance(updates, list):
        raise PlatformError("Telegram's getUpdates gave no list of updates.")
    return [update for update in updates if dig(update, int, "update_id") is not None]


def _get_updates(account: Account, arguments: dict[str, Any]) -> Any:
    api = TelegramApi(account, arguments["timeout"] + transport.SEND_TIMEOUT_SECONDS)
    try:
        return api.call("getUpdates", arguments, max_bytes=MAX_BATCH_BYTES)
    except CallFailed as failure:
        if failure.code != 409:
            raise
        result = replace(failure.result, outcome=Outcome.RETRY, detail=f"{_CONFLICT} {failure}")
        raise CallFailed(result, failure.code) from None
