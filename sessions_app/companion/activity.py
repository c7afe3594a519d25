"""What the program and its user are doing, from hooks and from the screen."""

from sessions_app.backends.nudge_text import is_nudge_text
from sessions_app.companion.client import Json
from sessions_app.companion.composer import Composer, read_composer, shows_working_hint

TYPING_REPORT_SECONDS = 5
STILL_SECONDS = 2


class Activity:
    def __init__(self) -> None:
        self.working = False
        self.approval_pending = False
        self.overtaken_by = ""  # what has happened since the last poll that makes a nudge pointless
        self._composer: Composer | None = None
        self._reported_verdict = ""
        self._typing_reported_at = float("-inf")
        self._transcript: list[str] = []
        self._still_since = 0.0

    def on_hook(self, message: Json, now: float) -> None:
        match message.get("hook_event_name"):
            case "UserPromptSubmit":
                self.working, self.approval_pending, self._still_since = True, False, now
                if not is_nudge_text(str(message.get("prompt"))):
                    self.overtaken_by = "a prompt was sent"
            case "Stop" | "StopFailure":
                self.working = self.approval_pending = False
            case "PermissionRequest":
                self.approval_pending, self._still_since = True, now
            case "PostToolUse":
                self.approval_pending = False
            case "PreCompact":
                self.overtaken_by = "the conversation was compacted"
            case "SessionEnd":
                self.working = self.approval_pending = False
                self.overtaken_by = "the conversation was left"

    def on_screen(self, screen: str, now: float) -> Json:
        """Takes in the screen, and returns the changes to report to the server."""
        composer, news = read_composer(screen), Json()
        behind_approval = self.approval_pending and composer.verdict == "unreadable"
        if composer.verdict != self._reported_verdict and not behind_approval:
            news["composer"] = self._reported_verdict = composer.verdict
        if self._composer and composer.draft != self._composer.draft:
            self.overtaken_by = "someone typed"
            if news or now - self._typing_reported_at >= TYPING_REPORT_SECONDS:
                news["typing"], self._typing_reported_at = True, now
        self._composer = composer
        # No hook fires when the user interrupts a turn or refuses a tool.
        if self._is_at_rest(screen, composer, now) and (self.working or self.approval_pending):
            self.working = self.approval_pending = False
            news |= {"working": False, "approval_pending": False}
        return news

    def _is_at_rest(self, screen: str, composer: Composer, now: float) -> bool:
        """Whether the screen has stopped changing. A narrow pane cuts off the "esc to interrupt" hint, but
        the spinner above the composer still moves."""
        transcript = screen.split("\n")[: composer.row]
        if (
            transcript != self._transcript
            or composer.verdict != "empty"
            or shows_working_hint(screen, composer)
        ):
            self._transcript, self._still_since = transcript, now
        return now - self._still_since >= STILL_SECONDS
