"""When a session resets and whether its user is told. Pure functions of facts and `now`."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sessions_app.clock import next_daily
from sessions_app.resets.policy import Policy

Reason = Literal["idle", "daily"]


@dataclass(frozen=True)
class Clocks:
    started_at: datetime
    last_real_prompt_at: datetime


@dataclass(frozen=True)
class Deadline:
    at: datetime
    reason: Reason


def next_reset(policy: Policy, clocks: Clocks) -> Deadline | None:
    """The earlier deadline, so that a sweep and a late message name the same reason."""
    deadlines = []
    if policy.mode in ("idle", "both"):
        deadlines.append(
            Deadline(clocks.last_real_prompt_at + timedelta(minutes=policy.idle_minutes), "idle")
        )
    if policy.mode in ("daily", "both"):
        zone = ZoneInfo(policy.timezone or "UTC")
        boundary = next_daily(clocks.started_at, time(policy.at_hour, policy.at_minute), zone)
        quiet = clocks.last_real_prompt_at + timedelta(minutes=policy.grace_minutes)
        deadlines.append(Deadline(max(boundary, quiet), "daily"))
    return min(deadlines, key=lambda deadline: deadline.at, default=None)  # idle wins a tie


def reset_reason(policy: Policy, clocks: Clocks, now: datetime) -> Reason | None:
    deadline = next_reset(policy, clocks)
    return deadline.reason if deadline and deadline.at <= now else None


def should_notify(policy: Policy, platform: str, *, had_activity: bool) -> bool:
    return had_activity and policy.notify and platform not in policy.notify_exclude_platforms
