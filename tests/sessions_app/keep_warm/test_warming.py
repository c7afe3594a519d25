import threading
from decimal import Decimal

import pytest

from sessions_app.keep_warm import nudging
from sessions_app.models import CacheGap, KeepWarm, Session, Turn
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import Refusal, Reply
from tests.fakes.server import wait_for

LONG = "word " * 19_000  # about 24,000 tokens
PRICES = {"input": 3, "output": 15, "cache_read": "0.3", "cache_write": 6}
KEEP_WARM = {"default": True, "cache_ttl": "1h"}


@pytest.fixture
def claude(agent, configure):
    with FakeAnthropic(caches=True) as fake:
        fake.respond = lambda body: "noted"
        connection = {"backend": "anthropic", "base_url": fake.base_url, "api_key": fake.api_key}
        configure(agents=[connection | {"keep_warm": KEEP_WARM, "prices": PRICES, "system_prompt": "Help."}])
        yield fake


@pytest.fixture
def vera(telegram, claude, api):
    """A session whose long conversation was last added to at 10:00."""
    telegram.say(LONG)
    return api.sessions()[0]


@pytest.fixture
def held_nudge(vera, claude, clock, workers):
    """A nudge is inside its call. Calling this lets it finish."""
    hold = threading.Event()
    claude.script(Reply(hold=hold))
    clock.advance(minutes=55, seconds=30)
    workers.send_sweeps()
    worker = workers.run_in_background()
    wait_for(lambda: len(claude.calls) == 2)

    def finish():
        hold.set()
        worker.join(30)

    return finish


def verdict(api, session):
    status = api.keep_warm(session)
    return status["state"], status["reason"]


def minute(moment):
    return moment and moment[11:16]


def refreshes(claude):
    return [call for call in claude.calls if call["max_tokens"] == 0]


@pytest.mark.parametrize("is_on", [True, False])
def test_a_user_back_after_100_minutes_reads_the_cache_only_if_it_was_kept_warm(
    vera, telegram, claude, api, idle, is_on
):
    api.patch(f"/sessions/{vera['id']}", {"keep_warm": is_on})
    idle(minutes=100)
    telegram.say("I am back")

    usage = claude.usages[-1]
    assert (usage["cache_read_input_tokens"] > 20_000) == is_on
    assert (usage["cache_creation_input_tokens"] > 20_000) != is_on
    assert api.keep_warm(vera)["ledger"]["misses_avoided"] == is_on


def test_a_nudge_repeats_the_last_request_and_shows_nowhere(vera, telegram, claude, api, configure, idle):
    configure(agents=[{"scheduling": True}])
    telegram.say("and now with a tool")
    before = api.refreshed(vera), api.conversation(vera), telegram.texts(), list(telegram.fake.typing)
    events = api.events()
    idle(minutes=56)

    real, nudge = claude.calls[-2:]
    assert real["tools"]
    assert nudge | {"stream": True} == real | {"max_tokens": 0}
    after = api.refreshed(vera)
    assert all(after[name] == before[0][name] for name in ("title", "status", "last_real_prompt_at"))
    assert (api.conversation(vera), telegram.texts(), telegram.fake.typing) == before[1:]
    assert api.events() == events


def test_the_status_follows_the_schedule_and_warming_ends_at_the_cap(vera, claude, api, idle):
    def status():
        shown = api.keep_warm(vera)
        times = ("next_check_at", "last_nudge_at", "last_submit_at", "last_real_prompt_at", "budget_ends_at")
        return shown["state"], shown["nudges"], *(minute(shown[name]) for name in times)

    assert status() == ("armed", 0, "10:55", None, "10:00", "10:00", "12:00")
    idle(minutes=56)
    assert status() == ("nudged", 1, "11:50", "10:55", "10:55", "10:00", "12:00")
    idle(minutes=65)
    assert status() == ("stopped", 2, None, "11:50", "11:50", "10:00", "12:00")
    idle(hours=10)
    assert len(refreshes(claude)) == 2
    assert [(event["type"], event["data"]) for event in api.events("keep_warm")] == [
        ("keep_warm.stopped", {"reason": "max_hours"})
    ]


def test_a_nudge_does_not_put_off_the_idle_reset(vera, claude, api, configure, idle):
    configure(session_reset={"idle_minutes": 90})
    idle(minutes=89)
    assert (len(refreshes(claude)), verdict(api, vera)) == (1, ("stopped", "resets_first"))
    idle(minutes=2)
    assert api.refreshed(vera)["end_reason"] == "idle"


