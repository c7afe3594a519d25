from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cron_app.schedules.reading import read_schedule
from cron_app.schedules.refusals import BadSchedule
from cron_app.schedules.said import Context
from cron_app.schedules.wording import in_words
from sessions_app.core.clock import local_time
from tests.support.clock import at

ZONE = "Asia/Kolkata"
NOW = at("2027-01-11 10:00", ZONE).astimezone(at("2027-01-01").tzinfo)  # a Monday


def read(typed, zone=ZONE, now=NOW):
    return read_schedule(typed, Context(now, zone, timedelta(minutes=1), is_literal=True)).schedule


@pytest.mark.parametrize(
    ("typed", "words", "first"),
    [
        ("45 6 * * *", "every day at 06:45", "01-12 06:45"),
        ("0 8 * * MON-FRI", "every weekday at 08:00", "01-12 08:00"),
        ("0 9 1 feb *", "at 09:00 on February 1", "02-01 09:00"),
        ("@Daily", "every day at 00:00", "01-12 00:00"),
        ("@weekly", "every Sunday at 00:00", "01-17 00:00"),
        ("every 30m", "every 30m", "01-11 10:30"),
        (" Every  2 Hours\r\n", "every 2h", "01-11 12:00"),
        ("every hour", "every 1h", "01-11 11:00"),
        ("every weekday at 8", "every weekday at 08:00", "01-12 08:00"),
        ("每天 07:15", "every day at 07:15", "01-12 07:15"),
        ("in 1h30m", "once", "01-11 11:30"),
        ("in an hour", "once", "01-11 11:00"),
        ("２０分钟后", "once", "01-11 10:20"),
        ("at 6pm", "once", "01-11 18:00"),
        ("09:00", "once", "01-12 09:00"),
        ("tomorrow at 12am", "once", "01-12 00:00"),
        ("in 3 months", "once", "04-11 10:00"),
        ("every day", "every 24h", "01-12 10:00"),
        ("every day at 6:30", "every day at 06:30", "01-12 06:30"),
        ("mon, wed at 9am and 9pm", "every Monday and Wednesday at 09:00 and 21:00", "01-11 21:00"),
        ("every other friday at 4pm", "every 2 weeks on Friday at 16:00", "01-15 16:00"),
        ("every 3 days at noon", "every 3 days at 12:00", "01-11 12:00"),
        ("每月最后一天 18:00", "on the last day of every month at 18:00", "01-31 18:00"),
        ("每月1号和15号上午9点", "on day 1 and 15 of every month at 09:00", "01-15 09:00"),
        ("every March 8 at 9am", "every year on March 8 at 09:00", "03-08 09:00"),
        ("0 9 * * 5L", "on the last Friday of every month at 09:00", "01-29 09:00"),
        ("0 9 * * 2#2", "on Tuesday number 2 of every month at 09:00", "01-12 09:00"),
        ("2027-01-12 09:00-05:00", "once", "01-12 19:30"),
        ("2027-01-12 9:00", "once", "01-12 09:00"),
        ("2027-01-12T09:00:00Z", "once", "01-12 14:30"),
        ("2027-01-12T09:00:00.5+08:00", "once", "01-12 06:30"),
    ],
)
def test_a_schedule_in_words_and_its_first_run(typed, words, first):
    schedule = read(typed)
    assert (in_words(schedule), local_time(schedule.next_after(NOW, ZONE), ZONE)) == (
        words,
        f"2027-{first} {ZONE}",
    )


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        *[
            (typed, "not a schedule")
            for typed in ("", "30m", "soon", "* * * *", "* * * * * *", "@reboot", "in -5m")
        ],
        ("at 9am unless it rains", "What does “unless it rains” mean"),
        ("every day at 9am except holidays", "“except holidays”"),
        ("9999-12-31T23:59-12:00", "no such date"),
        ("every 30s", "at most once in 60 seconds"),
        ("every 0m", "at most once in 60 seconds"),
        ("0 0 30 2 *", "cannot fire"),
        ("61 * * * *", "Bad minute"),
        ("0 0 */31 2 1#5", "never fires"),
        ("2027-01-11T09:59", "in the past"),
        ("in 0s", "in the past"),
        ("2027-02-30 09:00", "no such date"),
        ("at 25:00", "no such date"),
        ("2027-02-01", "time of day"),
        ("in 999999999 weeks", "ten years"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_reason(typed, reason):
    with pytest.raises(BadSchedule, match=reason):
        read(typed)


@pytest.mark.parametrize(
    ("cron", "day", "expected"),
    [
        ("30 1 * * *", "03-13", ["13 07:30", "14 07:30", "15 06:30"]),
        ("30 2 * * *", "03-13", ["13 08:30", "14 08:00", "15 07:30"]),  # the missing 02:30 runs at 03:00
        ("0 15 * * *", "03-13", ["13 21:00", "14 20:00", "15 20:00"]),
        ("30 1 * * *", "11-06", ["06 06:30", "07 06:30", "08 07:30"]),  # the repeated 01:30 runs once
        ("30 2 * * *", "11-06", ["06 07:30", "07 08:30", "08 08:30"]),
        ("0 15 * * *", "11-06", ["06 20:00", "07 21:00", "08 21:00"]),
    ],
)
def test_a_daily_job_runs_once_each_local_day_when_the_clocks_change(cron, day, expected):
    schedule, start = read(cron), at(f"2027-{day} 06:00")
    times = {
        schedule.next_after(start + timedelta(minutes=10 * step), "America/Chicago") for step in range(430)
    }
    assert [f"{time:%d %H:%M}" for time in sorted(times)][:3] == expected


@given(
    st.lists(st.sampled_from(["in ", "every ", "at ", "* ", "0 ", "7", "/", "-", "#", "L ", "m", ":", "²"]))
)
def test_any_text_is_refused_or_fires_in_the_future(pieces):
    try:
        schedule = read("".join(pieces))
    except BadSchedule:
        return
    assert schedule.next_after(NOW, ZONE) > NOW
    assert in_words(schedule)
