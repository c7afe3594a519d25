"""Which day is meant."""

from calendar import monthrange
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from cron_app.schedules import refusals
from cron_app.schedules.said import DAY_FIELDS, LAST, Said, Span

_JUST_PASSED = timedelta(days=14)  # a date this recent is as likely a mistake as next year's
_DATE_FIELDS = {"month_days", "month", "months_ahead", "year", "years_ahead", "nth"}
IsAhead = Callable[[date], bool]


def day_of(said: Said, today: date, is_ahead: IsAhead) -> date:
    """`is_ahead` says whether the time asked for is still to come on a day."""
    if len(said.weekdays) > 1 or len(said.month_days) > 1:
        raise refusals.what_day()
    if said.shift:
        return after(day_of(replace(said, shift=None), today, lambda day: day >= today), said.shift)
    if said.may_be_swapped:
        return _either_way_round(said, today)
    days = []
    if said.delay:
        days.append(after(today, said.delay))
    if said.days_ahead is not None:
        days.append(today + timedelta(days=said.days_ahead))
    if said.about & _DATE_FIELDS:
        days.append(_date(said, today, is_ahead))
    if said.weekdays and (not days or said.weeks_ahead is not None):
        days.append(_weekday(said, today, is_ahead))
    elif said.weekdays:
        days.append(days[0] + timedelta(days=(said.weekdays[0] - days[0].weekday() + 3) % 7 - 3))
    elif said.about & DAY_FIELDS and (not days or said.weeks_ahead is not None):
        raise refusals.what_day()
    if len(set(days)) > 1:
        raise refusals.which_day(min(days), max(days))
    return days[0] if days else _first_ahead([today + timedelta(days=step) for step in (-1, 0, 1)], is_ahead)


def after(day: date, span: Span) -> date:
    """A month after 31 January is the last day of February."""
    if span.months % 1 or span.days % 1 or span.seconds:
        raise refusals.what_day()
    year, month = _month_after(day, int(span.months))
    return date(year, month, min(day.day, monthrange(year, month)[1])) + timedelta(days=span.days)


def _month_after(day: date, months: int) -> tuple[int, int]:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return year, month + 1


def _first_ahead(days: list[date], is_ahead: IsAhead) -> date:
    return next(filter(is_ahead, days), days[-1])


def _weekday(said: Said, today: date, is_ahead: IsAhead) -> date:
    week = timedelta(days=7)
    this_weeks = today + timedelta(days=said.weekdays[0] - today.weekday())
    if said.weeks_ahead is not None:
        return this_weeks + week * said.weeks_ahead
    coming = this_weeks if this_weeks >= today else this_weeks + week
    if coming == today and (said.which == "next" or (said.which is None and not is_ahead(today))):
        return coming + week
    if said.which == "next" and coming - today == timedelta(days=1) and coming == this_weeks:
        return coming + week  # the nearer one would be called tomorrow
    if (coming == today and said.which is None) or (said.which == "next" and (coming - today).days == 1):
        raise refusals.which_day(coming, coming + week)
    return coming


def _date(said: Said, today: date, is_ahead: IsAhead) -> date:
    if not (said.month_days or (said.nth and said.weekdays)):
        raise refusals.what_day()
    year = said.year if said.years_ahead is None else today.year + said.years_ahead
    if said.month is not None:
        months = [(year, said.month)] if year else [(today.year + step, said.month) for step in range(5)]
    elif year:
        raise refusals.what_day()
    else:
        steps = (0, 1) if said.months_ahead is None else (said.months_ahead,)
        months = [_month_after(today, step) for step in steps]
    days = [day for month in months if (day := _in_month(said, *month))]
    if not days:
        raise refusals.no_such_time()
    if said.month is None and len(days) < len(months) and not is_ahead(days[-1]):
        raise refusals.what_day()  # "the 30th", on 31 January
    day = _first_ahead(days, is_ahead)
    if day != days[0] and today - days[0] <= (_JUST_PASSED if said.month else timedelta()):
        raise refusals.passed_or_later(days[0], day)
    return day


def _in_month(said: Said, year: int, month: int) -> date | None:
    try:
        days = [date(year, month, number + 1) for number in range(monthrange(year, month)[1])]
        if said.nth:
            days = [day for day in days if day.weekday() == said.weekdays[0]]
        number = said.nth or said.month_days[0]
        return days[number if number == LAST else number - 1] if number else None
    except (ValueError, IndexError):
        return None


def _either_way_round(said: Said, today: date) -> date:
    """An ambiguous date such as 01/02 raises a question, unless a weekday beside it fits only one reading."""
    assert said.month
    plain = replace(said, may_be_swapped=None, weekdays=())
    swapped = replace(plain, month=said.month_days[0], month_days=(said.month,))
    days = [day_of(one, today, lambda day: day >= today - _JUST_PASSED) for one in (plain, swapped)]
    fitting = [day for day in days if day.weekday() in said.weekdays]
    if len(fitting) != 1:
        raise refusals.which_day(*days)
    return fitting[0]
