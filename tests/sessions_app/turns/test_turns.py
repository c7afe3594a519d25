import itertools
import json
import threading

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from sessions_app.backends import retries
from sessions_app.models import Message, Session, Turn
from sessions_app.tasks import answer_turn
from sessions_app.turns import answer as answering
from sessions_app.turns import claim, leases
from sessions_app.turns.leases import RENEW_EVERY
from sessions_app.turns.suspects import Suspects
from tests.fakes.model import Refusal, Reply
from tests.fakes.server import wait_for
from tests.support.prompts import said

APOLOGY = "Sorry, I could not answer that. Please try again."


def test_messages_during_a_turn_are_answered_together_in_order(telegram, model, workers, slow_answer):
    telegram.receive("book dinner")
    finish = slow_answer("for how many?")
    for text in ("table for six", "on Friday", "make it eight"):
        telegram.receive(text)
    workers.sweep()
    assert len(model.calls) == 1
    finish()

    assert [said(call) for call in model.calls[1:]] == [
        ["book dinner", "for how many?", "table for six", "on Friday", "make it eight"]
    ]
    assert telegram.texts() == ["for how many?", "re: make it eight"]


def test_a_message_past_the_backlog_limit_is_refused_and_its_sender_told(
    telegram, model, settings, slow_answer
):
    settings.THROUGHLINE_MAX_WAITING_MESSAGES = 2
    telegram.receive("running")
    finish = slow_answer()

    replies = [telegram.say(text) for text in ("one", "two", "three")]
    finish()

    assert replies[:2] == [[], []]
    assert "limit of 2 waiting messages is reached, so I did not take this one" in replies[2][0]
    assert said(model.calls[-1])[-2:] == ["one", "two"]


def test_debounce_merges_a_burst(telegram, agent, model, clock, workers):
    agent.update(debounce_ms=5000)
    for text in ("one", "two", "three"):
        assert telegram.say(text) == []
        clock.advance(seconds=3)
        workers.sweep()
    clock.advance(seconds=3)
    workers.run()

    assert [said(call) for call in model.calls] == [["one", "two", "three"]]


def test_steady_typing_cannot_put_the_answer_off_for_ever(telegram, agent, model, clock, workers):
    agent.update(debounce_ms=5000)
    for _ in range(9):
        telegram.say("more")
        clock.advance(seconds=3)
    workers.run()
    assert len(model.calls) == 1


@pytest.mark.parametrize(("while_busy", "first_answer"), [("queue", ["re: 1"]), ("steer", [])])
def test_a_dead_workers_messages_are_all_answered_in_order(
    telegram, model, clock, workers, crash, agent, while_busy, first_answer
):
    agent.update(while_busy=while_busy)
    telegram.receive("1")
    crash()
    for text in "23456":
        telegram.receive(text)
    workers.sweep()
    assert model.calls == []

    clock.advance(seconds=31)
    workers.sweep()

    assert said(model.calls[-1]) == ["1", *first_answer, "2", "3", "4", "5", "6"]
    assert telegram.texts() == [*first_answer, "re: 6"]


def test_a_crash_resets_nothing_when_resets_are_off(telegram, api, configure, model, clock, workers, crash):
    configure(session_reset={"mode": "none"})
    telegram.say("one")
    telegram.receive("two")
    crash()
    clock.advance(days=3)
    telegram.receive("three")
    workers.sweep()

    assert telegram.texts() == ["re: one", "re: three"]
    assert said(model.calls[-1]) == ["one", "re: one", "two", "three"]
    assert [session["archived_at"] for session in api.sessions()] == [None]


def test_after_three_lost_leases_the_turn_fails_and_the_user_is_told(telegram, clock, workers, crash):
    telegram.receive("poison")
    for _ in range(3):
        crash(workers.sweep)
        clock.advance(seconds=31)
    workers.sweep()

    assert telegram.texts() == [APOLOGY]
    assert Turn.objects.get().error_code == "worker_lost"
    assert telegram.say("next") == ["re: next"]


