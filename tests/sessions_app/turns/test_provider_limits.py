"""A turn outlasts a rate limit without holding anything, and staff see what an agent went without."""

import pytest
from django.contrib.auth.models import User

from sessions_app.models import Agent, Turn
from tests.fakes.model import Call, Refusal, Reply
from tests.support.admin import logged_in, page_of, url

LIMITED = Refusal(429, "Rate limit reached for requests", "rate_limit_exceeded")
SORRY = "Sorry, I could not answer that. Please try again."


@pytest.fixture
def wait(clock, workers):
    def wait(seconds):
        for _ in range(seconds // 5):
            clock.advance(seconds=5)
            workers.sweep()

    return wait


def test_a_per_minute_limit_is_outlasted(telegram, model, wait):
    model.respond = lambda body: LIMITED
    assert telegram.say("hello") == []
    wait(60)
    assert telegram.texts() == []

    model.respond = lambda body: "at last"
    wait(90)

    assert (telegram.texts(), Turn.objects.get().lost_leases) == (["at last"], 0)


def test_a_waiting_turn_holds_no_slot_and_can_be_stopped(telegram, model, tenant, wait):
    tenant.max_running_turns = 1
    tenant.save()
    model.script(Refusal(429, "Slow down", headers={"Retry-After": "20"}))
    telegram.say("first")

    assert telegram.say("second", chat="200", sender="200") == ["re: second"]
    assert telegram.say("/stop") == ["The answer in progress was stopped."]
    wait(30)
    assert len(model.calls) == 2


def test_after_the_wait_no_tool_runs_twice_and_no_text_is_sent_twice(telegram, model, agent, wait):
    agent.update(scheduling=True)
    timer = Call("schedule", {"action": "create", "schedule": "in 40m", "text": "Take it out."})
    model.script(
        Reply("Bake it.", tool_calls=[timer]), Refusal(429, "Slow", headers={"Retry-After": "20"}), "Enjoy!"
    )
    telegram.say("go")
    wait(15)
    assert len(model.calls) == 2
    wait(10)

    first, _confirmation, last = telegram.texts()
    assert (first, last, model.calls[2]) == ("Bake it.", "Enjoy!", model.calls[1])


@pytest.mark.parametrize(("headers", "seconds"), [({}, 160), ({"Retry-After": "3600"}, 0)])
def test_a_limit_that_does_not_pass_ends_in_an_apology(telegram, model, wait, headers, seconds):
    model.respond = lambda body: Refusal(429, "Slow down", headers=headers)
    telegram.say("hello")
    wait(seconds)
    assert telegram.texts() == [SORRY]


def test_the_turn_and_the_agents_page_say_that_tools_are_off(telegram, model, agent, api):
    agent.update(scheduling=True)
    refusal = Refusal(404, "No endpoints found that support tool use.")
    model.respond = lambda body: refusal if "tools" in body else "answered"

    assert telegram.say("one") + telegram.say("two") == ["answered"] * 2

    warning = api.get("/agents/main").json()["warning"]
    assert warning.startswith("Tools are off")
    turns = api.get("/turns").json()["data"]
    assert [turn["warning"] for turn in turns] == [warning] * 2
    staff = logged_in(User.objects.create_superuser("root"))
    for row in (agent, Turn.objects.first()):
        assert "Tools are off" in page_of(staff, row).text


def test_a_model_gets_longer_to_answer_than_an_agent_that_can_send_heartbeats(configure):
    configure(
        agents=[{"slug": "own", "backend": "external"}, {"slug": "model", "backend": "openai", "model": "m"}]
    )
    assert dict(Agent.objects.values_list("slug", "timeout_seconds")) == {"own": 120, "model": 300}

    staff = logged_in(User.objects.create_superuser("root"))
    form = staff.get(url(Agent, "add"), {"backend": "anthropic"}).context["adminform"].form
    assert form["timeout_seconds"].value() == 300
