"""A schedule in words, in the active language."""

import re
from datetime import timedelta

from cronsim import CronSim
from django.utils import timezone, translation
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _

from cron_app.schedules.schedule import Schedule
from sessions_app.resets.notice import duration


def in_words(schedule: Schedule) -> str:
    if schedule.interval:
        minutes, rest = divmod(schedule.interval, timedelta(minutes=1))
        span = (
            _("%(seconds)ds") % {"seconds": schedule.interval.total_seconds()} if rest else duration(minutes)
        )
        return _("every %(span)s") % {"span": span}
    return _cron_in_words(schedule.cron) if schedule.cron else _("once")


def _cron_in_words(cron: str) -> str:
    if found := re.fullmatch(r"([0-9]+) ([0-9]+) \* \* (\*|1-5|mon-fri|[0-7])", cron):
        at = {"time": f"{int(found[2]):02}:{int(found[1]):02}"}
        if found[3] == "*":
            return _("every day at %(time)s") % at
        if found[3].isdigit():
            return _("every %(day)s at %(time)s") % (at | {"day": WEEKDAYS[(int(found[3]) - 1) % 7]})
        return _("every weekday at %(time)s") % at
    if translation.get_language() == "en":  # the only language that cronsim speaks
        words = CronSim(cron, timezone.now()).explain()
        return words[0].lower() + words[1:]
    return _("on the cron schedule %(cron)s") % {"cron": cron}
