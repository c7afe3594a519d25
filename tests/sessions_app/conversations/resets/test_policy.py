import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rest_framework.exceptions import ValidationError

from sessions_app.rules.resets import MODES, Policy

DEFAULTS = {
    "mode": "idle",
    "idle_minutes": 1440,
    "at_hour": 4,
    "at_minute": 0,
    "timezone": None,
    "grace_minutes": 0,
    "notify": True,
    "notify_exclude_platforms": ["api_server", "webhook"],
    "carry_over": False,
}


@pytest.mark.parametrize("given_", [None, {}, dict.fromkeys(DEFAULTS)])
def test_missing_and_null_keys_take_the_defaults(given_):
    assert Policy.from_dict(given_).to_dict() == DEFAULTS


@given(
    st.builds(
        Policy,
        mode=st.sampled_from(MODES),
        idle_minutes=st.integers(1, 10**6),
        at_hour=st.integers(0, 23),
        at_minute=st.integers(0, 59),
        timezone=st.sampled_from(["", "Asia/Shanghai", "UTC"]),
        grace_minutes=st.integers(0, 1440),
        notify=st.booleans(),
        notify_exclude_platforms=st.sampled_from([(), ("homeassistant",), ("feishu", "api_server")]),
        carry_over=st.booleans(),
    )
)
def test_a_policy_round_trips_through_its_dict_form(policy):
    assert Policy.from_dict(json.loads(json.dumps(policy.to_dict()))) == policy


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("notify", "false", False),
        ("notify", " No ", False),
        ("notify", "OFF", False),
        ("notify", 0, False),
        ("carry_over", "True", True),
        ("mode", "Idle", "idle"),
        ("mode", " BOTH\r", "both"),
        ("mode", "None", "none"),
        ("at_hour", "4", 4),
        ("at_hour", "08", 8),
        ("at_hour", 0, 0),
        ("idle_minutes", 90.0, 90),
        ("timezone", "asia/shanghai", "Asia/Shanghai"),
        ("notify_exclude_platforms", "Telegram", ("telegram",)),
        ("notify_exclude_platforms", "feishu, slack", ("feishu", "slack")),
        ("notify_exclude_platforms", ["homeassistant"], ("homeassistant",)),
        ("notify_exclude_platforms", [], ()),
    ],
)
def test_it_reads_what_people_type(key, typed, meant):
    assert getattr(Policy.from_dict({key: typed}), key) == meant


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        *[("mode", value) for value in ("weekly", "", False, ["idle"])],
        *[("idle_minutes", value) for value in (0, -5, "24h", 1.5, True, 10**30, float("inf"), float("nan"))],
        *[("at_hour", value) for value in (24, -1, "4:30", "four", [4])],
        *[("timezone", value) for value in ("Mars/Olympus", "../../etc/passwd", "localtime", 8)],
        *[("notify", value) for value in ("maybe", 2, "", [])],
        *[("notify_exclude_platforms", value) for value in (False, 5, {"a": 1}, [None], [["a"]])],
        ("at_minute", 60),
        ("grace_minutes", -1),
        ("idle_minuts", 5),
        ("unknown", None),
    ],
)
def test_anything_else_is_an_error_that_names_the_field(key, typed):
    with pytest.raises(ValidationError) as error:
        Policy.from_dict({key: typed})
    assert list(error.value.detail) == [key]
