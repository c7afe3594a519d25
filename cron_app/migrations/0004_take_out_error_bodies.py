"""Takes what servers said in their errors out of everything that is not a transcript, in all three apps.

The first release wrote its own cause, a colon, and then the server's words.
"""

import re
from collections.abc import Callable
from typing import Any

from django.db import migrations

from sessions_app.migrations._operations import update_each

_BATCH = 500
_REPORTED = "The external agent reported a failure."
_OWN_CODES = ("budget_exhausted", "private_address")
_BEFORE_THE_BODY = re.compile(
    r"answered (?:-?\d+|[\w.]+ with(?= ))|(?<=DingTalk )answered|ProtocolError|ProxyError"
)


def turns_cause(code: str, error: str) -> str:
    if code in ("reported", "nudge_failed"):
        return _REPORTED
    return error if code in _OWN_CODES else error.partition(": ")[0]


def platforms_cause(text: str) -> str:
    found = _BEFORE_THE_BODY.search(text)
    return text[: found.end()].removesuffix(" with") if found else text


def first_parts(text: str, count: int) -> str:
    return ": ".join(text.split(": ")[:count])


def runs_cause(run: Any) -> str:
    if run.cause.startswith(paused := "The job was paused before another attempt."):
        return paused
    if run.status not in ("failed", "running") or run.cause == "Its turn was interrupted.":
        return str(run.cause)
    return run.turn.cause if run.turn and run.turn.cause else "Its turn failed."


def rewrite(rows: Any, column: str, new_value: Callable[[Any], object]) -> None:
    """In batches by key, since SQLite cannot write to a table while it is being read."""
    rows, last = rows.order_by("pk"), None
    while batch := list((rows if last is None else rows.filter(pk__gt=last))[:_BATCH]):
        update_each(rows.model, column, [(row.pk, new_value(row)) for row in batch])
        last = batch[-1].pk


def take_out_bodies(apps: Any, schema_editor: Any) -> None:
    def having(model: str, column: str) -> Any:
        return apps.get_model(model).objects.exclude(**{column: ""})

    rewrite(
        having("sessions_app.Turn", "error"), "cause", lambda turn: turns_cause(turn.error_code, turn.error)
    )
    agents = having("sessions_app.Agent", "unhealthy_reason")
    rewrite(agents, "unhealthy_reason", lambda agent: first_parts(agent.unhealthy_reason, 2))
    events = apps.get_model("sessions_app.Event").objects.filter(type__startswith="delivery.", removed_by="")
    rewrite(events, "data", lambda event: event.data | {"error": platforms_cause(event.data["error"])})

    rewrite(having("channels_app.Delivery", "error"), "cause", lambda one: platforms_cause(one.error))
    channels = having("channels_app.Channel", "unhealthy_reason")
    rewrite(channels, "unhealthy_reason", lambda channel: platforms_cause(channel.unhealthy_reason))
    rewrite(having("channels_app.Connection", "error"), "error", lambda one: platforms_cause(one.error))
    log = having("channels_app.LogEntry", "detail")
    rewrite(log.filter(what="answer_failed"), "detail", lambda entry: first_parts(entry.detail, 2))
    of_platforms = log.filter(what__in=("not_sent", "not_stored", "disconnected"))
    rewrite(of_platforms, "detail", lambda entry: platforms_cause(entry.detail))

    runs = having("cron_app.Run", "cause").exclude(status__in=("succeeded", "silent", "missed"))
    rewrite(runs.select_related("turn"), "cause", runs_cause)
    undelivered = having("cron_app.Run", "delivery_error")
    rewrite(undelivered, "delivery_error", lambda run: platforms_cause(run.delivery_error))
    failing = having("cron_app.Job", "state_cause").filter(state_cause__contains=" runs failed in a row: ")
    rewrite(failing, "state_cause", lambda job: f"{first_parts(job.state_cause, 1)}.")


class Migration(migrations.Migration):
    dependencies = [("cron_app", "0003_join_twin_chats")]

    operations = [migrations.RunPython(take_out_bodies, migrations.RunPython.noop)]