@pytest.mark.parametrize("first", ["poison", "bystander"])
def test_a_turn_that_kills_its_worker_takes_no_other_with_it(api, rival, clock, monkeypatch, first):
    callers = {"poison": api, "bystander": rival}
    for name in sorted(callers, key=lambda name: name != first):
        callers[name].post("/messages", {"chat_id": "c1", "text": name})
    turns = list(Turn.objects.order_by("created_at"))
    poison = Turn.objects.get(tenant__slug="acme")

    for _ in range(6):
        monkeypatch.setattr(claim, "suspects", fresh := Suspects())  # a new process
        monkeypatch.setattr(answering, "suspects", fresh)
        claims = [one for turn in turns if (one := claim.claim_turn(turn.pk))]
        if poison not in [one.turn for one in claims]:
            for one in claims:
                with monkeypatch.context() as patch:
                    patch.setattr(answering, "claim_turn", lambda _, one=one: one)
                    answering.answer(one.turn.pk)
        clock.advance(seconds=31)

    assert dict(Turn.objects.values_list("tenant__slug", "error_code")) == {
        "acme": "worker_lost",
        "rival": "",
    }
    assert rival.sessions()[0]["status"] == "completed"


def test_tenants_take_turns_with_their_suspects():
    suspects = Suspects()
    assert [suspects.may_run(*one) for one in (("a", "a1"), ("b", "b1"), ("a", "a2"))] == [True, False, False]
    suspects.has_ended("a1")
    assert [suspects.may_run(*one) for one in (("a", "a2"), ("b", "b1"))] == [False, True]


def test_a_stop_frees_the_thread_that_waits_for_a_silent_model(telegram, model, workers, monkeypatch):
    monkeypatch.setattr(leases, "LOOK_EVERY_SECONDS", 0.02)
    monkeypatch.setattr("sessions_app.backends.streaming.CANCEL_GRACE_SECONDS", 0)
    model.script(Reply("never", hold=threading.Event()))
    telegram.receive("hello")
    worker = workers.run_in_background()
    wait_for(lambda: model.calls)

    telegram.receive("/stop")

    worker.join(10)
    assert not worker.is_alive()


def test_a_worker_that_outlives_its_lease_only_books_its_usage(
    telegram, api, clock, workers, slow_answer, monkeypatch
):
    monkeypatch.setattr(leases, "_renew", lambda held: None)
    telegram.receive("hello")
    finish = slow_answer("from the frozen worker")
    clock.advance(seconds=31)
    workers.sweep()
    finish()

    assert telegram.texts() == ["re: hello"]
    [session] = api.sessions()
    assert (session["total_tokens"], api.conversation(session)) == (220, ["hello", "re: hello"])


