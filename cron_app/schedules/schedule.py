"""When a schedule fires. Pure."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

_MOST_COUNTED = 10_000


@dataclass(frozen=True)
class Schedule:
    """A cron expression; or a first moment, with an interval unless it fires once."""

    cron: str = ""
    first_at: datetime | None = None
    interval: timedelta | None = None

    @property
    def is_once(self) -> bool:
        return not self.cron and self.interval is None

    def next_after(self, moment: datetime, zone: str) -> datetime | None:
        if self.cron:
            times = (one.astimezone(UTC) for one in CronSim(self.cron, moment.astimezone(ZoneInfo(zone))))
            # From inside a repeated hour, cronsim offers that hour's first occurrence again.
            return next((one for one in times if one > moment), None)
        assert self.first_at
        if moment < self.first_at:
            return self.first_at
        if self.interval is None:
            return None
        return self.first_at + self.interval * ((moment - self.first_at) // self.interval + 1)

    def passed(self, due_at: datetime, now: datetime, zone: str) -> tuple[int, datetime]:
        """How many later due times have passed as well, and the latest due time of all."""
        if self.interval:
            count = (now - due_at) // self.interval
            return count, due_at + count * self.interval
        count, latest = 0, due_at
        while count < _MOST_COUNTED and (following := self.next_after(latest, zone)) and following <= now:
            count, latest = count + 1, following
        return count, latest
