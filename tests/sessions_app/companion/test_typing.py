"""Races that the real program cannot be made to lose on request."""

import pytest

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.companion import watcher
from sessions_app.companion.errors import NotTyped


class FakePane:
    def __init__(self, *, foreground=True, column=2, footer="", typed_meanwhile="", ignores_enter=False):
        self.foreground, self.column, self.footer = foreground, column, footer
        self.typed_meanwhile, self.ignores_enter = typed_meanwhile, ignores_enter
        self.text, self.sent = "", []

    def is_in_foreground(self):
        return self.foreground

    def capture(self):
        return f"────\n❯ {self.text}\n────\n{self.footer}"

    def cursor(self):
        return self.column, 1

    def paste(self, text):
        self.text += self.typed_meanwhile + text

    def press_enter(self):
        if not self.ignores_enter:
            self.sent, self.text = [self.text], ""


@pytest.mark.parametrize(
    ("state", "why", "left"),
    [
        ({"foreground": False}, "not in the foreground", ""),
        ({"footer": "  esc to interrupt"}, "a turn is running", ""),
        ({"column": 3}, "the cursor is not at the start", ""),
        ({"typed_meanwhile": "rm"}, "did not show the nudge alone", f"rm{NUDGE_TEXT}"),
        ({"ignores_enter": True}, "Enter did not send", NUDGE_TEXT),
    ],
)
def test_nothing_is_sent(monkeypatch, state, why, left):
    monkeypatch.setattr(watcher, "REDRAW_SECONDS", 0)
    pane = FakePane(**state)
    with pytest.raises(NotTyped, match=why):
        watcher.type_nudge(pane)
    assert (pane.sent, pane.text) == ([], left)
