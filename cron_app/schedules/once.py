"""The moment of a schedule that fires once."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from cron_app.schedules import refusals
from cron_app.schedules.clocks import ONE_DAY, as_time, times_of
from cron_app.schedules.days import after, day_of
from cron_app.schedules.said import Context, DayPart, Said, Span
from sessions_app.core.clock import moment_of

_STILL_UP_UNTIL = 4  # o'clock. Before it, "tomorrow" may mean after sleeping.


def moment_meant(said: Said, context: Context, zone: tzinfo) -> datetime:
    if said.moment:
        if said.about - {"moment", "zone"} or (said.zone and said.moment.tzinfo):
            raise refusals.which_one()
        return moment_on(said.moment.date(), _time_of(said.moment), said.moment.tzinfo or zone)
    if said.delay and said.about <= {"delay", "zone"}:
        return _after_delay(said.delay, context, zone)
    if len(said.clocks) > 1 or (said.delay and said.delay.seconds):
        raise refusals.which_one()
    local_now = context.now.astimezone(zone)
    [at] = times_of(said, context, local_now)
    if at >= ONE_DAY and (said.has_day or said.delay):
        if said.days_ahead != 0 and not _is_end_of_the_evening(said, at):
            raise refusals.which_midnight()
        last_night = moment_on(local_now.date() - ONE_DAY, at, zone)
        if said.days_ahead == 0 and last_night > context.now:
            return last_night
    days = days_meant(said, context, zone, at)
    if len(days) > 1:
        raise refusals.which_day(days[0], days[-1])
    return moment_on(days[0], at, zone)


def days_meant(said: Said, context: Context, zone: tzinfo, at: timedelta) -> list[date]:
    """More than one where "today" is in doubt: just after midnight, or across the date line."""

    def is_ahead(day: date) -> bool:
        return moment_on(day, at, zone) > context.now

    here = context.now.astimezone(ZoneInfo(context.zone))
    days = {day_of(said, context.now.astimezone(zone).date(), is_ahead)}
    if said.days_ahead is not None and not context.is_literal:
        is_still_up = said.days_ahead > 0 and here.hour < _STILL_UP_UNTIL
        for today in (here.date(), here.date() - ONE_DAY) if is_still_up else (here.date(),):
            with suppress(refusals.Unclear):  # a weekday or date beside it rules this reading out
                days.add(day_of(said, today, is_ahead))
    return sorted(filter(is_ahead, days)) or [max(days)]


def moment_on(day: date, at: timedelta, zone: tzinfo) -> datetime:
    day += timedelta(days=at.days)
    if isinstance(zone, ZoneInfo):
        return moment_of(day, as_time(at), zone)
    return datetime.combine(day, as_time(at), zone).astimezone(UTC)


def _time_of(moment: datetime) -> timedelta:
    return moment - moment.replace(hour=0, minute=0, second=0, microsecond=0)


def _is_end_of_the_evening(said: Said, at: timedelta) -> bool:
    """ "Friday night at 12" and "Friday 24:00" are clear, and "Friday at midnight" is not."""
    clock = said.clocks[0]
    return at < ONE_DAY + timedelta(hours=1) and (
        clock.hour == 24 or DayPart.NIGHT in (said.part, clock.part)
    )


def _after_delay(delay: Span, context: Context, zone: tzinfo) -> datetime:
    """Whole days keep the time of day when the clocks change."""
    if not delay.months and (delay.seconds or delay.days % 1):
        return context.now + timedelta(seconds=round(delay.total_seconds))
    local_now = context.now.astimezone(zone)
    return moment_on(after(local_now.date(), delay), _time_of(local_now), zone)
