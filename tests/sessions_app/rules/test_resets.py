from datetime import timedelta

import pytest

from sessions_app.conversations.resets.wording import duration
from sessions_app.rules.resets import Clocks, Policy, next_reset, reset_reason, should_notify
from tests.support.clock import at


@pytest.mark.parametrize(
    ("policy", "started", "last", "now", "reason"),
    [
        ({"mode": "none"}, "01 10:00", "01 10:00", "31 10:00", None),
        ({}, "01 10:00", "01 12:00", "02 11:59:59", None),
        ({}, "01 10:00", "01 12:00", "02 12:00", "idle"),
        ({"mode": "daily"}, "01 10:00", "01 10:00", "02 03:59:59", None),
        ({"mode": "daily"}, "01 10:00", "02 03:59", "02 04:00", "daily"),
        ({"mode": "daily"}, "01 03:00", "01 03:00", "01 04:00", "daily"),
        ({"mode": "daily"}, "01 04:00", "01 04:00", "02 03:00", None),
        ({"mode": "daily"}, "01 10:00", "02 04:30", "02 04:31", "daily"),
        ({"mode": "daily", "idle_minutes": 1}, "01 10:00", "01 10:00", "01 23:00", None),
        ({"mode": "daily", "at_minute": 30}, "01 10:00", "01 10:00", "02 04:29", None),
        ({"mode": "daily", "grace_minutes": 30}, "01 10:00", "02 03:50", "02 04:19", None),
        ({"mode": "daily", "grace_minutes": 30}, "01 10:00", "02 03:50", "02 04:20", "daily"),
        ({"mode": "both", "idle_minutes": 60}, "01 10:00", "02 02:00", "09 00:00", "idle"),
        ({"mode": "both", "idle_minutes": 60}, "01 10:00", "02 03:30", "09 00:00", "daily"),
        ({"mode": "both", "idle_minutes": 60}, "01 10:00", "02 03:00", "02 04:00", "idle"),
    ],
)
def test_the_reason(policy, started, last, now, reason):
    started, last, now = (at(f"2027-01-{moment}") for moment in (started, last, now))
    assert reset_reason(Policy(**policy), Clocks(started, last), now) == reason


@pytest.mark.parametrize(
    ("zone", "hour", "started", "boundary"),
    [
        ("Europe/Berlin", 2, "2027-03-27 20:00", "2027-03-28 01:00"),  # 02:30 is skipped: 03:00 CEST
        ("Europe/Berlin", 2, "2027-10-30 20:00", "2027-10-31 00:30"),  # 02:30 comes twice: the first
        ("Europe/Berlin", 2, "2027-10-31 00:40", "2027-11-01 01:30"),  # and not the second
        ("America/Santiago", 0, "2027-09-04 12:00", "2027-09-05 04:00"),  # midnight is skipped
        ("Australia/Lord_Howe", 2, "2027-10-02 10:00", "2027-10-02 15:30"),  # a half-hour change
        ("Pacific/Apia", 2, "2011-12-29 20:00", "2011-12-30 10:00"),  # a whole day is skipped
    ],
)
def test_the_daily_boundary_across_clock_changes(zone, hour, started, boundary):
    policy = Policy(mode="daily", at_hour=hour, at_minute=30, timezone=zone)
    assert next_reset(policy, Clocks(at(started), at(started))).at == at(boundary)


def test_idle_time_is_elapsed_time_when_the_clocks_change():
    last = at("2027-03-27 20:00")
    policy = Policy(timezone="Europe/Berlin")
    assert next_reset(policy, Clocks(last, last)).at - last == timedelta(hours=24)


@pytest.mark.parametrize(
    ("policy", "platform", "had_activity", "expected"),
    [
        ({}, "telegram", True, True),
        ({}, "telegram", False, False),
        ({"notify": False}, "telegram", True, False),
        ({}, "api_server", True, False),
        ({}, "webhook", True, False),
        ({"notify_exclude_platforms": ()}, "api_server", True, True),
    ],
)
def test_who_is_notified(policy, platform, had_activity, expected):
    assert should_notify(Policy(**policy), platform, had_activity=had_activity) is expected


@pytest.mark.parametrize(("minutes", "text"), [(1440, "24h"), (90, "1h 30m"), (45, "45m"), (4320, "72h")])
def test_durations(minutes, text):
    assert duration(minutes) == text
