"""The errors for a schedule that cannot be set, in the active language. `Unclear` ones are questions."""

from datetime import date, time

from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _


class BadSchedule(Exception):
    pass


class Unclear(BadSchedule):
    """It may mean more than one thing, or lacks something."""


def day_in_words(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]} {day.isoformat()}"


def _either(one: str, other: str) -> Unclear:
    return Unclear(_("Do you mean %(one)s or %(other)s?") % {"one": one, "other": other})


def which_day(one: date, other: date) -> Unclear:
    return _either(*map(day_in_words, sorted((one, other))))


def which_half(morning: time) -> Unclear:
    about = {"time": f"{morning.hour or 12}:{morning:%M}"}
    return _either(_("%(time)sam") % about, _("%(time)spm") % about)


def which_midnight() -> Unclear:
    return Unclear(_("Which day will it be by then? Name that day with a time such as 00:30, or use 23:59."))


def what_day() -> Unclear:
    return Unclear(_("On which day?"))


def what_time() -> Unclear:
    return Unclear(_("At what time of day?"))


def which_one() -> Unclear:
    return Unclear(_("That names more than one time, and one job cannot hold them all. Which do you mean?"))


def how_often() -> Unclear:
    return Unclear(_("Is that once, or repeating? Say one time, or as in “every day at 9am for 5 days”."))


def which_zone(typed: str) -> Unclear:
    question = _("Which time zone is “%(zone)s”? Use a name such as Asia/Shanghai.")
    return Unclear(question % {"zone": typed})


def not_a_schedule() -> BadSchedule:
    return BadSchedule(
        _(
            "That is not a schedule. Try “in 2h”, “tomorrow at 9am”, “every weekday at 18:00” or “0 "
            "8 * * 1-5”."
        )
    )


def no_such_time() -> BadSchedule:
    return BadSchedule(_("There is no such date or time."))


def in_the_past() -> BadSchedule:
    return BadSchedule(_("That time is in the past."))


def too_far() -> BadSchedule:
    return BadSchedule(_("That is more than ten years away."))


def passed_or_later(passed: date, later: date) -> Unclear:
    question = _("That time on %(passed)s has passed. Do you mean %(later)s?")
    return Unclear(question % {"passed": day_in_words(passed), "later": day_in_words(later)})


def cannot_repeat() -> Unclear:
    return Unclear(
        _("One job cannot repeat in that way. Can you put it more simply, or as several reminders?")
    )
