"""Time zones and wall-clock times."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError

from sessions_app.core.once import MadeOnce

CLOCK_SLACK = timedelta(seconds=5)  # by which two machines, or two readings, may differ


def zone_name(typed: str) -> str:
    """The IANA spelling of a zone typed in any letter case."""
    try:
        return _zone_names()[typed.strip().lower().replace(" ", "_")]
    except KeyError:
        raise ValidationError(f"Unknown time zone {typed!r}. Use a name such as Asia/Shanghai.") from None


@MadeOnce
def _zone_names() -> dict[str, str]:
    # "localtime" would mean the server's zone, which must change nothing.
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def moment_of(day: date, at: time, zone: ZoneInfo) -> datetime:
    """A skipped time means the moment after the gap; a repeated one, its first occurrence."""
    wall = datetime.combine(day, at, zone)
    late, early = wall.astimezone(UTC), wall.replace(fold=1).astimezone(UTC)
    if late <= early:
        return late
    offset_after_gap = late.astimezone(zone).utcoffset()
    while early.astimezone(zone).utcoffset() != offset_after_gap:
        early += timedelta(minutes=1)
    return early


def next_daily(after: datetime, at: time, zone: ZoneInfo) -> datetime:
    day = after.astimezone(zone).date()
    while (moment := moment_of(day, at, zone)) <= after:
        day += timedelta(days=1)
    return moment


def local_time(moment: datetime, zone: str) -> str:
    """As a person is told the time."""
    return f"{moment.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M} {zone}"


def local_stamp(moment: datetime, zone: str) -> str:
    """As a model is told the time."""
    return f"{moment.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M} {zone}"


def iso_utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
