"""One round of the work done beside Claude Code: read the hooks and the pane, report, and nudge."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.companion.activity import Activity
from sessions_app.companion.client import Json
from sessions_app.companion.composer import TEXT_COLUMN, read_composer, shows_working_hint
from sessions_app.companion.errors import CompanionError, NotTyped
from sessions_app.companion.pane import Pane
from sessions_app.companion.remote_session import RemoteSession
from sessions_app.companion.spool import Spool

REDRAW_SECONDS = 3

# These fields hold commands and file contents, which the server does not need.
KEPT_ON_THIS_MACHINE = ("tool_input", "tool_response", "permission_suggestions")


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


class Watcher:
    def __init__(self, session: RemoteSession, pane: Pane, spool: Spool, poll_seconds: float) -> None:
        self._session, self._pane, self._spool, self._poll_seconds = session, pane, spool, poll_seconds
        self._activity = Activity()
        self._next_poll_at = self._retry_at = 0.0
        self._problems_told: set[str] = set()

    def step(self) -> None:
        try:
            self._observe()
            if time.monotonic() < self._retry_at:
                return
            self._session.flush()
            if time.monotonic() >= self._next_poll_at:
                self._poll()
        # A server that is not Throughline, or a proxy's page, can answer in any shape.
        except (CompanionError, OSError, LookupError, TypeError) as error:
            self._retry_at = time.monotonic() + self._poll_seconds
            self._tell_once(str(error) if isinstance(error, CompanionError) else repr(error))

    def finish(self) -> None:
        with suppress(OSError):
            self._read_spool()
        self._session.report(exited=True)
        self._session.flush()

    def _observe(self) -> None:
        self._read_spool()
        if news := self._activity.on_screen(self._pane.capture(), time.monotonic()):
            self._session.report(**news)

    def _read_spool(self) -> None:
        for message in self._spool.take_messages():
            self._activity.on_hook(message, time.monotonic())
            self._session.forward({key: message[key] for key in message if key not in KEPT_ON_THIS_MACHINE})

    def _poll(self) -> None:
        if event := self._session.newest_nudge():
            self._act_on(event)
        self._activity.overtaken_by = ""
        self._next_poll_at = time.monotonic() + self._poll_seconds

    def _act_on(self, event: Json) -> None:
        try:
            if self._session.status()["state"] != "nudged":
                raise NotTyped("the server no longer waits for it")
            self._observe()
            require_still_wanted(event, self._activity)
            type_nudge(self._pane)
        except CompanionError as error:
            self._session.report(nudge_failed=str(error))

    def _tell_once(self, problem: str) -> None:
        if problem not in self._problems_told:
            self._problems_told.add(problem)
            with suppress(CompanionError):
                self._pane.tell_user(problem)
