"""Put load on the product's real processes.

python -m benchmarks.load webhooks postgres://127.0.0.1/postgres redis://127.0.0.1
python -m benchmarks.load idle sqlite://
"""

import argparse
import asyncio
import json
import statistics
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

import uvloop

from benchmarks.isolation import misbehaving, pollers
from benchmarks.rig import Rig, spread, steadily, until
from benchmarks.scratch import scratch_database
from benchmarks.streaming import streaming
from benchmarks.turns import seed, throughline
from config.environment import raise_open_file_limit

Figures = dict[str, Any]


async def webhooks(rig: Rig) -> Figures:
    """Each message starts a turn in a chat of its own. The worker is stopped while they arrive."""
    rig.apply(rig.outside.tenant("t"))
    rig.database.execute("CREATE TABLE bare (id bigserial PRIMARY KEY, body text)")
    ours, bare, chats = await rig.everything(), await rig.serve("bare"), range(1, 401)
    await asyncio.gather(rig.ask(ours, "t", 9999), bare.flood("t", chats))
    rounds = []
    for number in range(1, 5):
        await rig.pause_worker()
        rounds.append((await ours.flood("t", chats), await bare.flood("t", chats)))
        rig.resume_worker()
        await until(lambda: rig.outside.answers > number * len(chats))  # noqa: B023
    (first, _), *later = rounds
    rate, bare_rate = map(statistics.median, zip(*later, strict=True))
    return {
        "per_second": round(rate),
        "bare": round(bare_rate),
        "ratio": round(rate / bare_rate, 2),
        "new_chats_per_second": round(first),
    }


async def answers(rig: Rig) -> Figures:
    rig.apply(rig.outside.tenant("t"))
    caller = await rig.everything()
    await rig.ask(caller, "t", 1)
    await steadily(20, 200, lambda number: rig.ask(caller, "t", 1 + number))
    return spread(await steadily(20, 1200, lambda number: rig.ask(caller, "t", 1 + number % 200)))


