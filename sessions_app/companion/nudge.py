"""Types a nudge, after checking again everything that may have changed since the server decided."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.companion.activity import Activity
from sessions_app.companion.client import Json
from sessions_app.companion.composer import TEXT_COLUMN, read_composer, shows_working_hint
from sessions_app.companion.errors import NotTyped
from sessions_app.companion.pane import Pane

REDRAW_SECONDS = 3


def require_still_wanted(event: Json, activity: Activity) -> None:
    try:
        too_late = datetime.now(UTC) >= datetime.fromisoformat(event["data"]["act_before"])
    except (LookupError, TypeError, ValueError) as error:
        raise NotTyped("the event has no readable act_before") from error
    if too_late:
        raise NotTyped("the event came too late")
    if activity.approval_pending:
        raise NotTyped("an approval is pending")
    if activity.working:
        raise NotTyped("a turn is running")
    if activity.overtaken_by:
        raise NotTyped(f"{activity.overtaken_by} in the meantime")


def type_nudge(pane: Pane) -> None:
    if not pane.is_in_foreground():
        raise NotTyped("Claude Code is not in the foreground")
    screen = pane.capture()
    composer = read_composer(screen)
    if composer.verdict == "unreadable":
        raise NotTyped("the composer cannot be read")
    if composer.verdict == "draft":
        raise NotTyped("a draft is in the composer")
    if shows_working_hint(screen, composer):  # no hook tells when a queued prompt's turn begins
        raise NotTyped("a turn is running")
    if pane.cursor() != (TEXT_COLUMN, composer.row):
        raise NotTyped("the cursor is not at the start of the composer")
    pane.paste(NUDGE_TEXT)
    # Enter would also send whatever the user typed at the same moment.
    if not _wait_until(lambda: _holds_only_the_nudge(pane)):
        raise NotTyped("the composer did not show the nudge alone, so it was not sent")
    pane.press_enter()
    if not _wait_until(lambda: not _holds_only_the_nudge(pane)):
        raise NotTyped("Enter did not send the nudge")


def _holds_only_the_nudge(pane: Pane) -> bool:
    """Spaces are left out, since the text wraps."""
    return "".join(read_composer(pane.capture()).draft.split()) == "".join(NUDGE_TEXT.split())


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + REDRAW_SECONDS
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True