def test_a_refresh_that_writes_the_cache_stops_the_warming_until_the_next_message(
    vera, telegram, claude, api, idle
):
    claude.cache.clear()
    idle(minutes=70)
    assert verdict(api, vera) == ("stopped", "refresh_missed")
    assert "wrote the cache instead of reading it" in telegram.say("/status")[0]

    telegram.say("hello")
    assert verdict(api, vera) == ("armed", "not_due")
    assert api.keep_warm(vera)["ledger"]["misses_avoided"] == 0


def test_nothing_is_sent_after_an_outage_that_outlasted_the_cache(vera, claude, api, clock, workers):
    clock.advance(minutes=61)
    workers.sweep()

    assert (refreshes(claude), verdict(api, vera)) == ([], ("stopped", "too_late"))


@pytest.mark.parametrize(
    ("happen", "reason"),
    [
        (lambda bot, api, configure, session: bot.say("/new"), "archived"),
        (lambda bot, api, configure, session: api.post(f"/sessions/{session['id']}/archive"), "archived"),
        (lambda bot, api, configure, session: (bot.say("more"), bot.say("/compact")), "compacted"),
        (lambda bot, api, configure, session: configure(budget={"daily_tokens": 100}), "budget"),
        (
            lambda bot, api, configure, session: configure(
                agents=[{"prices": None}], budget={"daily_cost": 5}
            ),
            "prices_unknown",
        ),
        (lambda bot, api, configure, session: configure(session_reset={"idle_minutes": 30}), "resets_first"),
        (lambda bot, api, configure, session: configure(agents=[{"model": "m2"}]), "settings_changed"),
        (
            lambda bot, api, configure, session: configure(agents=[{"backend": "openai", "api_key": None}]),
            "cannot_report",
        ),
        (
            lambda bot, api, configure, session: configure(channels=[{"slug": "telegram", "enabled": False}]),
            "channel_disabled",
        ),
    ],
)
def test_warming_stops_at_once(vera, telegram, claude, api, configure, workers, idle, happen, reason):
    happen(telegram, api, configure, vera)
    workers.sweep()
    assert verdict(api, vera) == ("stopped", reason)
    idle(hours=2)
    assert refreshes(claude) == []


def test_another_chat_using_up_the_budget_stops_it_and_a_higher_budget_arms_it(vera, api, workers):
    api.patch("/budget", {"daily_tokens": 30_000})
    api.say(LONG + "again")
    workers.sweep()
    assert verdict(api, vera) == ("stopped", "budget")

    api.patch("/budget", {"daily_tokens": None})
    workers.sweep()
    assert verdict(api, vera) == ("armed", "not_due")


def test_a_refused_key_stops_every_session_of_the_agent(vera, claude, api, clock, idle):
    clock.advance(minutes=20)
    other = api.say(LONG + "too")["session"]
    claude.script(Refusal(401, "invalid x-api-key"))
    idle(minutes=36)

    assert verdict(api, vera) == verdict(api, other) == ("stopped", "agent_unhealthy")
    idle(hours=2)
    assert len(refreshes(claude)) == 1


def test_a_failed_nudge_is_not_counted_and_is_retried_while_there_is_time(vera, claude, api, idle):
    claude.script(Refusal(529, "Overloaded"))
    idle(minutes=55, seconds=30)
    status = api.keep_warm(vera)
    assert (status["state"], status["reason"], status["nudges"]) == ("waiting", "nudge_failed", 0)
    assert "Overloaded" in status["error"]
    idle(minutes=1)
    assert api.keep_warm(vera)["nudges"] == 1

    claude.script(*[Refusal(529, "Overloaded")] * 9)
    idle(minutes=60)
    assert (len(refreshes(claude)), verdict(api, vera)) == (2 + 4, ("stopped", "too_late"))
    assert api.refreshed(vera)["status"] == "completed"


def test_a_running_turn_makes_it_wait(vera, telegram, claude, api, clock, workers):
    clock.advance(minutes=55, seconds=30)
    telegram.receive("one more thing")
    workers.lose_messages()
    Turn.objects.filter(status="queued").update(due_at=None)
    workers.sweep()

    assert (refreshes(claude), verdict(api, vera)) == ([], ("waiting", "working"))


def test_a_second_worker_does_not_nudge_again(held_nudge, vera, claude, api, configure, clock, workers):
    clock.advance(seconds=20)
    configure(session_reset={"idle_minutes": 2000})
    for choice in (False, True):
        api.patch(f"/sessions/{vera['id']}", {"keep_warm": choice})
    workers.sweep()
    held_nudge()

    assert (len(refreshes(claude)), api.keep_warm(vera)["nudges"]) == (1, 1)


def test_a_real_prompt_does_not_wait_for_a_nudge_and_is_not_overwritten_by_it(
    held_nudge, vera, telegram, api, clock
):
    clock.advance(seconds=50)
    assert telegram.say("I am back") == ["noted"]
    newer = api.keep_warm(vera)
    held_nudge()

    status = api.keep_warm(vera)
    assert (status["cache"], status["next_check_at"]) == (newer["cache"], newer["next_check_at"])
    assert minute(status["next_check_at"]) == "11:51"


