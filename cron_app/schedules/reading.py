"""Reading a schedule as people and models write it. Pure; errors are in the active language."""

import math
import re
import unicodedata
from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils.translation import gettext as _

from cron_app.schedules.schedule import Schedule
from sessions_app.clock import moment_of, next_daily

LONGEST_SCHEDULE = 200  # characters
_TIMES_COMPARED = 65  # more than an hour can hold
_FURTHEST = timedelta(days=3660)
_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_UNIT_SECONDS = {
    "s|secs?|seconds?|秒钟?": 1,
    "m|mins?|minutes?|分钟?": 60,
    "h|hrs?|hours?|个?小时": 3600,
    "d|days?|天": 86400,
    "w|weeks?|周": 7 * 86400,
}
_AMOUNT = re.compile(rf"([0-9]{{1,9}}(?:\.[0-9]+)?|an?(?= ))? ?({'|'.join(_UNIT_SECONDS)})(?![a-z钟]) ?")
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_DAYS = {"day": "*", "weekday": "1-5", **{name: str(number) for number, name in enumerate(_WEEKDAYS)}}
_TIME_OF_DAY = re.compile(
    rf"(?:(?P<tomorrow>tomorrow |明天 ?)|every (?P<days>{'|'.join(_DAYS)}) |(?P<daily>每天 ?))?(?P<at>at )?"
    r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2}))? ?(?P<half>am|pm)?"
)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class BadSchedule(Exception):
    pass


class UnknownForm(BadSchedule):
    """It is no schedule at all, as against one with something wrong."""


def read_schedule(typed: str, zone: str, now: datetime, shortest: timedelta) -> Schedule:
    text = " ".join(unicodedata.normalize("NFKC", typed[: LONGEST_SCHEDULE + 1]).lower().split())
    schedule = _parse(text, ZoneInfo(zone), now) if len(typed) <= LONGEST_SCHEDULE else None
    if schedule is None:
        raise UnknownForm(
            _("That is not a schedule. Try “in 2h”, “every 30m”, “at 18:00”, “0 8 * * 1-5” or an ISO time.")
        )
    if (gap := _shortest_gap(schedule, now)) is not None and gap < shortest:
        raise BadSchedule(
            _("A job runs at most once in %(seconds)d seconds.") % {"seconds": shortest.total_seconds()}
        )
    first = schedule.next_after(now, zone)
    if first is None:
        raise BadSchedule(
            _("That schedule never fires.") if schedule.cron else _("That time is in the past.")
        )
    return schedule


def _shortest_gap(schedule: Schedule, now: datetime) -> timedelta | None:
    if not schedule.cron:
        return schedule.interval
    times = islice(CronSim(schedule.cron, now.astimezone(UTC)), _TIMES_COMPARED)
    return min((later - earlier for earlier, later in pairwise(times)), default=None)


def _parse(text: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    if text in _NAMED:
        return Schedule(cron=_NAMED[text])
    if found := _TIME_OF_DAY.fullmatch(re.sub(r"([ap])\.m\.?\Z", r"\1m", text)):
        return _time_of_day(found, zone, now)
    if found := re.fullmatch(r"in (.+)|(.+)后|(?:every |每隔?)(.+)", text):
        if (span := _duration(found[1] or found[2] or found[3])) is None:
            return None
        return Schedule(first_at=now + span, interval=span if found[3] else None)
    if _DATE.match(moment := text.removeprefix("at ").removeprefix("on ")):
        return _moment(moment, zone, now)
    if re.fullmatch(r"[0-9*][-0-9*/,]* [0-9*][-0-9*/,]*( [-\w*/,#]+){3}", text):
        return _cron(text, now)
    return None


def _duration(text: str) -> timedelta | None:
    seconds, position, last_size = 0.0, 0, math.inf
    text = text.replace(" and ", " ")
    while position < len(text):
        found = _AMOUNT.match(text, position)
        if not found or (position and not found[1]):
            return None
        size = next(size for unit, size in _UNIT_SECONDS.items() if re.fullmatch(unit, found[2]))
        if size >= last_size:  # in "20m 2 days left", the days are no part of it
            return None
        seconds += size * (float(found[1]) if found[1] and found[1][0].isdigit() else 1)
        position, last_size = found.end(), size
    if seconds > _FURTHEST.total_seconds():
        raise _too_far()
    return timedelta(seconds=round(seconds))


def _time_of_day(found: re.Match[str], zone: ZoneInfo, now: datetime) -> Schedule | None:
    if not (found["at"] or found["minute"] or found["half"]):
        return None
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    if minute > 59 or hour > (12 if found["half"] else 23):
        raise BadSchedule(_("There is no such date or time."))
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    if found["days"] or found["daily"]:
        return Schedule(cron=f"{minute} {hour} * * {_DAYS[found['days'] or 'day']}")
    if found["tomorrow"]:
        return Schedule(
            first_at=moment_of(now.astimezone(zone).date() + timedelta(days=1), time(hour, minute), zone)
        )
    return Schedule(first_at=next_daily(now, time(hour, minute), zone))


def _moment(text: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    if _DATE.fullmatch(text):
        raise BadSchedule(_("Add a time of day to the date."))
    if not re.fullmatch(r".{10}[t ][0-9:.]+(z|[-+][0-9:]+)?", text):
        return None
    try:
        typed = datetime.fromisoformat(re.sub(r"(?<=[t ])(?=[0-9]:)", "0", text).upper())
        moment = typed.astimezone(UTC) if typed.tzinfo else moment_of(typed.date(), typed.time(), zone)
    except (ValueError, OverflowError):
        raise BadSchedule(_("There is no such date or time.")) from None
    if moment - now > _FURTHEST:
        raise _too_far()
    return Schedule(first_at=moment)


def _cron(text: str, now: datetime) -> Schedule:
    try:
        CronSim(text, now)
    except CronSimError as error:
        raise BadSchedule(_("That cron expression cannot fire: %(problem)s.") % {"problem": error}) from None
    return Schedule(cron=text)


def _too_far() -> BadSchedule:
    return BadSchedule(_("That is more than ten years away."))