def test_a_live_worker_keeps_its_lease(telegram, model, clock, workers, slow_answer, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_EVERY", RENEW_EVERY)
    telegram.receive("hello")
    finish = slow_answer()
    for _ in range(2):
        clock.advance(seconds=20)
        wait_for(lambda: (Turn.objects.get().due_at - timezone.now()).total_seconds() > 20)
        workers.sweep()
    finish()

    assert (len(model.calls), telegram.texts()) == (1, ["slow answer"])


def test_a_stopped_turn_hangs_up_on_the_model(telegram, api, model, workers):
    model.script(Reply("a long story", cut="trickle"))
    telegram.receive("hello")
    worker = workers.run_in_background()
    wait_for(lambda: model.calls)
    telegram.say("/new")

    wait_for(lambda: not worker.is_alive())
    assert api.sessions()[0]["total_tokens"] > 0


def test_no_database_connection_is_held_during_the_model_call(telegram, monkeypatch):
    attempt, held = retries.get_backend("openai"), []

    def spy(*args):
        held.append(connection.connection is not None)
        return attempt(*args)

    monkeypatch.setattr(retries, "get_backend", lambda name: spy)
    telegram.say("hello")
    assert held == [False]


def test_many_workers_woken_at_once_ask_the_model_once(telegram, model, tenant):
    telegram.receive("hello")
    turn = Turn.objects.get()

    def work():
        answer_turn(tenant.pk, turn.pk)
        connection.close()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert (len(model.calls), Message.objects.count()) == (1, 2)


def test_a_failed_call_gives_one_apology_and_leaves_the_session_usable(telegram, api, provider):
    provider.script(*[Refusal(500, "internal detail")] * 3)

    assert telegram.say("one") == [APOLOGY]
    assert api.sessions()[0]["status"] == "failed"
    assert "internal detail" in Turn.objects.get().error
    assert telegram.say("two") == ["re: two"]
    assert said(provider.calls[-1]) == ["one", "two"]


@pytest.mark.parametrize(
    "refusal", [Refusal(401, "invalid api key"), Refusal(402, "Insufficient Balance")], ids=str
)
def test_a_bad_key_or_empty_balance_marks_the_agent_until_a_call_works(api, agent, provider, refusal):
    provider.script(refusal)
    api.say("one")
    agent.refresh_from_db()
    assert agent.unhealthy_since
    assert f"HTTP {refusal.status}" in agent.unhealthy_reason

    api.say("two")
    agent.refresh_from_db()
    assert (agent.unhealthy_since, agent.unhealthy_reason) == (None, "")


def test_a_passing_failure_does_not_mark_the_agent(api, agent, provider):
    provider.script(*[Refusal(503, "busy")] * 3)
    api.say("one")
    agent.refresh_from_db()
    assert agent.unhealthy_since is None


def test_reasoning_is_stored_and_replayed_but_never_delivered(telegram, api, provider):
    provider.script(Reply("the answer", reasoning="private \x00 thoughts"))

    assert telegram.say("one") == ["the answer"]
    assert telegram.say("two") == ["re: two"]

    assert Message.objects.get(content="the answer").reasoning == "private \ufffd thoughts"
    assert "thoughts" in json.dumps(provider.calls[1]["messages"][1])
    assert "thoughts" not in api.get(f"/sessions/{api.sessions()[0]['id']}/conversation").text


def test_each_request_extends_the_one_before(telegram, agent, provider):
    agent.update(system_prompt="Be brief.")
    provider.script(Reply("first", reasoning="hm"), Refusal(400, "no"))
    for text, name in [("one", "Ada"), ("two", "Ada B."), ("", "Ada"), ("three", "Bo")]:
        telegram.say(text, chat="-300", group=True, mention=True, sender_name=name)

    assert len(provider.calls) == 3
    for earlier, later in itertools.pairwise(provider.calls):
        shortened = later | {"messages": later["messages"][: len(earlier["messages"])]}
        assert json.dumps(shortened) == json.dumps(earlier)


def test_extra_body_and_headers_reach_the_model(api, configure, model):
    configure(
        agents=[{"extra_body": {"top_k": 5, "a": {"z": 1, "b": 2}}, "extra_headers": {"X-Team": "blue"}}]
    )
    api.say("hello")

    assert json.dumps(model.calls[0]["a"]) == '{"z": 1, "b": 2}'
    assert model.requests[0].headers["X-Team"] == "blue"


def test_a_private_model_address_is_not_called(api, model, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    api.say("hello")

    assert model.requests == []
    assert "THROUGHLINE_PRIVATE_HOSTS" in Turn.objects.get(status="failed").error


def test_a_lost_secret_key_is_named_and_can_be_repaired(api, configure, model, settings):
    settings.SECRET_KEY = "another"
    api.say("one")
    assert "SECRET_KEY" in Turn.objects.get().error

    configure(agents=[{"api_key": model.api_key}])
    api.say("two")
    assert api.sessions()[0]["status"] == "completed"


def test_secrets_stay_readable_under_a_fallback_key(api, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "another", [settings.SECRET_KEY]
    api.say("hello")
    assert api.sessions()[0]["status"] == "completed"


def test_the_database_refuses_a_second_open_session_or_running_turn(telegram, crash):
    telegram.receive("hello")
    crash()

    for model, changes in [(Session, {"number": 2}), (Turn, {})]:
        twin = model.objects.get()
        twin.pk, twin._state.adding = "twin", True
        vars(twin).update(changes)
        with pytest.raises(IntegrityError), transaction.atomic():
            twin.save()
