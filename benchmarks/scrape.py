"""Time a scrape of /metrics on a large install.

    python -m benchmarks.scrape postgres://127.0.0.1/postgres

Each tenant has an agent, a named model, a channel, a budget in money and a year of usage. The messages are
those of the last 24 hours. Each two of them leave a turn and a delivery; their own rows, which no scrape
reads, are left out.
"""

import argparse
import json
import statistics
import time
from datetime import timedelta
from decimal import Decimal
from typing import Any

import time_machine

from benchmarks.install import install
from benchmarks.scratch import Database, scratch_database
from benchmarks.turns import timed


def seed(database: Database, tenants: int, messages: int) -> None:
    from django.db import transaction
    from django.utils import timezone

    from channels_app.models import Channel, Delivery
    from sessions_app.models import Agent, Budget, Chat, Contact, NamedModel, Session, Tenant, Turn, UsageDay
    from sessions_app.models.fields import NewId
    from sessions_app.scoping import all_tenants

    now, templates = timezone.now(), []
    long_ago = now - timedelta(days=400)
    with all_tenants(), transaction.atomic():
        for number in range(tenants):
            own: dict[str, Any] = {"tenant": (tenant := Tenant.objects.create(slug=f"t{number}"))}
            agent = Agent(**own, backend="openai", model="gpt-4o", fallbacks=["spare"]).insert()
            NamedModel(**own, slug="spare", backend="openai", model="gpt-4o-mini").insert()
            Channel(**own, slug="telegram", platform="telegram", mode="webhook", agent=agent).insert()
            Budget(**own, daily_cost=Decimal(5), monthly_cost=Decimal(100)).insert()
            chat = Chat(**own, agent=agent, channel="telegram", platform="telegram", chat_type="dm").insert()
            session = Session(
                **own,
                agent=agent,
                chat=chat,
                owner=Contact(**own).insert(),
                started_at=now,
                last_real_prompt_at=now,
            ).insert()
            Turn(**own, session=session, status="completed", model_calls=[[1.5, ""]]).insert()
            Delivery(**own, chat=chat, number=0, kind="answer", state="sent").insert()
            UsageDay(**own, day=long_ago.date(), agent="main", kind="human", input_tokens=1000).insert()
            templates.append(tenant.pk)

    def cast(column: str, kind: str) -> str:
        return f"CAST({column} AS {kind})" if database.is_postgres else column

    if database.is_postgres:
        database.execute("SET session_replication_role = replica")  # no check of each foreign key
        database.execute("SET TIME ZONE 'UTC'")
    days = [str((now - timedelta(days=back)).date()) for back in range(365)]
    database.plan((day, tenant_id) for day in days for tenant_id in templates)
    database.clone("sessions_app_usageday", "t.tenant_id", {"id": None, "day": cast("p.chat", "date")})

    count = messages // 2
    moments = (now - timedelta(days=number / count) for number in range(count))
    plan = (
        (
            NewId("").first_at(at) + f"{number:024x}",
            templates[number % tenants],
            str(number + 1),
            f"{at:%F %T}",
        )
        for number, at in enumerate(moments)
    )
    database.plan(plan, "number", "at")

    times = dict.fromkeys(("created_at", "finished_at"), cast("p.at", "timestamptz"))
    database.clone("sessions_app_turn", "t.tenant_id", {"id": "'trn' || p.chat", **times})
    ids = {"id": "'dlv' || p.chat", "turn_id": "'trn' || p.chat", "number": cast("p.number", "bigint")}
    database.clone("channels_app_delivery", "t.tenant_id", ids | times)
    database.settle()


def measure() -> dict[str, Any]:
    from django.conf import settings
    from django.test import Client

    settings.THROUGHLINE_METRICS_TOKEN = "token"
    client, lines = Client(headers={"Authorization": "Bearer token"}), list[str]()

    def scrape() -> None:
        lines[:] = client.get("/metrics").content.decode().splitlines()

    first, before = timed(scrape), time.process_time()
    others = [timed(scrape) for _ in range(7)]
    computed = (time.process_time() - before) / len(others)
    [turns] = [line.split()[-1] for line in lines if line.startswith("throughline_turns_recent")]
    return {
        "first_ms": round(1000 * first),
        "median_ms": round(1000 * statistics.median(others)),
        "own_cpu_ms": round(1000 * computed),
        "series": sum(not line.startswith("#") for line in lines),
        "recent_turns": float(turns),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database_url")
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--messages", type=int, default=1_000_000)
    options = parser.parse_args()
    with scratch_database(options.database_url) as database:
        install(database)
        with time_machine.travel(time.time(), tick=False):  # or the last five minutes would empty meanwhile
            seed(database, options.tenants, options.messages)
            print(json.dumps(measure()))


if __name__ == "__main__":
    main()
