"""What a phrase says about a time, before it is resolved to a date."""

from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Literal

LAST = -1  # as a day of the month, or as which of a month's Mondays
WORKING_DAYS, WEEKEND = (0, 1, 2, 3, 4), (5, 6)


class DayPart(Enum):
    MORNING = auto()
    SMALL_HOURS = auto()
    MIDDAY = auto()
    AFTERNOON = auto()
    NIGHT = auto()
    MIDNIGHT = auto()


@dataclass(frozen=True)
class Clock:
    hour: int
    minute: int = 0  # negative in "ten to six"
    second: int = 0
    half: str = ""  # "a" or "p"
    part: DayPart | None = None
    is_padded: bool = False  # "09:00"
    is_digital: bool = False  # only figures, as in "6:30"; from a program, that is the 24-hour clock


@dataclass(frozen=True)
class Span:
    """Months and days go by the calendar, and seconds by elapsed time."""

    months: float = 0
    days: float = 0
    seconds: float = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.months + other.months, self.days + other.days, self.seconds + other.seconds)

    def __mul__(self, factor: float) -> "Span":
        return Span(self.months * factor, self.days * factor, self.seconds * factor)

    @property
    def total_seconds(self) -> float:
        return (self.months * 30 + self.days) * 86400 + self.seconds


SECOND, MINUTE, HOUR = Span(seconds=1), Span(seconds=60), Span(seconds=3600)
DAY, WEEK, MONTH, YEAR = Span(days=1), Span(days=7), Span(months=1), Span(months=12)


@dataclass(frozen=True)
class Said:
    """None and () mean that nothing was said about it."""

    cron: str | None = None
    moment: datetime | None = None
    clocks: tuple[Clock, ...] = ()
    part: DayPart | None = None
    zone: str | None = None  # as `zones.zone_named` takes it
    delay: Span | None = None

    days_ahead: int | None = None
    weekdays: tuple[int, ...] = ()  # Monday is 0
    which: Literal["this", "next"] | None = None  # of that weekday
    nth: int | None = None  # of that weekday in the month
    weeks_ahead: int | None = None
    month_days: tuple[int, ...] = ()
    month: int | None = None
    months_ahead: int | None = None
    year: int | None = None
    years_ahead: int | None = None
    may_be_swapped: bool | None = None  # 01/02
    is_iso_date: bool | None = None
    shift: Span | None = None  # "a week from" Friday

    every: Span | None = None
    needs_clock: bool | None = None  # "daily", as against "every 1d"
    repeats: bool | None = None  # it repeats with no interval stated, as in "Mondays"
    excepted: tuple[int, ...] = ()
    times: int | None = None
    lasting: Span | None = None
    start: "Said | None" = None
    end: "Said | None" = None

    @property
    def about(self) -> set[str]:
        """The names of the fields that are set."""
        return {field.name for field in fields(self) if getattr(self, field.name) not in (None, ())}

    @property
    def has_day(self) -> bool:
        return bool(self.about & DAY_FIELDS)

    @property
    def has_time(self) -> bool:
        return bool(self.about & {"cron", "moment", "clocks", "delay"})

    @property
    def is_repeat(self) -> bool:
        is_list = len(self.weekdays) > 1 and self.about & DAY_FIELDS == {"weekdays"}
        return is_list or bool(self.about & {"cron", "every", "repeats"})

    def joined(self, other: "Said") -> "Said | None":
        """None if they contradict each other."""
        changes = {}
        for name in other.about:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(theirs, tuple):
                theirs = tuple(dict.fromkeys(mine + theirs))
            elif name == "every" and DAY in (mine, theirs) and mine and (mine.seconds or theirs.seconds):
                theirs = mine if mine.seconds else theirs  # "every day, every 2 hours from 9 to 5"
            elif mine is not None and (mine != theirs or name == "delay"):
                return None
            changes[name] = theirs
        return replace(self, **changes)


DAY_FIELDS = {
    *("days_ahead", "weekdays", "which", "nth", "weeks_ahead", "month_days", "month", "months_ahead"),
    *("year", "years_ahead", "may_be_swapped", "is_iso_date", "shift"),
}
LIMIT_FIELDS = {"excepted", "times", "lasting", "start", "end"}


@dataclass(frozen=True)
class Context:
    now: datetime
    zone: str
    shortest: timedelta  # between two runs
    # A program's "6:30" is on the 24-hour clock, and its "tomorrow" goes by the calendar at any hour.
    is_literal: bool = False
    hint: DayPart | None = None  # what a reminder's text suggests, as "dinner" does
