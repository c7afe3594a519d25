"""The adaptive policy: which cache lifetime to use and how many refreshes pay, learned from gaps. Pure."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter, mul

from sessions_app.rules.keep_warm import LIFETIMES, MIN_TOKENS, Lifetime

_EndedGap = tuple[float, float, float, float]  # seconds, then tokens cached, reused and added
_OpenGap = tuple[float, float]  # seconds so far (infinite if it never will), tokens cached

# The prior is one imaginary conversation, with log-uniform pauses and a last gap that never ends.
PRIOR_TURNS = 10
PRIOR_SHORTEST_PAUSE = 10
PRIOR_LONGEST_PAUSE = 24 * 3600
_PRIOR_POINTS = 200
_PRIOR_PAUSES = [
    PRIOR_SHORTEST_PAUSE * (PRIOR_LONGEST_PAUSE / PRIOR_SHORTEST_PAUSE) ** ((point + 0.5) / _PRIOR_POINTS)
    for point in range(_PRIOR_POINTS)
]

RECENT_GAPS = 20_000


@dataclass(frozen=True)
class Gap:
    """From the start of one real request to the start of the next. Refreshes do not end it.

    A session's first request counts as a gap of no length with nothing cached, for what it writes.
    """

    seconds: float  # so far, if it has not ended; infinite if it never will
    ended: bool
    cached: int  # the prompt's tokens at its start, which is what each refresh reads
    reused: int = 0  # of those, how many the next request began with
    added: int = 0  # what the next request had to write even with a warm cache


@dataclass(frozen=True)
class Rates:
    """Multiples of the input price. The defaults are Anthropic's usual ones."""

    read: float = 0.1
    write_5m: float = 1.25
    write_1h: float = 2.0

    def write(self, ttl: str) -> float:
        return {"5m": self.write_5m, "1h": self.write_1h}[ttl]


@dataclass(frozen=True)
class Plan:
    cache_ttl: str
    refreshes: Mapping[str, int]  # in one gap, for each lifetime


def learn(gaps: Iterable[Gap], rates: Rates, max_hours: float) -> Plan:
    """The plan that would have cost least. A tie goes to fewer refreshes and the shorter lifetime."""
    gaps = list(gaps)
    # Small prompts are never refreshed, but their cache misses still affect which lifetime is cheaper.
    large = _estimate([gap for gap in gaps if gap.cached >= MIN_TOKENS])
    small = _estimate([gap for gap in gaps if gap.cached < MIN_TOKENS])
    refreshes, costs = {}, {}
    for ttl, lifetime in LIFETIMES.items():
        write = rates.write(ttl)
        savings = _savings_by_count(large, lifetime, rates.read, write, max_hours)
        refreshes[ttl] = savings.index(max(savings))
        unrefreshed = sum(_cost_unrefreshed(each, lifetime, rates.read, write) for each in (large, small))
        costs[ttl] = unrefreshed - max(savings)
    return Plan(min(costs, key=costs.__getitem__), refreshes)


class ReturnEstimate:
    """When people come back: a Kaplan-Meier estimate, weighted by tokens and blended with a prior. Its token
    totals are those expected once every open gap has ended."""

    def __init__(self, ended: Sequence[_EndedGap], not_ended: Sequence[_OpenGap]) -> None:
        sizes = [gap[1] for gap in (*ended, *not_ended) if gap[1]]
        # With no gaps the prior still has a shape, but next to no weight beside another estimate.
        typical = sum(sizes) / len(sizes) if sizes else 1
        gaps = [
            *ended,
            *_prior(typical),
            *((seconds, cached, 0, 0) for seconds, cached in not_ended if seconds == math.inf),
        ]
        gaps.sort(key=itemgetter(0))
        self._seconds, cached, reused, added = zip(*gaps, strict=True)
        weights = _weights(self._seconds, cached, [gap for gap in not_ended if gap[0] < math.inf])
        self._cached_before = [0, *accumulate(map(mul, weights, cached))]
        self._reused_before = [0, *accumulate(map(mul, weights, reused))]
        self.sent: float = self._reused_before[-1] + sum(map(mul, weights, added))

    def idle_at(self, seconds: float) -> float:
        """Cached tokens of the gaps that last this long."""
        return self._cached_before[-1] - self._cached_before[bisect_left(self._seconds, seconds)]

    def reused_within(self, seconds: float) -> float:
        """Tokens reused by the requests that come no later than this."""
        return self._reused_before[bisect_right(self._seconds, seconds)]


def _prior(tokens: float) -> list[_EndedGap]:
    each = tokens * (PRIOR_TURNS - 1) / _PRIOR_POINTS
    first_write, last_gap = (0, 0, 0, tokens), (math.inf, tokens, 0, 0)
    return [first_write, *((pause, each, each, 0) for pause in _PRIOR_PAUSES), last_gap]


def _weights(lengths: Sequence[float], cached: Sequence[float], still_open: list[_OpenGap]) -> list[float]:
    """Kaplan-Meier as redistribution: an open gap's tokens are shared among the gaps known to be longer.

    The prior's endless gap is longer than any open one, so there is always one to take them.
    """
    cached_from = list(accumulate(reversed(cached)))[::-1]
    growth = [1.0] * len(lengths)
    open_longer = 0.0
    for seconds, tokens in sorted(still_open, reverse=True):
        first_longer = bisect_right(lengths, seconds)
        growth[first_longer] *= 1 + tokens / (cached_from[first_longer] + open_longer)
        open_longer += tokens
    return list(accumulate(growth, mul))


def _estimate(gaps: Sequence[Gap]) -> ReturnEstimate:
    return ReturnEstimate(
        ended=[(gap.seconds, gap.cached, gap.reused, gap.added) for gap in gaps if gap.ended],
        not_ended=[(gap.seconds, gap.cached) for gap in gaps if not gap.ended],
    )


def _cost_unrefreshed(returns: ReturnEstimate, lifetime: Lifetime, read: float, write: float) -> float:
    hits = returns.reused_within(lifetime.length.total_seconds())
    return hits * read + (returns.sent - hits) * write


def _savings_by_count(
    returns: ReturnEstimate, lifetime: Lifetime, read: float, write: float, max_hours: float
) -> list[float]:
    """The net saving of allowing 0, 1, 2... refreshes. It can fall and rise again, as around lunch."""
    length = lifetime.length.total_seconds()
    interval = (lifetime.length - lifetime.lead).total_seconds()
    hits_anyway = returns.reused_within(length)
    savings, refreshed, due = [0.0], 0.0, interval
    while due < max_hours * 3600:
        refreshed += returns.idle_at(due)
        rescued = returns.reused_within(due + length) - hits_anyway
        savings.append(rescued * (write - read) - refreshed * read)
        due += interval
    return savings
