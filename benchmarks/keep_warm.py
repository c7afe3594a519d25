"""Replays a trace of requests through the keep-warm policies and prints what their input would cost.

Costs are relative to a five-minute cache that is never refreshed (= 100). A refresh reads the whole
previous prompt. A prompt that shrank is a new prefix. A session's end is no return.
"""

import argparse
import codecs
import csv
import io
import math
import random
import re
import statistics
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))  # measure this checkout, whichever one is installed

from sessions_app.keep_warm.adaptive import RECENT_GAPS, Gap, Rates, learn  # noqa: E402
from sessions_app.rules import keep_warm  # noqa: E402

DEFAULT_TRACE = ROOT.parent / "shared" / "data" / "request-times.csv"
COLUMNS = ("session", "seconds", "prompt_tokens")
READ_PRICES = (0.1, 0.05, 0.025)
BASELINE_INTERVALS = {"5m": 270, "1h": 3300}
START = datetime(2000, 1, 1, tzinfo=UTC)

Request = tuple[float, int]  # seconds, prompt tokens
Session = Sequence[Gap]


class TraceError(Exception):
    pass


def read_trace(path: Path) -> list[Session]:
    """Sessions in the order of their first rows."""
    sessions: dict[str, list[Request]] = {}
    for line, (name, seconds, tokens) in _rows(_text(path)):
        if not name:
            raise TraceError(f"line {line}: session is empty")
        if not re.fullmatch(r"\d{1,12}(\.\d+)?([eE][-+]?0?\d)?", seconds):
            raise TraceError(f"line {line}: seconds is {seconds!r}; write a number such as 1234.5")
        if not re.fullmatch(r"\d{1,12}", tokens):
            raise TraceError(f"line {line}: prompt_tokens is {tokens!r}; write digits only, such as 12345")
        requests = sessions.setdefault(name, [])
        if requests and float(seconds) < requests[-1][0]:
            raise TraceError(f"line {line}: time runs backwards in session {name}; sort its rows by seconds")
        requests.append((float(seconds), int(tokens)))
    if not any(tokens for requests in sessions.values() for _, tokens in requests):
        raise TraceError("there are no requests with tokens in it")
    return [gaps_of(requests) for requests in sessions.values()]


