from dataclasses import replace
from datetime import timedelta

import pytest

from sessions_app.rules.keep_warm import Cache, Facts, Nudge, Reason, Stop, Wait, decide
from tests.support.clock import at

NOW = at("2027-01-11 10:56")


def after(**amount):
    return NOW + timedelta(**amount)


def cache(ttl="1h", tokens=50_000, **left):
    return {"cache": Cache(ttl, after(**left or {"minutes": 4}), tokens)}


def composer(verdict):
    return {"read_composer": lambda: verdict}


DUE = Facts(last_real_prompt_at=after(minutes=-56), choice=True, **cache())
IN_A_MINUTE = after(minutes=1)

# In the rulebook's order.
GUARDS = [
    ({"choice": False}, Stop(Reason.NOT_ENABLED)),
    ({"can_report": False}, Stop(Reason.CANNOT_REPORT)),
    ({"cache": None}, Stop(Reason.NO_REPORT)),
    ({"cache": Cache("1h", None, 50_000)}, Stop(Reason.COLD)),
    ({"spoilt": Reason.COMPACTED}, Stop(Reason.COMPACTED)),
    (cache("5m", tokens=100), Stop(Reason.SHORT_LIFETIME)),
    (cache(tokens=19_999), Stop(Reason.TOO_SMALL)),
    ({"over": Reason.ARCHIVED}, Stop(Reason.ARCHIVED)),
    ({"usage_limit": True}, Stop(Reason.USAGE_LIMIT)),
    ({"budget_spent": True}, Stop(Reason.BUDGET)),
    ({"automation": True}, Stop(Reason.AUTOMATION)),
    ({"last_real_prompt_at": after(hours=-2)}, Stop(Reason.MAX_HOURS)),
    ({"resets_at": after(seconds=30)}, Stop(Reason.RESETS_FIRST)),
    (cache(minutes=5, seconds=1), Wait(after(seconds=1), Reason.NOT_DUE)),
    (cache(seconds=60), Stop(Reason.TOO_LATE)),
    (composer("unreadable"), Stop(Reason.COMPOSER_UNREADABLE)),
    ({"working": True}, Wait(IN_A_MINUTE, Reason.WORKING)),
    ({"approval_pending": True}, Wait(IN_A_MINUTE, Reason.APPROVAL_PENDING)),
    (composer("draft"), Wait(IN_A_MINUTE, Reason.DRAFT)),
    ({"last_typed_at": after(seconds=-179)}, Wait(IN_A_MINUTE, Reason.TYPING)),
]


@pytest.mark.parametrize("place", range(len(GUARDS)), ids=[decision.reason for _, decision in GUARDS])
def test_each_guard_decides_alone_and_ahead_of_every_later_one(place):
    changes, decision = GUARDS[place]

    assert decide(replace(DUE, **changes), NOW) == decision
    for later, _ in GUARDS[place + 1 :]:
        assert decide(replace(DUE, **later | changes), NOW) == decision


@pytest.mark.parametrize(
    ("changes", "decision"),
    [
        ({}, Nudge()),
        ({"choice": None}, Stop(Reason.NOT_ENABLED)),
        ({"choice": None, "agent_default": True}, Nudge()),
        ({"choice": False, "agent_default": True}, Stop(Reason.NOT_ENABLED)),
        ({"choice": None, "agent_default": True, "spawned": True}, Stop(Reason.NOT_ENABLED)),
        ({"spawned": True}, Nudge()),
        (cache(tokens=20_000), Nudge()),
        (cache(minutes=5), Nudge()),
        (cache(seconds=61), Nudge()),
        (cache(minutes=-10), Stop(Reason.TOO_LATE)),
        ({"last_real_prompt_at": after(hours=-2, seconds=1)}, Nudge()),
        ({"last_real_prompt_at": after(hours=-3), "max_hours": 4}, Nudge()),
        ({"max_hours": 0}, Stop(Reason.MAX_HOURS)),
        ({"resets_at": after(minutes=4)}, Stop(Reason.RESETS_FIRST)),
        ({"resets_at": after(minutes=5)}, Nudge()),
        ({"last_typed_at": after(minutes=-3)}, Nudge()),
        ({"working": True, **cache(seconds=90)}, Wait(after(seconds=30), Reason.WORKING)),
        ({"refreshes_left": 0}, Stop(Reason.DOES_NOT_PAY)),
        ({"refreshes_left": 1}, Nudge()),
        ({"refreshes_left": 1, **cache("5m", seconds=26)}, Wait(after(seconds=1), Reason.NOT_DUE)),
        ({"refreshes_left": 1, **cache("5m", seconds=25)}, Nudge()),
        ({"refreshes_left": 1, **cache("5m", seconds=5)}, Stop(Reason.TOO_LATE)),
        ({"refreshes_left": 9, **cache("5m", 100, seconds=20)}, Stop(Reason.TOO_SMALL)),
        ({"refreshes_left": 9, "max_hours": 0.5}, Stop(Reason.MAX_HOURS)),
    ],
)
def test_edges(changes, decision):
    assert decide(replace(DUE, **changes), NOW) == decision


def test_the_composer_is_read_only_when_a_nudge_is_otherwise_due():
    read_at = []
    for changes, decision in GUARDS[:15]:
        decide(replace(DUE, **changes, read_composer=lambda seen=decision: read_at.append(seen)), NOW)
    decide(replace(DUE, read_composer=lambda: read_at.append("due")), NOW)

    assert read_at == ["due"]
