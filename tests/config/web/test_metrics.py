import re

import pytest

from sessions_app.models import Webhook
from sessions_app.models.pulse import record_pulse
from tests.fakes.model import Refusal
from tests.fakes.platform import BLOCKED, RateLimited
from tests.fakes.receiver import FakeReceiver
from tests.support.plans import indexes_used, plan_of, queries_of

GROWING = r"\w+_(turn|delivery|usageday|chat|session|job|webhooksend)"
# They hold only unfinished work.
SMALL_INDEXES = {"one_turn_per_slot", "turn_parked", "one_delivery_at_a_time_per_chat", "webhook_send_due"}


def test_metrics_show_what_waits_and_for_how_long(scrape, api, telegram, configure, clock, crash):
    configure(tenant={"max_running_turns": 1}, session_reset={"mode": "idle", "idle_minutes": 1})
    session = api.say("hello", "idle")["session"]
    api.post("/jobs", {"schedule": "in 2m", "text": "stretch", "session_id": session["id"]})
    telegram.receive("in a dead worker's hands")
    crash()
    for chat in "ab":
        api.say("parked", chat)
    telegram.receive("/status")
    with FakeReceiver() as receiver:
        webhook = api.post("/webhooks", {"url": receiver.url}).json()
    api.post(f"/webhooks/{webhook['id']}/test")
    record_pulse("beat")
    clock.advance(minutes=10)

    found = scrape()

    ages = {
        "turns": 570,
        "turns_over_cap": 600,
        "deliveries": 600,
        "jobs": 480,
        "webhooks": 600,
        "resets": 540,
    }
    assert found["queue_age_seconds"] == pytest.approx(ages, abs=14)
    assert found["queue_length"] == dict.fromkeys(ages, 1) | {"turns_over_cap": 2}
    assert found["turns_running"] == {"acme": 1}
    never_seen = dict.fromkeys(["turns", "deliveries", "webhooks", "sweeps"], float("inf"))
    assert found["pulse_age_seconds"] == pytest.approx({"beat": 600, **never_seen}, abs=14)

    Webhook.objects.update(disabled_at=webhook["created_at"])
    assert scrape()["queue_age_seconds"]["webhooks"] == 0


def test_metrics_show_turns_failures_and_tokens(scrape, telegram, rival, model, clock, workers):
    telegram.receive("slow", chat="1")
    clock.advance(seconds=100)
    workers.run()
    telegram.fake.script(BLOCKED)
    telegram.say("blocked", chat="2")
    rival.say("hello")
    model.script(Refusal(400, "No."))
    telegram.fake.script(RateLimited(3600))
    telegram.say("refused", chat="3")

    found = scrape()

    assert found["turns_recent"] == {"completed": 3, "failed": 1}
    assert found["turn_seconds"] == pytest.approx({"0.5": 0, "0.9": 100, "0.99": 100}, abs=14)
    assert found["delivery_failures"] == {"telegram failed acme": 1, "telegram pending acme": 1}
    assert (found["tokens_total"]["human acme input"], found["tokens_total"]["human acme output"]) == (
        200,
        20,
    )

    clock.advance(minutes=6)
    later = scrape()
    assert later.keys().isdisjoint({"turns_recent", "turn_seconds"})
    assert later["delivery_failures"] == {"telegram pending acme": 1}
    assert later["tokens_total"] == found["tokens_total"]


def test_latency_is_told_by_tenant_and_by_where_it_arose(
    scrape, telegram, rival, clock, workers, slow_answer
):
    rival.say("hello")
    telegram.fake.script(RateLimited(40))
    telegram.receive("hello")
    clock.advance(seconds=100)
    finish = slow_answer()
    clock.advance(seconds=20)
    finish()
    clock.advance(seconds=41)
    workers.sweep()

    found = scrape()

    medians = {name: found[f"{name}_seconds"]["0.5 acme"] for name in ("answer", "model_call", "delivery")}
    assert medians == pytest.approx({"answer": 161, "model_call": 20, "delivery": 41}, abs=9)
    assert found["answer_seconds"]["0.5 rival"] < 9
    assert found["deliveries_recent"] == {"telegram sent acme": 1}


def test_a_failure_that_a_fallback_hides_from_the_user_is_counted(scrape, telegram, configure, model):
    spare = {"backend": "openai", "model": "m2", "base_url": model.base_url, "api_key": model.api_key}
    configure(models=[{"slug": "spare", **spare}], agents=[{"fallbacks": ["spare"]}])
    model.script(Refusal(401, "No."))
    telegram.say("hello")
    model.script(Refusal(400, "No."))
    telegram.say("hello", chat="2")

    found = scrape()

    assert found["model_calls_recent"] == {"bad_key acme": 1, "ok acme": 1, "bad_request acme": 1}
    assert found["fallback_turns_recent"] == {"spare acme": 1}
    assert found["tenant_turns_recent"] == {" completed acme": 1, "bad_request failed acme": 1}


def test_budgets_are_measured_in_each_tenants_own_day(scrape, api, rival, configure, clock):
    configure(tenant={"timezone": "Pacific/Auckland"}, budget={"daily_tokens": 220, "monthly_tokens": 440})
    rival.patch("/budget", {"daily_tokens": 0})
    api.say("110 tokens")
    assert scrape()["budget_used_ratio"] == {
        "daily_tokens tenant acme": 0.5,
        "monthly_tokens tenant acme": 0.25,
        "daily_tokens tenant rival": 1,
    }

    clock.advance(hours=2)
    ratios = scrape()["budget_used_ratio"]
    assert (ratios["daily_tokens tenant acme"], ratios["monthly_tokens tenant acme"]) == (0, 0.25)


def test_tokens_keep_counting_as_days_pass(scrape, api, clock):
    for count in range(1, 6):
        api.say("hello")
        assert [scrape()["tokens_total"]["human acme input"] for _ in range(2)] == [100 * count] * 2
        clock.advance(days=1)


def test_a_scrape_reads_no_growing_table_whole_and_nothing_once_for_each_tenant(
    scrape, telegram, configure, apply
):
    configure(budget={"daily_tokens": 10**6})
    telegram.say("hello")
    queries = queries_of(scrape)

    growing = [sql for sql in queries if re.search(f'FROM "{GROWING}"', sql)]
    assert len(growing) > 10
    for sql in growing:
        whole = {name.removeprefix("all of ") for name in indexes_used(sql) if name.startswith("all of ")}
        assert {
            one for one in whole if not re.match("sessions_app_(tenant|webhook)_", one)
        } <= SMALL_INDEXES, sql
        assert not re.search(rf"(Seq Scan on|SCAN) {GROWING}(?! USING)\b", plan_of(sql)), sql

    for slug in "abc":
        apply({"tenant": {"slug": slug}, "agents": [{"backend": "echo"}], "budget": {"daily_cost": 1}})
    assert len(queries_of(scrape)) <= len(queries) + 1  # for the agents under a limit in money
