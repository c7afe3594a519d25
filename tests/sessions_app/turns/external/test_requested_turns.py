import runpy
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from sessions_app.models import Turn
from tests.fakes.server import FakeServer, Response
from tests.support.unscoped import Client

APOLOGY = "Sorry, I could not answer that. Please try again."
USAGE = {"input_tokens": 1000, "output_tokens": 500}


def contents(request):
    return [message["content"] for message in request["messages"]]


def test_messages_become_events_in_order_and_answers_are_delivered(loop, telegram, api, configure):
    configure(agents=[{"prices": {"input": 2, "output": 4}}])
    assert telegram.say("one", sender_name="Ada") == telegram.say("two") == telegram.say("three") == []
    [request], [session] = loop.requests, api.sessions()
    assert (request["session_id"], request["origin"]) == (session["id"], session["origin"])
    assert (request["sender"]["name"], contents(request), Turn.objects.get(pk=loop.turn_id).lease) == (
        "Ada",
        ["one"],
        "",
    )

    turn = loop.finish(text="first", usage=USAGE).json()["turn"]
    assert (turn["status"], float(turn["cost"]), contents(loop.requests[1])) == (
        "completed",
        0.004,
        ["two", "three"],
    )
    assert loop.finish(turn["id"], text="first", usage=USAGE).json()["code"] == "turn_ended"

    assert loop.finish().status_code == 400
    loop.append(session, {"role": "assistant", "content": "second"}, turn_id=loop.turn_id)
    loop.finish()
    assert telegram.texts() == ["first", "second"]
    assert api.conversation(session) == ["one", "first", "two", "three", "second"]
    assert api.refreshed(session)["total_tokens"] == 1500

    telegram.say("/retry")
    assert contents(loop.requests[2]) == ["two", "three"]
    loop.finish(error="The model is down.")
    assert (telegram.texts()[-1], api.sessions()[-1]["error"]) == (APOLOGY, "The model is down.")


def test_an_attachment_can_be_downloaded_from_the_event(loop, telegram, api, workers, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    telegram.post(telegram.fake.media_message("file", b"12 boxes", name="order.txt"))
    workers.run()

    [attachment] = loop.requests[0]["messages"][0]["attachments"]
    assert api.get(attachment["url"].removeprefix("/api/v1")).getvalue() == b"12 boxes"


@pytest.mark.parametrize("command", ["/stop", "/new"])
def test_a_late_answer_is_refused_and_booked_once(loop, telegram, api, command):
    telegram.say("one")
    telegram.say(command)
    [session] = api.sessions()

    step = {"role": "assistant", "content": "late", "usage": {"output_tokens": 1}}
    late = [loop.heartbeat(), loop.append(session, step, turn_id=loop.turn_id)]
    late += [loop.finish(text="late", usage=USAGE) for _ in range(2)]
    assert {(one.status_code, one.json()["code"]) for one in late} == {(409, "turn_ended")}
    assert (api.conversation(session), api.refreshed(session)["total_tokens"]) == (["one"], 1501)
    assert "late" not in telegram.texts()


def test_a_turn_fails_when_its_heartbeats_stop(loop, telegram, later):
    telegram.say("one")
    telegram.say("two")
    later(seconds=110)
    assert loop.heartbeat().status_code == 200
    later(seconds=110)
    assert (telegram.texts(), len(loop.requests)) == ([], 1)

    later(seconds=11)
    assert (telegram.texts(), list(map(contents, loop.requests))) == ([APOLOGY], [["one"], ["two"]])


def test_the_budget_is_checked_before_the_event(loop, telegram, api, configure):
    configure(budget={"daily_tokens": 1000})
    telegram.say("one")
    telegram.say("two")
    loop.finish(text="first", usage=USAGE)

    assert (len(loop.requests), "usage limit" in telegram.texts()[-1]) == (1, True)
    assert loop.start(api.sessions()[0]).json()["code"] == "budget_exhausted"


def test_a_waiting_caller_gets_the_answer_and_can_continue(loop, api, workers, monkeypatch):
    def answer_meanwhile(seconds):
        workers.run()
        loop.finish(text="42")

    with monkeypatch.context() as patch:
        patch.setattr(
            "sessions_app.api.common.waiting.time",
            type("Time", (), {"sleep": answer_meanwhile, "monotonic": float}),
        )
        result = api.post("/sessions", {"query": "why?", "wait": True}).json()
    assert result["reply"] == "42"

    child = api.continue_(result["session"], "sure?", custom_instructions="Be brief.")
    request = loop.requests[1]
    assert (request["session_id"], request["origin"], contents(request)) == (child["id"], None, ["sure?"])
    assert request["custom_instructions"] == "Be brief."


def test_a_jobs_run_ends_with_the_answer_and_the_next_turn_hears_of_it(loop, telegram, api, later):
    job = {"schedule": "in 20m", "prompt": "weather?", "session_key": "agent:main:telegram:dm:100"}
    runs = f"/jobs/{api.post('/jobs', job).json()['id']}/runs"
    later(minutes=21)
    assert (loop.requests[0]["kind"], api.get(runs).json()["data"][0]["status"]) == ("job", "running")

    loop.finish(text="Sunny")
    assert (telegram.texts(), api.get(runs).json()["data"][0]["status"]) == (["Sunny"], "succeeded")
    telegram.say("thanks")
    assert contents(loop.requests[1]) == ["Sunny", "thanks"]


def test_reports_keep_the_cache_warm_and_leave_the_turns_alone(loop, telegram, api, later):
    telegram.say("one")
    [session] = api.sessions()

    def report(**fields):
        response = api.post(f"/sessions/{session['id']}/report", fields)
        assert response.status_code == 200, response.content

    def cache(**usage):
        return {
            "expires_at": (timezone.now() + timedelta(hours=1)).isoformat(),
            "tokens": 50_000,
            "usage": usage,
        }

    report(submit={"text": "one"}, cache=cache(cache_write_tokens=50_000), finish={"text": "first"})
    report(working=False)
    assert loop.finish(text="first", usage={"cache_write_tokens": 50_000}).status_code == 200
    report(submit={"text": "stray"}, finish={"text": "stray"})
    after = api.refreshed(session)
    assert (api.conversation(session), after["total_tokens"], Turn.objects.count()) == (
        ["one", "first"],
        50_000,
        1,
    )
    assert after["last_real_prompt_at"] == session["last_real_prompt_at"]

    later(minutes=56)
    assert len(api.events(type="keep_warm.nudge")) == 1
    report(cache=cache(cache_read_tokens=50_000))
    assert (api.keep_warm(session)["state"], Turn.objects.get(kind="keep_warm").total_tokens) == (
        "armed",
        50_000,
    )


class Front(FakeServer):
    """The API on a real port."""

    def handle(self, request):
        try:
            answer = Client().generic(
                request.method,
                request.path,
                request.body,
                headers={"Authorization": request.headers["Authorization"]},
                query_params=request.query,
            )
            return Response(answer.json(), answer.status_code)
        finally:
            connection.close()


def test_the_example_answers_live_turns_and_passes_over_ended_ones(loop, telegram, api, workers):
    example = runpy.run_path(str(Path(__file__).parents[4] / "examples" / "external_agent.py"))
    for text in ("one", "/stop", "two"):
        telegram.say(text)

    with Front() as front:
        agent_loop = example["AgentLoop"](front.url, api.key, "main")
        agent_loop.poll()
        telegram.say("three")
        agent_loop.poll()
    workers.run()

    assert telegram.texts()[1:] == ["Message 2: two", "Message 3: three"]
    assert api.sessions()[0]["total_tokens"] == 15
