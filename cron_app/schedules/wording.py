"""A schedule in words, in the active language."""

import re
from datetime import datetime, timedelta

from cronsim import CronSim
from django.utils import timezone, translation
from django.utils.dates import MONTHS, WEEKDAYS
from django.utils.text import get_text_list

from cron_app.schedules.schedule import Schedule
from sessions_app.conversations.resets.wording import duration
from sessions_app.core.clock import local_time
from sessions_app.texts.speaking import say

_MAX_TIMES_LISTED = 6


def in_words(schedule: Schedule) -> str:
    if schedule.cron:
        return _cron_in_words(schedule.cron, schedule.interval)
    if schedule.interval:
        minutes, rest = divmod(schedule.interval, timedelta(minutes=1))
        span = (
            say("time_seconds", seconds=int(schedule.interval.total_seconds())) if rest else duration(minutes)
        )
        return say("schedule_interval", span=span)
    return say("schedule_once")


def time_in_words(moment: datetime, zone: str) -> str:
    """IANA calls UTC+8 Etc/GMT-8, which people would read the wrong way round."""
    return local_time(moment, zone).replace("Etc/GMT-", "UTC+").replace("Etc/GMT+", "UTC-")


def _listed(names: list[str]) -> str:
    return get_text_list(list(names), say("time_and"))


def _cron_in_words(cron: str, interval: timedelta | None) -> str:
    if re.fullmatch(
        r"[0-9,]+ [-0-9,]+ (\*|[0-9,Ll]+) (\*|[0-9]+) (\*|[-0-9,]+|mon-fri|[0-7](#[1-5]|[Ll]))", cron
    ):
        fields = CronSim(cron, timezone.now())
        times = [
            f"{hour:02}:{minute:02}" for hour in sorted(fields.hours) for minute in sorted(fields.minutes)
        ]
        days = _days_in_words(fields, cron, interval)
        if days and (interval or len(times) <= _MAX_TIMES_LISTED):
            return say("schedule_days_and_times", days=days, times=_listed(times))
    if translation.get_language() == "en":  # the only language that cronsim speaks
        words = CronSim(cron, timezone.now()).explain()
        return words[0].lower() + words[1:]
    return say("schedule_cron", cron=cron)


def _days_in_words(fields: CronSim, cron: str, interval: timedelta | None) -> str:
    day, month, weekday = cron.upper().split()[2:]
    if day == month == weekday == "*":
        return say("schedule_every_few_days", count=interval.days) if interval else say("schedule_daily")
    if day == month == "*" and weekday[-1] != "L" and "#" not in weekday:
        numbers = sorted({(one - 1) % 7 for one in fields.weekdays if isinstance(one, int)})
        names = _listed([str(WEEKDAYS[number]) for number in numbers])
        if interval:
            return say("schedule_every_few_weeks", count=interval.days // 7, day=names)
        return say("schedule_weekdays") if numbers == [0, 1, 2, 3, 4] else say("schedule_weekly", day=names)
    if day == month == "*":
        about = {"day": WEEKDAYS[(int(weekday[0]) - 1) % 7], "nth": weekday[-1]}
        if weekday[-1] == "L":
            return say("schedule_last_weekday", **about)
        return say("schedule_nth_weekday", **about)
    if weekday != "*" or day == "*" or ("L" in day and (day, month) != ("L", "*")):
        return ""
    if day == "L":
        return say("schedule_last_day")
    days = _listed(day.split(","))
    if month == "*":
        return say("schedule_monthly", day=days)
    return say("schedule_yearly", month=MONTHS[int(month)], day=days)
