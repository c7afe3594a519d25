"""The real Claude Code in tmux, with the real service on a clock that the test moves."""

import json
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.handlers.wsgi import WSGIHandler
from django.test.testcases import LiveServerThread

from sessions_app.backends.nudge_text import NUDGE_TEXT
from tests.fakes.model import Reply
from tests.fakes.server import wait_for
from tests.support.factories import AgentFactory

READ_FROM_CACHE = {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 30_000}


def programs_time():
    return datetime.fromtimestamp(time_machine.escape_hatch.time.time(), UTC)


@pytest.fixture
def service_url(api, tenant, clock):
    clock.set(programs_time())
    AgentFactory(tenant=tenant, slug="laptop", backend="external")
    server = LiveServerThread("127.0.0.1", lambda _: WSGIHandler())
    server.start()
    server.is_ready.wait()
    yield f"http://127.0.0.1:{server.port}"
    server.terminate()


def test_a_prompt_arms_a_draft_defers_and_the_nudge_is_no_prompt(
    service_url, api, clock, workers, terminal, claude
):
    (terminal.config / "settings.json").write_text(json.dumps({"promptCacheTtl": "1h"}))
    terminal.run_companion(service_url, "--agent=laptop", "--keep-warm", "--claude", claude.path, key=api.key)
    terminal.submit("hello")
    path = f"/sessions/{wait_for(lambda: api.get('/sessions').json()['data'])[0]['id']}"

    def status_once(state, reason):
        def matching():
            time.sleep(0.05)
            workers.sweep()
            status = api.get(f"{path}/keep-warm").json()
            return (status["state"], status["reason"]) == (state, reason) and status

        return wait_for(matching)

    armed = status_once("armed", "not_due")
    assert (armed["idle_compaction_off"], armed["best_effort"]) == (True, False)
    due_at = datetime.fromisoformat(armed["next_check_at"])
    assert timedelta(minutes=54) < due_at - programs_time() < timedelta(minutes=56)

    terminal.type("half a thought")
    clock.set(due_at)
    status_once("waiting", "draft")
    time.sleep(2)  # the program gives expiry in whole seconds, and the nudge has to move it
    assert (terminal.composer.draft, claude.prompts) == ("half a thought", ["hello"])

    terminal.tmux("send-keys", "C-u")
    status_once("waiting", "typing")
    reply = claude.replies[NUDGE_TEXT] = Reply("ok", usage=READ_FROM_CACHE, hold=threading.Event())
    clock.advance(minutes=3)
    workers.sweep()
    wait_for(lambda: claude.prompts == ["hello", NUDGE_TEXT])
    clock.set(programs_time())  # by which the new expiry is reckoned
    reply.hold.set()

    refreshed = status_once("armed", "not_due")
    assert refreshed["nudges"] == 1
    assert datetime.fromisoformat(refreshed["next_check_at"]) > due_at
    assert refreshed["last_real_prompt_at"] == armed["last_real_prompt_at"]
    conversation = api.get(f"{path}/conversation").json()["data"]
    assert [message["content"] for message in conversation] == ["hello", "fine"]

    terminal.submit("/clear")
    status_once("stopped", "cold")
    terminal.submit("again")
    assert status_once("armed", "not_due")["last_real_prompt_at"] > armed["last_real_prompt_at"]
    terminal.submit("/exit")
    status_once("stopped", "agent_exited")
