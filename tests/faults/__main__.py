"""Send traffic through a cluster while its parts fail, and judge it at the fake platforms and models."""

import argparse
import random
import shutil
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from tests.fakes.mcp_office import office_server
from tests.fakes.server import wait_for
from tests.faults import checker, people
from tests.faults.cluster import Cluster
from tests.faults.mishaps import Mishaps
from tests.faults.outside import MODEL_TIMEOUT_SECONDS, UnreliableFeishu, UnreliableModel, UnreliableTelegram
from tests.faults.record import Record, tokens
from tests.faults.rogue import Rogue
from tests.faults.sabotage import SABOTAGES
from tests.faults.services import Postgres, Redis

_TENANTS, _TENANTS_WITH_TOOLS = 5, 2
_LONGEST_RECOVERY_SECONDS = 150
_TENANTS_WITH_FALLBACK, _PROVIDER_DOWN_SECONDS = {0, 1, 3}, 60
_KEY = "the-api-key-of-the-tenant-{}"


@dataclass(frozen=True)
class Size:
    messages: int
    chats: int
    seconds: int
    rounds: int  # of each fault but the freeze
    freeze_seconds: int
    rogue_burst: int


LONG = Size(50_000, 1000, 4800, 9, 70, 10)  # at a rate that leaves two cores room to catch up
FULL = Size(10_000, 500, 720, 3, 70, 10)  # frozen past a delivery's lease as well as a turn's
SHORT = Size(400, 50, 50, 1, 36, 3)


