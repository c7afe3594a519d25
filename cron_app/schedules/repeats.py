"""A schedule that repeats, and how many runs it has if it ends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from cron_app.schedules import refusals
from cron_app.schedules.clocks import ONE_DAY, as_time, times_of
from cron_app.schedules.days import after, day_of
from cron_app.schedules.once import days_meant, moment_meant, moment_on
from cron_app.schedules.said import DAY, DAY_FIELDS, LAST, MONTH, WEEK, Context, Said, Span
from cron_app.schedules.schedule import Schedule
from sessions_app.texts.speaking import say

_MAX_RUNS_COUNTED = 1000
_TICK = timedelta(microseconds=1)


def repeat_meant(said: Said, context: Context, zone: ZoneInfo) -> tuple[Schedule, int | None]:
    if said.cron:
        if said.about - {"cron", "zone", "times"}:
            raise refusals.which_one()
        return Schedule(cron=said.cron), said.times
    if said.about & {"moment", "delay", "days_ahead", "weeks_ahead", "months_ahead", "years_ahead", "year"}:
        raise refusals.how_often()
    if said.which or said.shift:
        raise refusals.how_often()
    every = said.every or (MONTH if said.nth else WEEK)
    is_plain = not (said.clocks or said.part or said.has_day or said.excepted or every.months)
    needs_clock = said.needs_clock and not every.seconds and not context.is_literal
    if is_plain and not needs_clock and not (said.start and said.start.about):
        interval = timedelta(seconds=round(every.total_seconds))
        schedule = Schedule(first_at=context.now + interval, interval=interval)
    elif every.seconds or every.days % 1 or every.months % 1:
        said, schedule = _within_the_day(said, every, context, zone)
    else:
        schedule = _by_the_calendar(said, every, context, zone)
    return _with_its_end(said, schedule, context, zone)


def _within_the_day(said: Said, every: Span, context: Context, zone: ZoneInfo) -> tuple[Said, Schedule]:
    """Also returns `said` without an end such as "until 5pm", which ends each day's runs and not the job."""
    step = timedelta(seconds=round(every.total_seconds))
    if step < timedelta(minutes=1) or said.about & DAY_FIELDS - {"weekdays"}:
        raise refusals.cannot_repeat()
    clocks = said.clocks + (said.end.clocks if said.end else ())
    if len(clocks) == 2 and (said.start or said.end):
        first, last = times_of(replace(said, clocks=clocks), context, context.now.astimezone(zone))
        said = replace(said, end=None if said.end and said.end.clocks else said.end)
    elif said.start and not (said.weekdays or said.excepted):
        first_at = moment_meant(replace(said.start, clocks=said.clocks, part=said.part), context, zone)
        return said, Schedule(first_at=first_at, interval=step)
    elif not clocks and not said.part and not ONE_DAY % step:
        first, last = timedelta(), ONE_DAY - step
    else:
        raise refusals.cannot_repeat()
    times = [first + step * count for count in range((last - first) // step + 1)]
    # Cron cannot say 9:00, 9:30, … 17:00, so that ends at 16:30.
    if not (fields := _time_fields(times) or _time_fields(times[:-1] if times[-1:] == [last] else [])):
        raise refusals.cannot_repeat()
    return said, _started(Schedule(cron=f"{fields} * * {_weekday_field(said)}"), said, context, zone)


def _by_the_calendar(said: Said, every: Span, context: Context, zone: ZoneInfo) -> Schedule:
    if said.end and said.end.clocks:
        raise refusals.which_one()
    times = times_of(said, context, context.now.astimezone(zone))
    if max(times) >= ONE_DAY and (said.has_day or said.excepted):
        raise refusals.which_midnight()
    if not (fields := _time_fields(times)):
        raise refusals.which_one()
    if said.start and said.start.has_day and not said.has_day and every != DAY:
        day = _first_day(said.start, context, zone)  # "monthly from 5 March"
        if every.months:
            said = replace(said, month_days=(day.day,), month=day.month if every.months == 12 else None)
        elif every.days % 7 == 0:
            said = replace(said, weekdays=(day.weekday(),))
    if every.months:
        return _monthly(fields, said, every, context, zone)
    is_weekly = every.days % 7 == 0
    if is_weekly and not said.weekdays and not said.has_day:
        raise refusals.what_day()
    schedule = Schedule(cron=f"{fields} * * {_weekday_field(said)}")
    if said.about & DAY_FIELDS - {"weekdays"} or not every.days:
        raise refusals.how_often()
    if every == DAY and len(said.weekdays) == 1:
        raise refusals.which_one()
    if every in (DAY, WEEK):
        return _started(schedule, said, context, zone)
    if said.excepted or len(said.weekdays) != is_weekly:
        raise refusals.cannot_repeat()
    first_at = _started(schedule, said, context, zone).next_after(context.now, zone.key)
    return replace(schedule, first_at=first_at, interval=timedelta(days=every.days))


def _monthly(time_fields: str, said: Said, every: Span, context: Context, zone: ZoneInfo) -> Schedule:
    is_yearly = every.months == 12
    if every.days or 12 % every.months or said.excepted or (said.month and not is_yearly):
        raise refusals.cannot_repeat()
    if said.may_be_swapped:
        day_of(said, context.now.astimezone(zone).date(), lambda _day: True)
    if is_yearly and not said.month:
        raise refusals.what_day()
    if said.nth in (1, 2, 3, 4, LAST) and len(said.weekdays) == 1 and not said.month_days:
        days, weekdays = "*", _weekday_field(said) + ("L" if said.nth == LAST else f"#{said.nth}")
    elif said.month_days and not said.weekdays:
        if not is_yearly and 28 < (latest := max(said.month_days)) <= 31:
            raise refusals.Unclear(say("remind_short_month", day=latest))
        days, weekdays = ",".join("L" if day == LAST else str(day) for day in said.month_days), "*"
    else:
        raise refusals.what_day()
    schedule = Schedule(cron=f"{time_fields} {days} {said.month or '*'} {weekdays}")
    schedule = _started(schedule, said, context, zone)
    if 1 < every.months < 12 and (first := schedule.next_after(context.now, zone.key)):
        months = [
            month for month in range(1, 13) if (month - first.astimezone(zone).month) % every.months == 0
        ]
        schedule = replace(schedule, cron=f"{time_fields} {days} {_listed(months)} {weekdays}")
    return schedule


def _time_fields(times: Sequence[timedelta]) -> str | None:
    """Cron's minutes and hours, if every pair of them is one of the times."""
    wanted = {(at.minute, at.hour) for at in map(as_time, times)}
    minutes, hours = {minute for minute, _hour in wanted}, {hour for _minute, hour in wanted}
    if not wanted or len(minutes) * len(hours) != len(wanted) or any(at.seconds % 60 for at in times):
        return None
    return f"{_listed(minutes)} {_listed(hours)}"


def _weekday_field(said: Said) -> str:
    days = set(said.weekdays or range(7)) - set(said.excepted)
    if not days:
        raise refusals.what_day()
    return "*" if len(days) == 7 else _listed((day + 1) % 7 for day in days)


def _listed(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    is_range = len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1
    return f"{ordered[0]}-{ordered[-1]}" if is_range else ",".join(map(str, ordered))


def _first_day(start: Said, context: Context, zone: ZoneInfo) -> date:
    if start.about == {"weeks_ahead"}:
        start = replace(start, weekdays=(0,))
    elif start.about == {"months_ahead"}:
        start = replace(start, month_days=(1,))
    elif start.about - DAY_FIELDS:
        raise refusals.cannot_repeat()
    days = days_meant(start, context, zone, ONE_DAY - _TICK)
    if len(days) > 1:
        raise refusals.which_day(days[0], days[-1])
    return days[0]


def _started(schedule: Schedule, said: Said, context: Context, zone: ZoneInfo) -> Schedule:
    if not (said.start and said.start.about):
        return schedule
    begins = moment_on(_first_day(said.start, context, zone), timedelta(), zone)
    return replace(schedule, first_at=schedule.next_after(max(begins - _TICK, context.now), zone.key))


def _with_its_end(
    said: Said, schedule: Schedule, context: Context, zone: ZoneInfo
) -> tuple[Schedule, int | None]:
    """Also returns how many runs it has if none is lost."""
    if len(said.about & {"times", "lasting", "end"}) > 1:
        raise refusals.which_one()
    run = schedule.next_after(context.now, zone.key)
    if run is None or not (said.lasting or said.end):
        return schedule, said.times
    last, count = _last_moment(said, schedule, run, context, zone), 0
    while run and run <= last:
        if (count := count + 1) > _MAX_RUNS_COUNTED:
            raise refusals.cannot_repeat()
        run = schedule.next_after(run, zone.key)
    return replace(schedule, ends_at=last.astimezone(UTC)), count


def _last_moment(
    said: Said, schedule: Schedule, first: datetime, context: Context, zone: ZoneInfo
) -> datetime:
    if said.lasting and not schedule.cron:
        span = timedelta(seconds=said.lasting.total_seconds)
        return first + span - _TICK
    if said.lasting:
        local = first.astimezone(zone)
        return datetime.combine(after(local.date(), said.lasting), local.time(), zone) - _TICK
    assert said.end
    if said.end.clocks:
        return moment_meant(said.end, context, zone)
    if not said.end.has_day:
        raise refusals.what_day()
    begins = first.astimezone(zone).date()
    today = begins if said.end.about == {"weekdays"} else context.now.astimezone(zone).date()
    return moment_on(day_of(said.end, today, lambda day: day >= today), ONE_DAY, zone) - _TICK
