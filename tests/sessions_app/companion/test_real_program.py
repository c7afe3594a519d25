"""The real Claude Code in tmux, with a scripted server."""

import json

from sessions_app.backends.nudge_text import NUDGE_TEXT
from tests.fakes.model import Call, Reply
from tests.fakes.server import Response, wait_for


def hooks(server):
    return [message["hook_event_name"] for message in server.forwarded if "hook_event_name" in message]


def wait_for_polls(server, count=2):
    start = len(server.requests)
    wait_for(lambda: sum(request.path.endswith("/events") for request in server.requests[start:]) >= count)


def message_refusal(server, **nudge):
    wait_for_polls(server)
    before = len(server.reported("nudge_failed"))
    server.offer_nudge(**nudge)
    return wait_for(lambda: server.reported("nudge_failed")[before:])[0]


def test_the_users_own_setup_works_through_an_outage_and_reports_follow(terminal, claude, scripted):
    own = {
        "statusLine": {"type": "command", "command": "grep -o display_name"},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch own-hook-ran"}]}]},
    }
    (terminal.config / "settings.json").write_text(json.dumps(own))
    scripted.failure = lambda: Response(status=503)
    terminal.run_companion(scripted.url, "--claude", claude.path, "--", "--permission-mode=default")

    terminal.submit("hello")
    wait_for(lambda: (terminal.project / "own-hook-ran").exists() and "display_name" in terminal.text)
    scripted.failure = None
    wait_for(lambda: "Stop" in hooks(scripted))
    assert hooks(scripted) == ["SessionStart", "UserPromptSubmit", "Stop"]

    claude.replies["make a file"] = Reply(tool_calls=[Call("Bash", {"command": "touch private-name"})])
    terminal.submit("make a file")
    wait_for(lambda: "PermissionRequest" in hooks(scripted) and "Do you want" in terminal.text)
    assert message_refusal(scripted) == "an approval is pending"
    terminal.tmux("send-keys", "Escape")
    assert wait_for(lambda: scripted.reported("approval_pending")) == [False]
    assert "private-name" not in json.dumps(scripted.forwarded)

    terminal.tmux("kill-server")
    wait_for(lambda: scripted.reported("exited"))


def test_only_a_nudge_that_is_still_safe_is_typed(terminal, claude, scripted):
    (terminal.config / "settings.json").write_text(json.dumps({"editorMode": "vim"}))
    terminal.run_companion(scripted.url, "--claude", claude.path)
    wait_for(lambda: "empty" in scripted.reported("composer"), timeout=60)

    assert message_refusal(scripted, act_before="2020-01-01T00:00:00Z") == "the event came too late"
    scripted.enabled = False
    assert message_refusal(scripted) == "the server no longer waits for it"
    scripted.enabled = True
    terminal.type("x")
    assert message_refusal(scripted) == "a draft is in the composer"
    assert (terminal.composer.draft, claude.prompts) == ("x", [])

    terminal.tmux("send-keys", "BSpace")
    wait_for(lambda: terminal.composer.verdict == "empty")
    terminal.tmux("send-keys", "Escape")
    wait_for(lambda: "INSERT" not in terminal.text)
    terminal.tmux("copy-mode")
    wait_for_polls(scripted)
    scripted.offer_nudge()
    wait_for(lambda: "Stop" in hooks(scripted))
    wait_for_polls(scripted)
    assert claude.prompts == [NUDGE_TEXT]
    assert [message["prompt"] for message in scripted.forwarded if "prompt" in message] == [NUDGE_TEXT]
    assert len(scripted.reported("nudge_failed")) == 3
    assert terminal.tmux("display-message", "-p", "#{pane_mode}").strip() == "copy-mode"