def tenant_file(number, fake, model, spare, shop, size):
    """Sessions expire after a minute's silence, or at a daily boundary that falls inside the run."""
    boundary = datetime.now(UTC) + timedelta(seconds=60 + number * size.seconds // _TENANTS // 2)
    daily = {"mode": "daily", "at_hour": boundary.hour, "at_minute": boundary.minute}
    agent, second = (
        {"backend": "openai", "model": "m1", "base_url": one.base_url, "api_key": one.api_key}
        | {"timeout_seconds": MODEL_TIMEOUT_SECONDS}
        for one in (model, spare)
    )
    agent |= {"fallbacks": ["spare"]} if number in _TENANTS_WITH_FALLBACK else {}
    agent |= {"mcp_config": shop.config} if number < _TENANTS_WITH_TOOLS else {}
    channel = {"platform": fake.platform, "api_base": fake.url, "credentials": fake.credentials}
    return {
        "tenant": {"slug": f"t{number}"},
        "api_keys": [{"name": "jobs", "key": _KEY.format(number)}],
        "agents": [agent],
        "models": [second | {"slug": "spare"}],
        "channels": [channel | {"access": "open"}],
        "session_reset": daily if number >= 2 else {"mode": "idle", "idle_minutes": 1},
    }


def harm(mishaps, size, dice, start):
    """Workers are lost early in each round, so that the run need not wait long for their leases."""
    plan = []
    for number in range(size.rounds):
        rest = ["kill_web", "kill_beat", "flush_redis", "restart_redis", "restart_postgres"]
        plan += ["kill_worker", *["freeze_worker"] * (number == 0), *dice.sample(rest, len(rest))]
    for number, name in enumerate(plan):
        time.sleep(max(start + size.seconds * (number + 0.5) / (len(plan) + 1) - time.monotonic(), 1))
        print(f"{time.monotonic() - start:5.0f} s  {name}", flush=True)
        getattr(mishaps, name)(dice.randrange(2))
    mishaps.thaw.join()


def take_down(providers, after_seconds):
    for is_down, wait in ((True, after_seconds), (False, _PROVIDER_DOWN_SECONDS)):
        time.sleep(wait)
        for provider in providers:
            provider.is_down = is_down


def run(size, seed, sabotage, stack, folder):
    dice, record, answering = random.Random(seed), Record(), threading.Event()
    answering.set()
    postgres, redis = (
        stack.enter_context(Postgres(folder / "postgres")),
        stack.enter_context(Redis(folder / "redis")),
    )
    cluster = stack.enter_context(Cluster(folder, postgres.url, redis.url, sabotage))
    fakes, models, shop = [], [], stack.enter_context(office_server())
    for number in range(_TENANTS):
        platform = (UnreliableTelegram, UnreliableFeishu)[number % 2]
        fakes.append(stack.enter_context(platform(number, record, dice.random())))
        first, spare = (
            stack.enter_context(UnreliableModel(number, record, seed, answering))
            for seed in [dice.random()] * 2
        )
        spare.dice = first.dice  # so that a request still fails once at most
        models.append(first)
        fakes[-1].on_message = partial(people.read, fakes[-1], cluster.port, record)
        cluster.apply(tenant_file(number, fakes[-1], first, spare, shop, size))
    rogue = stack.enter_context(Rogue(cluster.port, record, size.rogue_burst))
    cluster.apply(rogue.tenant_file())
    cluster.start()
    wait_for(lambda: cluster.log.read_text().count("Starting the") == 6, timeout=120)

    # Every tenant has the same chat ids.
    chats = {f"{n % _TENANTS}.{100 + n // _TENANTS}": fakes[n % _TENANTS] for n in range(size.chats)}
    record.drops_repeats = {chat for chat, fake in chats.items() if fake.drops_repeats}
    for chat in dice.sample(list(chats), size.chats // 5):
        every = dice.randint(5, size.seconds // 5)
        people.schedule_job(chat, chats[chat], cluster.port, _KEY.format(chat[0]), every, record)
    rogue.start()
    start = time.monotonic()
    for chat, fake in chats.items():
        lines = people.script(chat, size.messages // size.chats, size.seconds, dice)
        given = (chat, lines, fake, cluster.port, record, start)
        threading.Thread(target=people.write, args=given, daemon=True).start()
    record.with_fallback = _TENANTS_WITH_FALLBACK
    going_down = [models[number] for number in _TENANTS_WITH_FALLBACK]
    threading.Thread(target=take_down, args=(going_down, size.seconds / 3), daemon=True).start()
    harm(Mishaps(cluster, postgres, redis, record, answering, size.freeze_seconds), size, dice, start)
    deadline = start + size.seconds + _LONGEST_RECOVERY_SECONDS
    found = wait_for_recovery(record, [*fakes, rogue], shop, size, deadline)
    found += checker.untried(record)
    found += [("process ended", part) for part in cluster.ended_by_themselves()]
    report(record, sum((one.dice.given for one in fakes + models), Counter()), time.monotonic() - start)
    return found


def wait_for_recovery(record, fakes, shop, size, deadline):
    """Waits until nothing is owed and the chats are quiet, since a repeat would come last."""
    while True:
        time.sleep(2)
        for fake in fakes:
            fake.look()
        record.deleted = [given["name"] for tool, given in list(shop.calls) if tool == "delete_customer"]
        unposted = size.messages - sum(map(len, list(record.acknowledged.values())))
        found = [("not acknowledged", f"{unposted} messages")] if unposted else []
        found += checker.breaches(record)
        latest = max((shown[-1].at for shown in record.shown.values()), default=0)
        if (not found and time.monotonic() - latest > 4) or time.monotonic() > deadline:
            return found


def report(record, refusals, seconds):
    chats = [checker.without_repeats(shown) for shown in record.shown.values()]
    texts = [text for texts, _ in chats for text in texts]
    written = [text for texts in record.acknowledged.values() for text in texts]
    resumed, without_redis = checker.resume_seconds(record), checker.posts_during(record, "Redis down")
    figures = {
        "seconds": round(seconds),
        "messages acknowledged": f"{len(written)} in {len(record.acknowledged)} chats",
        "duplicates posted": sum(post.status == 200 for post in record.posts)
        - len(written)
        - len(record.decided),
        "/new": written.count("/new"),
        "reminders": sum(text.startswith("/remind") for text in written),
        "job runs": sum(record.jobs.values()),
        "reset notices": sum("automatically" in text for text in texts),
        "apologies": sum("Sorry" in text for text in texts),
        "provider down": f"{len(record.turned_away)} calls turned away",
        "previews": f"{len(record.previews)} updates",
        "approvals": f"{len(record.decided)} asked, {len(record.approved)} given, {len(record.deleted)} ran",
        "files": sum(len(tokens(text, "f")) for text in texts),
        "repeated sends": sum(len(repeats) for _, repeats in chats),
        "turns resumed": f"{len(resumed)}, the slowest after {max(resumed, default=0):.1f} s",
        "with Redis down": f"{len(without_redis)} webhooks, "
        f"the slowest {max((post.seconds for post in without_redis), default=0):.2f} s",
        "with PostgreSQL down": dict(
            Counter(post.status for post in checker.posts_during(record, "PostgreSQL down"))
        ),
        "misbehaving tenant": dict(Counter(f"{what} {status}" for what, status in record.by_rogue)),
        "faults": dict(Counter(fault.name for fault in record.faults) + refusals),
    }
    for name, figure in figures.items():
        print(f"{name:<24}{figure}")


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    for name, size in (("--short", SHORT), ("--long", LONG)):
        about = f"{size.messages} messages, not {FULL.messages}"
        parser.add_argument(name, dest="size", action="store_const", const=size, default=FULL, help=about)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--break", dest="sabotage", nargs="+", choices=SABOTAGES, default=[], help="on purpose"
    )
    parser.add_argument("--log", type=Path, help="keep the cluster's log here")
    options = parser.parse_args()
    settings.configure()  # the fake Feishu reads uploads with Django's parser
    with TemporaryDirectory() as folder, ExitStack() as stack:
        found = run(options.size, options.seed, ",".join(options.sabotage), stack, Path(folder))
        if options.log:
            shutil.copy(Path(folder) / "cluster.log", options.log)
    for kind, count in Counter(kind for kind, _ in found).items():
        print(f"BREACH {kind}, {count} times:", *[one for its, one in found if its == kind][:5], sep="\n  ")
    print("The promises were broken." if found else "Every promise was kept.")
    return bool(found)


sys.exit(main())
