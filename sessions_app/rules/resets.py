"""When a session resets: the policy, and the rules that apply it. Pure."""

from dataclasses import asdict, dataclass
from datetime import datetime, time, timedelta
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from rest_framework import serializers

from sessions_app.core.clock import next_daily
from sessions_app.core.validation import Choice, Flag, StrictSerializer, TimeZone, Words

MODES = ("none", "idle", "daily", "both")
_TEN_YEARS_IN_MINUTES = 10 * 365 * 24 * 60

Reason = Literal["idle", "daily"]


class PolicyFields(StrictSerializer):
    mode = Choice(MODES, required=False)
    idle_minutes = serializers.IntegerField(min_value=1, max_value=_TEN_YEARS_IN_MINUTES, required=False)
    at_hour = serializers.IntegerField(min_value=0, max_value=23, required=False)
    at_minute = serializers.IntegerField(min_value=0, max_value=59, required=False)
    timezone = TimeZone(required=False, allow_blank=True)
    grace_minutes = serializers.IntegerField(min_value=0, max_value=24 * 60, required=False)
    notify = Flag(required=False)
    notify_exclude_platforms = Words(required=False)
    carry_over = Flag(required=False)


@dataclass(frozen=True)
class Policy:
    mode: str = "idle"
    idle_minutes: int = 1440
    at_hour: int = 4
    at_minute: int = 0
    timezone: str = ""  # empty means the tenant's
    grace_minutes: int = 0
    notify: bool = True
    notify_exclude_platforms: tuple[str, ...] = ("api_server", "webhook")
    carry_over: bool = False

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """Missing and null keys take the defaults. Raises a `ValidationError` that names the field."""
        values = PolicyFields.read(data)
        if "notify_exclude_platforms" in values:
            values["notify_exclude_platforms"] = tuple(values["notify_exclude_platforms"])
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            "timezone": self.timezone or None,
            "notify_exclude_platforms": list(self.notify_exclude_platforms),
        }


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
