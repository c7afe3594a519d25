"""Which time of day is meant."""

from dataclasses import replace
from datetime import datetime, time, timedelta

from cron_app.schedules import refusals
from cron_app.schedules.said import Clock, Context, DayPart, Said

ONE_DAY = timedelta(days=1)
_HALF_A_DAY = timedelta(hours=12)
_SOON = timedelta(hours=1)
# The hours that each part of the day can hold. From 24 on, they are in the night that follows it.
_HOURS = {
    DayPart.SMALL_HOURS: range(8),
    DayPart.MORNING: range(1, 12),
    DayPart.MIDDAY: range(10, 15),
    DayPart.AFTERNOON: range(12, 20),
    DayPart.NIGHT: range(17, 29),
    DayPart.MIDNIGHT: range(22, 29),
}


def times_of(said: Said, context: Context, local_now: datetime) -> list[timedelta]:
    """The times of day that were said, each as the time since midnight."""
    if not said.clocks:
        raise refusals.what_time()
    is_24_hour = said.is_iso_date or any(clock.hour > 12 for clock in said.clocks)
    times, part = [], said.part
    for clock in said.clocks:
        part = clock.part or (said.part if clock.half else part)  # 下午3点和5点
        if clock.minute > 59 or clock.second > 59 or clock.hour > (12 if clock.half == "a" else 24):
            raise refusals.no_such_time()
        if (
            said.part
            and clock.part
            and not set(_HOURS[said.part]) & set(_HOURS[clock.part])
            and said.part is not DayPart.NIGHT
        ):
            raise refusals.which_one()
        if part or clock.half:
            times.append(_in_part(clock, part))
        elif is_24_hour or clock.is_padded or not clock.hour or (context.is_literal and clock.is_digital):
            times.append(_since_midnight(clock))
        else:
            times.append(_guess_am_or_pm(clock, said, context, local_now))
    return times


def as_time(since_midnight: timedelta) -> time:
    return (datetime.min + since_midnight % ONE_DAY).time()  # noqa: DTZ901


def _since_midnight(clock: Clock) -> timedelta:
    return timedelta(hours=clock.hour, minutes=clock.minute, seconds=clock.second)


def _in_part(clock: Clock, part: DayPart | None) -> timedelta:
    if clock.half and clock.hour <= 12:
        hour = clock.hour % 12 + (12 if clock.half == "p" else 0)
        hours = [hour, hour + 24]
    elif clock.hour > 12 or not clock.hour:
        hours = [clock.hour, clock.hour + 24]
    else:
        hours = [clock.hour % 12 + later for later in (0, 12, 24)]
    fitting = [hour for hour in hours if part is None or hour in _HOURS[part]]
    if not fitting:
        raise refusals.which_half(as_time(_since_midnight(clock) % _HALF_A_DAY))
    return _since_midnight(replace(clock, hour=fitting[0]))


def _guess_am_or_pm(clock: Clock, said: Said, context: Context, local_now: datetime) -> timedelta:
    """A bare hour is taken only where people agree on it: "tomorrow at 9", but not "tomorrow at 5"."""
    early = _since_midnight(clock) % _HALF_A_DAY
    late, hour = early + _HALF_A_DAY, early // timedelta(hours=1)
    elapsed = timedelta(hours=local_now.hour, minutes=local_now.minute)
    usual = early if hour >= 7 else late
    if said.days_ahead == 0 and early <= elapsed:
        return late
    if context.hint is DayPart.MORNING and hour >= 4 and (said.has_day or said.is_repeat or elapsed > late):
        return early
    is_about_to_come = timedelta() < late - elapsed <= _SOON and not (clock.is_digital and clock.minute)
    if is_about_to_come and said.about <= {"clocks", "zone"} and context.hint is not DayPart.MORNING:
        return late
    if len(said.clocks) > 1 or context.hint is (DayPart.NIGHT if usual == early else DayPart.MORNING):
        is_clear = False
    elif said.is_repeat:
        is_clear = hour == 0 or hour >= 7
    elif said.has_day or said.delay:
        is_clear = hour == 0 or hour >= 8
    else:
        is_clear = usual == (late if early <= elapsed < late else early)  # it is also the next to come
    if not is_clear:
        raise refusals.which_half(as_time(early))
    return usual
