"""The errors for a schedule that cannot be set, in the active language. `Unclear` ones are questions."""

from datetime import date, time

from django.utils.dates import WEEKDAYS

from sessions_app.texts.speaking import say


class BadSchedule(Exception):
    pass


class Unclear(BadSchedule):
    """It may mean more than one thing, or lacks something."""


def day_in_words(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()]} {day.isoformat()}"


def _either(one: str, other: str) -> Unclear:
    return Unclear(say("remind_either", one=one, other=other))


def which_day(one: date, other: date) -> Unclear:
    return _either(*map(day_in_words, sorted((one, other))))


def which_half(morning: time) -> Unclear:
    about = {"time": f"{morning.hour or 12}:{morning:%M}"}
    return _either(say("time_am", **about), say("time_pm", **about))


def which_midnight() -> Unclear:
    return Unclear(say("remind_midnight"))


def what_day() -> Unclear:
    return Unclear(say("remind_what_day"))


def what_time() -> Unclear:
    return Unclear(say("remind_what_time"))


def which_one() -> Unclear:
    return Unclear(say("remind_several_times"))


def how_often() -> Unclear:
    return Unclear(say("remind_how_often"))


def which_zone(typed: str) -> Unclear:
    return Unclear(say("remind_unknown_zone", zone=typed))


def not_a_schedule() -> BadSchedule:
    return BadSchedule(say("remind_not_a_schedule"))


def no_such_time() -> BadSchedule:
    return BadSchedule(say("remind_no_such_time"))


def in_the_past() -> BadSchedule:
    return BadSchedule(say("remind_past"))


def too_far() -> BadSchedule:
    return BadSchedule(say("remind_too_far"))


def passed_or_later(passed: date, later: date) -> Unclear:
    return Unclear(say("remind_passed", passed=day_in_words(passed), later=day_in_words(later)))


def cannot_repeat() -> Unclear:
    return Unclear(say("remind_cannot_repeat"))
