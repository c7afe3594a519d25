import math
import random

import pytest

from sessions_app.keep_warm import adaptive
from sessions_app.keep_warm.adaptive import Gap, Plan, Rates, learn
from sessions_app.rules.keep_warm import MIN_TOKENS

MINUTE, HOUR = 60, 3600
TOKENS = 50_000
USUAL = Rates()
NONE = {"5m": 0, "1h": 0}


def back_after(seconds, times, *, tokens=TOKENS, added=0):
    return [Gap(seconds, ended=True, cached=tokens, reused=tokens, added=added)] * times


def away_for(seconds, times, *, tokens=TOKENS):
    return [Gap(seconds, ended=False, cached=tokens)] * times


def never_back(times, *, tokens=TOKENS):
    return away_for(math.inf, times, tokens=tokens)


def test_with_no_evidence_it_acts_like_the_fixed_policy():
    assert learn([], USUAL, 2) == Plan("1h", {"5m": 1, "1h": 2})


def test_with_no_evidence_and_a_long_cap_it_risks_less_than_half_a_miss():
    assert learn([], USUAL, 168).refreshes["1h"] * USUAL.read < (USUAL.write_1h - USUAL.read) / 2


def test_two_gaps_do_not_overturn_the_prior():
    plan = learn(never_back(2), USUAL, 2)
    assert (plan.cache_ttl, plan.refreshes["1h"]) == ("1h", 2)


def test_people_who_never_return_get_no_refreshes():
    assert learn(never_back(100), USUAL, 2).refreshes == NONE


def test_gaps_that_never_ended_count_against_those_that_did():
    returned = back_after(8 * MINUTE, 100)
    assert learn(returned + never_back(100), USUAL, 2).refreshes["5m"] == 1
    assert learn(returned + never_back(2000), USUAL, 2).refreshes["5m"] == 0


def test_a_lunch_break_is_bridged_although_the_earlier_refreshes_rescue_nobody():
    gaps = back_after(30, 1000) + back_after(40 * MINUTE, 300) + never_back(30)
    assert learn(gaps, USUAL, 2).refreshes["5m"] == 8


@pytest.mark.parametrize(("seconds", "refreshes"), [(300, 0), (301, 1), (575, 1), (576, 2)])
def test_each_refresh_adds_the_lifetime_less_the_lead(seconds, refreshes):
    assert learn(back_after(seconds, 500) + never_back(100), USUAL, 2).refreshes["5m"] == refreshes


def test_a_gap_that_has_only_just_opened_is_not_taken_for_a_departure():
    gaps = back_after(90 * MINUTE, 50) + never_back(50) + away_for(56 * MINUTE, 5000)
    assert learn(gaps, USUAL, 2).refreshes["1h"] == 1


def test_a_gap_open_for_longer_than_any_return_counts_against_refreshing():
    gaps = back_after(90 * MINUTE, 50) + away_for(30 * HOUR, 5000)
    assert learn(gaps, USUAL, 2).refreshes["1h"] == 0


@pytest.mark.parametrize(("max_hours", "refreshes"), [(0, 0), (2, 0), (2.75, 0), (2.76, 3), (168, 3)])
def test_no_refresh_is_planned_for_a_return_that_the_cap_puts_out_of_reach(max_hours, refreshes):
    gaps = back_after(3.5 * HOUR, 500) + never_back(100)
    assert learn(gaps, USUAL, max_hours).refreshes["1h"] == refreshes


def test_prompts_too_small_to_refresh_do_not_argue_for_refreshes():
    def planned(tokens):
        return learn(back_after(8 * MINUTE, 1000, tokens=tokens, added=5000) + never_back(100), USUAL, 2)

    assert planned(MIN_TOKENS) == Plan("5m", {"5m": 1, "1h": 0})
    assert planned(MIN_TOKENS - 1) == Plan("1h", NONE)


def test_a_return_that_reuses_nothing_is_not_worth_waiting_for():
    compacted = [Gap(8 * MINUTE, ended=True, cached=TOKENS, added=9000)] * 500
    assert learn(compacted + never_back(100), USUAL, 2).refreshes == NONE