@pytest.mark.parametrize("action", ["off", "archive", "delete"])
def test_nothing_stays_armed_if_the_session_goes_during_a_nudge(held_nudge, vera, api, action):
    path = f"/sessions/{vera['id']}"
    {
        "off": lambda: api.patch(path, {"keep_warm": False}),
        "archive": lambda: api.post(f"{path}/archive"),
        "delete": lambda: Session.objects.all().delete(),
    }[action]()
    held_nudge()

    assert not KeepWarm.objects.exclude(due_at=None).exists()
    assert api.get("/usage", kind="keep_warm").json()["total"]["cache_read_tokens"] > 20_000


def test_a_nudge_whose_worker_dies_is_made_by_another(vera, claude, api, idle, workers, clock, monkeypatch):
    def die(name):
        raise SystemExit

    clock.advance(minutes=55, seconds=10)
    with monkeypatch.context() as patch:
        patch.setattr("sessions_app.keep_warm.nudging.get_refresh", die)
        with pytest.raises(SystemExit):
            workers.sweep()
    idle(minutes=3)

    assert (len(refreshes(claude)), api.keep_warm(vera)["nudges"]) == (1, 1)


def test_who_gets_the_agents_default(claude, api, idle):
    first = api.start(LONG)
    spawned = api.start(LONG + "a", spawned_by=first["id"])
    chosen = api.start(LONG + "b", spawned_by=first["id"], keep_warm=True)
    assert [verdict(api, one)[0] for one in (first, spawned, chosen)] == ["armed", "off", "armed"]

    continued = api.continue_(spawned, "go on")
    assert verdict(api, continued)[0] == "armed"


def test_a_continuation_takes_over_the_warming_and_the_saving(claude, api, idle):
    parent = api.start(LONG)
    idle(minutes=100)
    child = api.continue_(parent, "go on")
    idle(minutes=56)

    assert verdict(api, parent) == ("stopped", "continued")
    assert (len(refreshes(claude)), api.keep_warm(child)["ledger"]["misses_avoided"]) == (2, 1)


def test_what_is_never_warmed(claude, telegram, api, configure, workers, idle):
    small = api.say("hello")["session"]
    job = api.post("/jobs", {"schedule": "@yearly", "prompt": LONG, "session_id": small["id"]}).json()
    api.post(f"/jobs/{job['id']}/run")
    workers.run()
    configure(agents=[{"keep_warm": {"cache_ttl": "5m"}}])
    api.say(LONG, chat_id="short-lived")
    telegram.receive("not answered yet")

    reasons = [api.keep_warm(session)["reason"] for session in api.sessions()]
    assert reasons == ["cold", "automation", "short_lifetime", "no_report"]
    idle(hours=2)
    assert refreshes(claude) == []


def test_a_back_end_that_cannot_report_says_so(telegram):
    telegram.say("hello")

    assert telegram.say("/keepwarm on") == [
        "Keep-warm: on, stopped (the openai back end does not say when its cache expires)"
    ]


def test_the_command_sets_the_choice_and_undo_keeps_it(vera, telegram, api, configure, idle):
    configure(agents=[{"keep_warm": {"default": False}}])
    assert telegram.say("/keepwarm") == ["Keep-warm: off"]
    assert telegram.say("/keepwarm maybe") == ["Send /keepwarm on, /keepwarm off or /keepwarm default."]
    assert telegram.say("/keepwarm ON")[0].splitlines() == [
        "Keep-warm: on, armed (no refresh is due yet)",
        "Next check: 2027-01-11 10:55 UTC. No refresh after 2027-01-11 12:00 UTC.",
    ]
    idle(minutes=56)
    assert "Refreshes: 1, the last at 2027-01-11 10:55 UTC" in telegram.say("/status")[0]
    telegram.say("/undo")
    assert api.sessions()[-1]["keep_warm"] is True
    assert telegram.say("/keepwarm off") == ["Keep-warm: off"]


def test_only_a_groups_admins_may_set_it(telegram, configure):
    configure(channels=[{"platform": "telegram", "group_control": "admins"}])
    group = {"chat": "-300", "group": True, "mention": True}
    telegram.say("hello", **group)

    assert "Only this bot's admins" in telegram.say("/keepwarm on", **group)[0]