async def in_flight(rig: Rig, model_seconds: float = 2, tenants: int = 1) -> Figures:
    slugs = [f"t{number}" for number in range(tenants)]
    for slug in slugs:
        rig.apply(rig.outside.tenant(slug, model_seconds, max_running_turns=1000))
    caller, count, connections = await rig.everything(), 600, 0
    await rig.ask(caller, slugs[0], 9999)
    await rig.pause_worker()
    await asyncio.gather(*[caller.flood(slug, range(1, count // tenants + 1)) for slug in slugs])
    rig.resume_worker()
    start, samples = time.perf_counter(), []
    while rig.outside.answers <= count:
        await asyncio.sleep(0.25)
        samples.append(rig.outside.calls_in_flight)
        connections = max(
            connections,
            rig.count("pg_stat_activity WHERE datname = current_database() AND application_name = 'worker'"),
        )
    return {
        "most_in_flight": rig.outside.most_calls_in_flight,
        "median_in_flight": statistics.median(samples),
        "turns_per_second": round(count / (time.perf_counter() - start)),
        "most_connections": connections,
        "peak_mb": rig.megabytes("worker", "VmHWM"),
    }


async def slow_in_flight(rig: Rig) -> Figures:
    return await in_flight(rig, model_seconds=15)


async def busy_tenants(rig: Rig) -> Figures:
    return await in_flight(rig, tenants=6)


async def neighbour(rig: Rig, model_seconds: float = 0) -> Figures:
    """The quiet tenant writes twice a second: alone, beside a flood, and beside what waits of it.

    The flood's messages arrive as fast as they are admitted, until 5,000 are unanswered.
    """
    for slug in ("quiet", "loud"):
        rig.apply(rig.outside.tenant(slug, model_seconds))
    caller = await rig.everything()

    async def measure() -> dict[str, int]:
        return spread(await steadily(2, 60, lambda number: rig.ask(caller, "quiet", 1 + number % 30)))

    def queued() -> int:
        return rig.count("sessions_app_turn WHERE status = 'queued'")

    async def flood() -> None:
        first = 100
        while queued() < 5000:
            await caller.flood("loud", range(first, first := first + 500))

    await asyncio.gather(*[rig.ask(caller, "quiet", chat) for chat in range(1, 31)])
    alone = await measure()
    flooding = asyncio.create_task(flood())
    arriving = await measure()
    await flooding
    beside = await measure()
    return {
        "alone": alone,
        "while_they_arrive": arriving,
        "beside": beside,
        "ratio": round(beside["p50_ms"] / alone["p50_ms"], 2),
        "still_queued": queued(),
    }


async def slow_neighbour(rig: Rig) -> Figures:
    return await neighbour(rig, model_seconds=2)


async def expiry(rig: Rig) -> Figures:
    """Ten webhooks a second, from the boundary until the last session is archived."""
    store, boundary = throughline(rig.database), (datetime.now(UTC) + timedelta(minutes=2)).replace(second=0)
    daily = {"mode": "daily", "at_hour": boundary.hour, "at_minute": boundary.minute}
    rig.apply(rig.outside.tenant("t"))
    rig.apply({"tenant": {"slug": "store"}, "session_reset": daily})
    seed(store, 100_000, 0)
    caller = await rig.everything()
    await rig.ask(caller, "t", 1)
    await until(lambda: datetime.now(UTC) >= boundary)
    waits: list[float] = []
    while (archived := rig.count("sessions_app_session WHERE end_reason = 'daily'")) < 100_000:
        waits += await steadily(10, 50, lambda number: caller.post("t", 1 + number))
    return {
        "archived": archived,
        "seconds": (datetime.now(UTC) - boundary).seconds,
        "webhooks": spread(waits),
    }


async def idle(rig: Rig) -> Figures:
    rig.apply(rig.outside.tenant("t"))
    await rig.ask(await rig.serve("serve"), "t", 1)
    await asyncio.sleep(5)
    used = rig.cpu_seconds("serve")
    await asyncio.sleep(60)
    return {
        "mb": rig.megabytes("serve"),
        "percent_of_a_core": round((rig.cpu_seconds("serve") - used) / 0.6, 1),
    }


async def memory(rig: Rig) -> Figures:
    """50,000 turns of `serve`, in 5,000 chats, eight at a time."""
    rig.apply(rig.outside.tenant("t"))
    caller, sizes = await rig.serve("serve"), {}

    async def converse(first: int) -> None:
        for chat in range(first, 5001, 8):
            await rig.ask(caller, "t", chat)

    for _ in range(10):
        await asyncio.gather(*map(converse, range(1, 9)))
        sizes[rig.outside.answers] = rig.megabytes("serve")
    return {"mb_after_turns": sizes}


async def admin(rig: Rig) -> Figures:
    """In this process, with 100,000 sessions and a conversation of 10,000 messages."""
    seed(throughline(rig.database), 100_000, 0)
    from benchmarks.pages import time_pages

    return time_pages(rig.database)


MEASURES = {
    one.__name__: one
    for one in (
        webhooks,
        answers,
        in_flight,
        slow_in_flight,
        busy_tenants,
        neighbour,
        slow_neighbour,
        expiry,
        idle,
        memory,
        admin,
        misbehaving,
        pollers,
        streaming,
    )
}


async def _measure(name: str, rig: Rig) -> Figures:
    await rig.outside.start()
    return await MEASURES[name](rig)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("database_url")
    parser.add_argument("redis_url", nargs="?", default="")
    options = parser.parse_args()
    raise_open_file_limit()
    with scratch_database(options.database_url) as database, closing(Rig(database, options.redis_url)) as rig:
        print(json.dumps({"measure": options.measure, **uvloop.run(_measure(options.measure, rig))}))


if __name__ == "__main__":
    main()