def test_the_hour_is_chosen_only_while_it_saves_more_than_its_dearer_writes():
    pauses = back_after(45 * MINUTE, 100) + never_back(50)
    assert learn(pauses + back_after(20, 1000, added=500), USUAL, 2).cache_ttl == "1h"
    assert learn(pauses + back_after(20, 1000, added=20_000), USUAL, 2).cache_ttl == "5m"


def test_free_reads_bridge_every_gap_within_the_cap():
    assert learn(back_after(2 * HOUR, 1) + never_back(500), Rates(read=0), 2).refreshes == {"5m": 26, "1h": 2}


@pytest.mark.parametrize("rates", [Rates(0, 0, 0), Rates(1, 1, 1), Rates(1, 0.5, 0.5)])
def test_nothing_is_refreshed_unless_a_write_costs_more_than_a_read(rates):
    assert learn(back_after(8 * MINUTE, 500), rates, 168).refreshes == NONE


def test_gaps_without_tokens_teach_nothing():
    gaps = back_after(10, 5, tokens=0) + away_for(10, 5, tokens=0) + never_back(5, tokens=0)
    assert learn(iter(gaps), USUAL, 2) == learn([], USUAL, 2)


def random_gaps(rng):
    habits = [10 ** rng.uniform(1.5, 4.2) for _ in range(3)]
    gaps = never_back(rng.randint(1, 30)) + never_back(3, tokens=5000)
    for _ in range(150):
        seconds, cached = rng.choice(habits) * rng.uniform(0.7, 1.3), rng.randint(1000, 90_000)
        reused = cached if rng.random() < 0.9 else 0
        gaps.append(Gap(seconds, ended=True, cached=cached, reused=reused, added=rng.randint(0, 30_000)))
    rng.shuffle(gaps)
    return gaps


def simulated_cost(gap, ttl, allowed, rates, max_hours):
    length, lead, write = {"5m": (300, 25, rates.write_5m), "1h": (3600, 300, rates.write_1h)}[ttl]
    expiry, cost = length, gap.added * write
    for _ in range(allowed if gap.cached >= MIN_TOKENS else 0):
        due = expiry - lead
        if due > gap.seconds or due >= max_hours * HOUR:
            break
        expiry, cost = due + length, cost + gap.cached * rates.read
    return cost + gap.reused * (rates.read if gap.seconds <= expiry else write)


@pytest.fixture
def no_prior(monkeypatch):
    monkeypatch.setattr(adaptive, "_prior", lambda tokens: [(math.inf, 1e-6, 0, 0)])


@pytest.mark.usefixtures("no_prior")
@pytest.mark.parametrize("seed", range(20))
def test_the_plan_is_the_cheapest_of_all_when_each_is_simulated(seed):
    rng = random.Random(seed)
    gaps, rates, max_hours = random_gaps(rng), Rates(read=rng.choice([0.1, 0.025])), rng.choice([0.5, 2, 3])
    costs = {
        ttl: [sum(simulated_cost(gap, ttl, count, rates, max_hours) for gap in gaps) for count in range(most)]
        for ttl, most in {"5m": 42, "1h": 6}.items()
    }
    assert learn(gaps, rates, max_hours) == Plan(
        min(costs, key=lambda ttl: min(costs[ttl])),
        {ttl: by_count.index(min(by_count)) for ttl, by_count in costs.items()},
    )


@pytest.mark.usefixtures("no_prior")
@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_agrees_with_the_product_limit_formula(seed):
    rng = random.Random(seed)
    ended, still_open = ([(rng.randint(1, 30), rng.randint(1, 9)) for _ in range(40)] for _ in range(2))
    everyone = [*ended, *still_open, (math.inf, 5)]
    estimate = adaptive.ReturnEstimate([(*gap, gap[1], 0) for gap in ended], everyone[len(ended) :])
    idle = total = sum(tokens for _, tokens in everyone)
    for now in range(1, 32):
        assert estimate.idle_at(now) == pytest.approx(idle, rel=1e-4)
        at_risk = sum(tokens for seconds, tokens in everyone if seconds >= now)
        idle *= 1 - sum(tokens for seconds, tokens in ended if seconds == now) / at_risk
        assert estimate.reused_within(now) == pytest.approx(total - idle, rel=1e-4)