def _text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise TraceError(f"{error.strerror}; give the path of a CSV of {', '.join(COLUMNS)}") from error
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TraceError(f"line {line}: the text cannot be decoded; save it as UTF-8") from error


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells in the order of COLUMNS."""
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        header = [name.lower() for name in next(rows, COLUMNS)]
        for column in COLUMNS:
            if header.count(column) != 1:
                raise TraceError(f"line {reader.line_num}: the header needs one column named {column}")
        for row in rows:
            if len(row) != len(header):
                raise TraceError(f"line {reader.line_num}: {len(row)} values for {len(header)} columns")
            yield reader.line_num, [row[header.index(column)] for column in COLUMNS]
    except csv.Error as error:
        raise TraceError(f"line {reader.line_num}: {error}") from error


def gaps_of(requests: Sequence[Request]) -> Session:
    gaps = [Gap(0, ended=True, cached=0, added=requests[0][1])]
    for (start, before), (end, after) in pairwise(requests):
        reused = before if after >= before else 0
        gaps.append(Gap(end - start, ended=True, cached=before, reused=reused, added=after - reused))
    return [*gaps, Gap(math.inf, ended=False, cached=requests[-1][1])]


def _cost(gap: Gap, ttl: str, rates: Rates, refreshes: int, *, warm: bool) -> float:
    write = rates.write(ttl)
    return (
        refreshes * gap.cached * rates.read + gap.reused * (rates.read if warm else write) + gap.added * write
    )


def _refreshes_needed(gap: Gap, ttl: str) -> int:
    beyond_expiry = gap.seconds - keep_warm.LIFETIMES[ttl].length.total_seconds()
    return max(math.ceil(beyond_expiry / BASELINE_INTERVALS[ttl]), 0) if gap.ended else 0


def baseline_cost(gap: Gap, ttl: str, rates: Rates, allowed: int) -> float:
    """Refreshes on a timer, with none of the rulebook's guards."""
    sent = min(int(gap.seconds // BASELINE_INTERVALS[ttl]), allowed) if gap.ended else allowed
    return _cost(gap, ttl, rates, sent, warm=_refreshes_needed(gap, ttl) <= allowed)


def clairvoyant_cost(gap: Gap, ttl: str, rates: Rates) -> float:
    return min(baseline_cost(gap, ttl, rates, allowed) for allowed in {0, _refreshes_needed(gap, ttl)})


def rulebook_cost(gap: Gap, ttl: str, rates: Rates, allowed: int | None) -> float:
    """The rulebook decides each refresh. `allowed` is None under the `fixed` policy."""
    length = keep_warm.LIFETIMES[ttl].length
    now, expires_at, sent = START, START + length, 0
    while (now - START).total_seconds() <= gap.seconds:
        facts = keep_warm.Facts(
            last_real_prompt_at=START,
            cache=keep_warm.Cache(ttl, expires_at, gap.cached),
            choice=True,
            refreshes_left=None if allowed is None else allowed - sent,
        )
        match keep_warm.decide(facts, now):
            case keep_warm.Nudge():
                expires_at, sent = now + length, sent + 1
            case keep_warm.Wait(until):
                now = until
            case keep_warm.Stop():
                break
    return _cost(gap, ttl, rates, sent, warm=gap.seconds <= (expires_at - START).total_seconds())


def adaptive_costs(sessions: Sequence[Session], rates: Rates) -> list[float]:
    """Each session's cost under the plan learned from the sessions before it."""
    ended: deque[Gap] = deque(maxlen=RECENT_GAPS)
    never_ended: list[Gap] = []
    costs = []
    for session in sessions:
        plan = learn([*ended, *never_ended], rates, keep_warm.Facts.max_hours)
        ttl = plan.cache_ttl
        costs.append(sum(rulebook_cost(gap, ttl, rates, plan.refreshes[ttl]) for gap in session))
        ended.extend(gap for gap in session if gap.ended)
        never_ended.extend(gap for gap in session if not gap.ended)
    return costs


def figures(sessions: Sequence[Session], rates: Rates, shuffles: int = 0) -> dict[str, float]:
    gaps = [gap for session in sessions for gap in session]
    totals = {
        "1h, no refresh": sum(baseline_cost(gap, "1h", rates, 0) for gap in gaps),
        "1h, two refreshes": sum(baseline_cost(gap, "1h", rates, 2) for gap in gaps),
        "clairvoyant limit": min(
            sum(clairvoyant_cost(gap, ttl, rates) for gap in gaps) for ttl in keep_warm.LIFETIMES
        ),
        "fixed policy, 1h": sum(rulebook_cost(gap, "1h", rates, None) for gap in gaps),
        "adaptive policy": sum(adaptive_costs(sessions, rates)),
    }
    if shuffles:
        orders = (random.Random(seed).sample(sessions, len(sessions)) for seed in range(shuffles))
        shuffled = [sum(adaptive_costs(order, rates)) for order in orders]
        totals["  shuffled, best"] = min(shuffled)
        totals["  shuffled, mean"] = statistics.mean(shuffled)
        totals["  shuffled, worst"] = max(shuffled)
    base = sum(baseline_cost(gap, "5m", rates, 0) for gap in gaps)
    return {name: 100 * total / base for name, total in totals.items()}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "path", nargs="?", type=Path, default=DEFAULT_TRACE, help=f"CSV of {', '.join(COLUMNS)}"
    )
    parser.add_argument("--shuffles", type=int, default=0, metavar="N", help="also replay N seeded orders")
    options = parser.parse_args(arguments)
    if options.shuffles < 0:
        parser.error("--shuffles cannot be negative")
    try:
        sessions = read_trace(options.path)
    except TraceError as error:
        sys.exit(f"{options.path}: {error}")
    print(f"{len(sessions)} sessions, {sum(len(session) - 1 for session in sessions)} requests")
    columns = [figures(sessions, Rates(read=price), options.shuffles) for price in READ_PRICES]
    print(f"{'read price':<20}" + "".join(f"{price:>8}" for price in READ_PRICES))
    for name in columns[0]:
        print(f"{name:<20}" + "".join(f"{column[name]:>8.2f}" for column in columns))


if __name__ == "__main__":
    main()