def test_the_ledger_is_negative_until_a_miss_is_avoided(vera, telegram, claude, api, idle):
    cached = claude.usages[0]["cache_creation_input_tokens"]
    read, write = cached * Decimal("0.3") / 10**6, cached * Decimal(6) / 10**6
    idle(minutes=57)
    telegram.say("back before it would have expired")
    total = api.get("/keep-warm/ledger").json()["total"]
    assert (total["refreshes"], total["misses_avoided"], Decimal(total["net_saving"])) == (1, 0, -read)

    idle(minutes=100)
    telegram.say("back much later")
    total = api.get("/keep-warm/ledger").json()["total"]
    assert (total["refreshes"], total["misses_avoided"]) == (2, 1)
    assert Decimal(total["net_saving"]) == pytest.approx(write - 3 * read, rel=Decimal("0.01"))
    assert api.keep_warm(vera)["ledger"] == total
    assert [line["kind"] for line in api.get("/usage").json()["data"]] == ["human", "keep_warm"]


def test_without_prices_the_ledger_counts_tokens_and_no_money(vera, telegram, api, configure, idle):
    configure(agents=[{"prices": None}])
    idle(minutes=100)
    telegram.say("back")

    ledger = api.keep_warm(vera)["ledger"]
    assert ledger["avoided_tokens"] > 20_000
    assert ledger["refresh_cost"] is ledger["avoided_cost"] is ledger["net_saving"] is None


def learned_from(tenant, seconds, count=400):
    gap = {"seconds": seconds, "cached": 50_000, "reused": 50_000, "added": 20_000}
    CacheGap.objects.bulk_create(CacheGap(tenant=tenant, **gap) for _ in range(count))


def test_the_adaptive_policy_warms_a_five_minute_cache_for_people_who_soon_return(
    telegram, claude, api, tenant, configure, idle
):
    configure(agents=[{"keep_warm": {"policy": "adaptive"}}])
    learned_from(tenant, seconds=420)
    telegram.say(LONG)
    idle(minutes=7)
    telegram.say("back")
    assert claude.calls[0]["cache_control"]["ttl"] == "5m"
    assert claude.usages[-1]["cache_read_input_tokens"] > 20_000

    idle(hours=1)
    assert (len(refreshes(claude)), verdict(api, api.sessions()[0])) == (2, ("stopped", "does_not_pay"))


def test_the_adaptive_policy_learns_from_this_tenants_people_who_never_return(
    claude, api, rival, configure, idle
):
    configure(agents=[{"keep_warm": {"policy": "adaptive", "default": False}}])
    learned_from(Session.objects.get(pk=rival.start("hi")["id"]).tenant, seconds=4000)
    gone = Session.objects.get(pk=api.start(LONG)["id"])
    state = KeepWarm.objects.get()
    for _ in range(300):
        gone.pk = state.pk = Session().pk
        gone.archived_at, gone.end_reason = gone.created_at, "manual"
        gone.save(force_insert=True)
        state.save(force_insert=True)
    session = api.start(LONG + "more", keep_warm=True)
    idle(hours=2)

    assert (refreshes(claude), verdict(api, session)) == ([], ("stopped", "does_not_pay"))


def test_a_warm_session_keeps_its_lifetime_when_the_plan_changes(telegram, claude, tenant, configure, clock):
    configure(agents=[{"keep_warm": {"policy": "adaptive"}}])
    learned_from(tenant, seconds=3000)
    telegram.say(LONG)
    CacheGap.objects.all().delete()
    learned_from(tenant, seconds=20)
    for minutes in (20, 61):
        clock.advance(minutes=minutes)
        telegram.say("more")

    assert [call["cache_control"]["ttl"] for call in claude.calls] == ["1h", "1h", "5m"]


def test_switched_on_with_the_defaults_it_warms(claude, api, configure, idle):
    configure(agents=[{"keep_warm": None}])
    api.patch("/agents/main", {"keep_warm": {"default": True}})
    api.say(LONG)
    idle(hours=3)

    assert len(refreshes(claude)) == 2


def test_by_default_only_a_session_that_is_kept_warm_buys_the_hour(claude, api, configure, idle):
    configure(agents=[{"keep_warm": None}])
    session = api.say(LONG)["session"]
    assert api.keep_warm(session)["cache"]["ttl"] == "5m"

    api.say("/keepwarm on")
    api.say("one more")
    idle(minutes=20)
    assert (api.keep_warm(session)["cache"]["ttl"], len(refreshes(claude))) == ("5m", 1)

    api.say("back")
    idle(minutes=56)
    assert (api.keep_warm(session)["cache"]["ttl"], len(refreshes(claude))) == ("1h", 2)


def test_a_nudge_is_booked_although_the_database_went_down_during_it(vera, idle, outage, monkeypatch):
    monkeypatch.setattr(nudging, "_refresh", outage.begins_after(nudging._refresh))
    idle(minutes=56)

    assert (outage.is_over, Turn.objects.filter(kind=Turn.Kind.KEEP_WARM).count()) == (True, 1)
