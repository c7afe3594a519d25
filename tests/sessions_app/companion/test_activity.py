from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.companion.activity import Activity
from sessions_app.companion.errors import NotTyped
from sessions_app.companion.watcher import require_still_wanted


def screen(name):
    return (Path(__file__).parent / "screens" / f"{name}.ansi").read_text(encoding="utf-8")


IDLE, WORKING = screen("empty-after-two-turns"), screen("empty-while-working")
DRAFT, APPROVAL = screen("draft-one-line"), screen("unreadable-approval")


def after(*events, prompt="hello"):
    activity = Activity()
    activity.on_screen(IDLE, 0)
    for event in events:
        activity.on_hook({"hook_event_name": event, "prompt": prompt}, 0)
    return activity


def nudge(seconds_left=60):
    return {"data": {"act_before": (datetime.now(UTC) + timedelta(seconds=seconds_left)).isoformat()}}


def test_changes_are_reported_once_and_typing_at_intervals():
    activity = Activity()
    looks = [(IDLE, 0), (IDLE, 1), (DRAFT, 2), (DRAFT.replace("half", "all"), 3), (DRAFT, 8), (DRAFT, 60)]
    assert [activity.on_screen(*look) for look in looks] == [
        {"composer": "empty"},
        {},
        {"composer": "draft", "typing": True},
        {},
        {"typing": True},
        {},
    ]


def test_a_turn_that_ends_without_a_hook_is_over_once_the_screen_is_still():
    activity = after("UserPromptSubmit", "PermissionRequest")
    assert [activity.on_screen(APPROVAL, now) for now in (1, 60)] == [{}, {}]
    assert [activity.on_screen(IDLE, now) for now in (61, 62, 63, 64)] == [
        {},
        {},
        {"working": False, "approval_pending": False},
        {},
    ]


@pytest.mark.parametrize("looks", [[WORKING] * 3, [f"{spinner}\n{IDLE}" for spinner in "✽*✻"]])
def test_a_turn_still_runs_while_the_hint_shows_or_the_spinner_moves(looks):
    activity = after("UserPromptSubmit")
    assert [activity.on_screen(look, 10 * index) for index, look in enumerate(looks)] == [{}, {}, {}]


@pytest.mark.parametrize(
    ("events", "why"),
    [
        (["UserPromptSubmit"], "a turn is running"),
        (["UserPromptSubmit", "PermissionRequest"], "an approval is pending"),
        (["UserPromptSubmit", "PermissionRequest", "PostToolUse"], "a turn is running"),
        (["UserPromptSubmit", "Stop"], "a prompt was sent"),
        (["PreCompact"], "compacted"),
        (["SessionEnd", "SessionStart"], "the conversation was left"),
    ],
)
def test_a_nudge_is_overtaken_by_what_the_server_did_not_know(events, why):
    with pytest.raises(NotTyped, match=why):
        require_still_wanted(nudge(), after(*events))


def test_a_nudge_is_overtaken_by_typing_that_left_no_draft():
    activity = after()
    activity.on_screen(DRAFT, 1)
    activity.on_screen(IDLE, 2)
    with pytest.raises(NotTyped, match="someone typed"):
        require_still_wanted(nudge(), activity)


def test_an_earlier_nudge_is_no_obstacle_but_a_deadline_is():
    activity = after("UserPromptSubmit", "Stop", prompt=NUDGE_TEXT)
    require_still_wanted(nudge(), activity)
    with pytest.raises(NotTyped, match="too late"):
        require_still_wanted(nudge(seconds_left=-1), activity)
    with pytest.raises(NotTyped, match="act_before"):
        require_still_wanted({"data": {}}, activity)
