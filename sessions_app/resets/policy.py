"""A reset policy and its dict form."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from rest_framework import serializers

from sessions_app.validation import Choice, Flag, StrictSerializer, TimeZone, Words

MODES = ("none", "idle", "daily", "both")
_TEN_YEARS_IN_MINUTES = 10 * 365 * 24 * 60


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
