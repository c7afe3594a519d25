from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.turns.external.claude_code import read_claude_code


class Outside:
    """An agent that runs elsewhere, with one registered session."""

    def __init__(self, api, **fields):
        self.api = api
        response = api.post("/sessions/register", {"agent": "laptop", **fields})
        assert response.status_code == 201, response.content
        self.session = response.json()["session"]
        self.path = f"/sessions/{self.session['id']}"

    def report(self, **fields):
        response = self.api.post(f"{self.path}/report", fields)
        assert response.status_code == 200, response.content
        return response.json()["state"], response.json()["reason"]

    def hook(self, name, **fields):
        self.post_claude_code({"session_id": "abc", "hook_event_name": name, "novelty": [1], **fields})

    def statusline(self, *, read=0, written=50_000, expires_at=None, **cache):
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": 5}
        cache = {
            "warm": True,
            "ttl": "1h",
            "expires_at": int((expires_at or in_an_hour()).timestamp()),
            "recache_tokens_if_cold": read + written,
        } | cache
        self.post_claude_code({"context_window": {"current_usage": counts}, "prompt_cache": cache})

    def post_claude_code(self, body):
        response = self.api.post(f"{self.path}/claude-code", body)
        assert (response.status_code, response.json()) == (200, {})

    def turn(self, prompt, **usage):
        self.hook("UserPromptSubmit", prompt=prompt)
        self.statusline(**usage)
        self.hook("Stop", last_assistant_message="ok")

    @property
    def status(self):
        return self.api.keep_warm(self.session)

    @property
    def verdict(self):
        return self.status["state"], self.status["reason"]

    @property
    def nudges(self):
        return self.api.events(session_id=self.session["id"], type="keep_warm.nudge")


def in_an_hour():
    return timezone.now() + timedelta(hours=1)


def warm(**changes):
    return {"expires_at": in_an_hour().isoformat(), "tokens": 50_000} | changes


@pytest.fixture
def laptop(configure, api):
    configure(agents=[{"slug": "laptop", "backend": "external", "keep_warm": {"default": True}}])


@pytest.fixture
def outside(laptop, api):
    outside = Outside(api)
    outside.turn("Fix the build")
    return outside


def test_a_nudge_is_an_event_and_what_it_brings_about_is_no_real_prompt(outside, api, idle):
    before = api.refreshed(outside.session)
    idle(minutes=56)
    [event] = outside.nudges
    assert (event["data"]["text"], event["data"]["act_before"][11:16]) == (NUDGE_TEXT, "10:59")
    assert (outside.status["state"], outside.status["nudges"]) == ("nudged", 1)

    outside.turn(f"  {NUDGE_TEXT}\n", read=50_000, written=30)

    status, after = outside.status, api.refreshed(outside.session)
    assert (status["state"], status["nudges"], status["next_check_at"][11:16]) == ("armed", 1, "11:51")
    assert all(after[name] == before[name] for name in ("last_real_prompt_at", "status", "title"))
    assert (after["title"], api.conversation(after)) == ("Fix the build", ["Fix the build", "ok"])
    assert api.sessions(q="keep-warm") == []
    assert api.get("/usage", kind="keep_warm").json()["total"]["cache_read_tokens"] == 50_000

    idle(minutes=40)
    outside.turn("I am back", read=50_030, written=100)
    assert outside.status["ledger"]["misses_avoided"] == 1


def test_our_own_form_does_the_same(laptop, api, idle):
    outside = Outside(api)
    assert outside.verdict == ("stopped", "no_report")
    assert outside.report(submit={"text": "Hi"}, cache=warm(), finish={"text": "Hello"})[0] == "armed"
    for count in (1, 2):
        idle(minutes=55, seconds=10)
        assert len(outside.nudges) == count
        outside.report(submit={}, cache=warm(), finish={})
    idle(hours=3)

    assert (len(outside.nudges), outside.verdict) == (2, ("stopped", "max_hours"))
    assert api.conversation(outside.session) == ["Hi", "Hello"]
    assert outside.status["ledger"]["refresh_tokens"] == 100_000


@pytest.mark.parametrize(
    ("minutes_after_nudge", "text", "is_real"),
    [
        (1, "", False),
        (9, "", False),
        (11, "", True),
        (11, NUDGE_TEXT, False),
        (1, f"What does “{NUDGE_TEXT}” mean?", True),
    ],
)
def test_which_submits_are_real(outside, clock, idle, minutes_after_nudge, text, is_real):
    idle(minutes=55, seconds=5)
    outside.report(cache=warm())
    clock.advance(minutes=minutes_after_nudge)
    outside.report(submit={"text": text})

    assert (outside.status["last_real_prompt_at"][11:16] != "10:00") == is_real


def test_a_real_prompt_ends_the_nudges_window_at_once(outside, api, idle):
    idle(minutes=56)
    outside.hook("UserPromptSubmit", prompt="Now the tests")
    assert api.refreshed(outside.session)["status"] == "running"
    outside.hook("Stop", last_assistant_message="Done")

    assert api.refreshed(outside.session)["status"] == "completed"
    assert api.conversation(outside.session)[2:] == ["Now the tests", "Done"]


def test_a_turn_that_is_broken_off_without_a_hook_ends_as_interrupted(outside, api):
    outside.hook("UserPromptSubmit", prompt="Delete everything")
    outside.report(working=False)

    assert api.refreshed(outside.session)["status"] == "interrupted"


def test_with_no_prompt_the_cap_counts_from_creation(laptop, api, clock):
    outside = Outside(api)
    clock.advance(minutes=121)

    assert outside.report(cache=warm()) == ("stopped", "max_hours")


def test_a_nudge_is_offered_once_and_taken_back_if_nothing_comes_of_it(outside, idle):
    idle(minutes=56)
    outside.report(composer="empty")
    idle(minutes=10)

    assert (len(outside.nudges), outside.verdict) == (1, ("stopped", "too_late"))
    assert (outside.status["nudges"], outside.status["last_nudge_at"]) == (0, None)


def test_a_nudge_that_failed_is_not_counted_and_is_offered_again(outside, idle):
    idle(minutes=55, seconds=10)
    assert outside.report(nudge_failed="the pane is gone") == ("waiting", "nudge_failed")
    assert (outside.status["nudges"], outside.status["error"]) == (0, "the pane is gone")
    idle(seconds=61)

    assert (len(outside.nudges), outside.status["nudges"]) == (2, 1)


@pytest.mark.parametrize(
    ("obstacle", "cleared", "verdict"),
    [
        ({"working": True}, {"working": False}, ("waiting", "working")),
        ({"approval_pending": True}, {"approval_pending": False}, ("waiting", "approval_pending")),
        ({"composer": "draft"}, {"composer": "empty"}, ("waiting", "draft")),
        ({"composer": "unreadable"}, {"composer": "empty"}, ("stopped", "composer_unreadable")),
        ({"usage_limit": True}, {"usage_limit": False}, ("stopped", "usage_limit")),
        ({"automation": True}, {"automation": False}, ("stopped", "automation")),
        ({"exited": True}, {"exited": False}, ("stopped", "agent_exited")),
    ],
)
def test_activity_holds_a_nudge_back_until_the_next_report(outside, idle, obstacle, cleared, verdict):
    outside.report(**obstacle)
    idle(minutes=57)
    assert (outside.nudges, outside.verdict) == ([], verdict)

    assert outside.report(**cleared)[0] == "nudged"
    assert len(outside.nudges) == 1


def test_a_nudge_that_is_answered_in_the_last_minute_is_still_a_nudge(outside, api, idle):
    idle(minutes=58, seconds=50)
    outside.hook("UserPromptSubmit", prompt=NUDGE_TEXT)
    expires_at = in_an_hour()
    idle(seconds=15)
    outside.statusline(read=50_000, written=30, expires_at=expires_at)
    outside.hook("Stop", last_assistant_message="the nudge's answer")

    assert api.conversation(outside.session) == ["Fix the build", "ok"]
    assert (outside.status["nudges"], outside.verdict[0]) == (1, "armed")


def test_a_nudge_that_is_sent_during_a_real_turn_waits_behind_it(outside, api, clock, idle):
    idle(minutes=56)
    outside.hook("UserPromptSubmit", prompt="Now the tests")
    outside.hook("UserPromptSubmit", prompt=NUDGE_TEXT)
    for answer in ("Done", "the nudge's answer"):
        clock.advance(seconds=5)
        outside.statusline(read=50_000, written=30)
        outside.hook("Stop", last_assistant_message=answer)

    assert api.conversation(outside.session)[2:] == ["Now the tests", "Done"]
    assert api.refreshed(outside.session)["status"] == "completed"


@pytest.mark.parametrize("instead", ["a real prompt", "switching off", "a stop"])
def test_a_nudge_that_was_never_made_does_not_stay_counted(outside, api, idle, instead):
    idle(minutes=56)
    {
        "a real prompt": lambda: outside.turn("I am back"),
        "switching off": lambda: api.patch(outside.path, {"keep_warm": False}),
        "a stop": lambda: outside.report(usage_limit=True),
    }[instead]()
    idle(minutes=5)

    assert outside.status["nudges"] == api.get("/keep-warm/ledger").json()["total"]["refreshes"] == 0


def test_a_report_that_was_overtaken_changes_nothing(laptop, api, idle):
    outside, first = Outside(api), in_an_hour()
    outside.statusline(expires_at=first)
    idle(minutes=56)
    second = in_an_hour()
    for expires_at in (second, first, second):
        outside.statusline(read=50_000, written=0, expires_at=expires_at)
    idle(minutes=2)

    assert (len(outside.nudges), outside.status["ledger"]["refresh_tokens"]) == (1, 50_005)


def test_quick_and_uncached_requests_are_all_booked(laptop, api, clock):
    outside, usage = Outside(api), {"input_tokens": 100}
    for _ in range(3):
        clock.advance(seconds=0.2)
        outside.report(cache=warm(usage=usage))
    outside.report(cache={"expires_at": None, "usage": usage})

    assert api.refreshed(outside.session)["total_tokens"] == 400


def test_typing_holds_it_back_for_three_minutes(outside, idle):
    idle(minutes=53, seconds=30)
    outside.report(typing=True)
    idle(minutes=2, seconds=50)
    assert outside.verdict == ("waiting", "typing")
    idle(minutes=1)
    assert len(outside.nudges) == 1


@pytest.mark.parametrize(
    ("happen", "reason"),
    [
        (lambda outside: outside.statusline(warm=False), "cold"),
        (lambda outside: outside.post_claude_code({"prompt_cache": {"warm": True}}), "cold"),
        (lambda outside: outside.statusline(ttl="5m"), "short_lifetime"),
        (lambda outside: outside.statusline(written=19_000), "too_small"),
        (lambda outside: (outside.hook("PreCompact"), outside.statusline()), "compacted"),
        (lambda outside: outside.hook("SessionEnd", reason="clear"), "cold"),
        (lambda outside: outside.hook("SessionEnd", reason="prompt_input_exit"), "agent_exited"),
        (lambda outside: outside.hook("StopFailure", error="rate_limit"), "usage_limit"),
        (
            lambda outside: outside.post_claude_code({"rate_limits": {"5h": {"used_percentage": 100}}}),
            "usage_limit",
        ),
        (lambda outside: outside.hook("Stop", session_crons=[{"id": "loop"}]), "automation"),
    ],
)
def test_claude_codes_json_stops_it_until_a_real_turn(outside, clock, happen, reason):
    clock.advance(minutes=1)
    happen(outside)
    assert outside.verdict == ("stopped", reason)

    clock.advance(minutes=1)
    outside.turn("Go on")
    assert outside.verdict == ("armed", "not_due")


def test_a_statusline_that_is_drawn_again_books_nothing_more(laptop, api):
    outside, expires_at = Outside(api), in_an_hour()
    outside.post_claude_code({"version": "2.1.358", "context_window": {"current_usage": None}})
    assert outside.verdict == ("stopped", "no_report")
    for _ in range(3):
        outside.statusline(expires_at=expires_at)

    assert api.refreshed(outside.session)["total_tokens"] == 50_005


def test_a_launch_says_whether_it_is_best_effort_or_cannot_report(outside, api):
    assert outside.status["best_effort"]
    outside.report(idle_compaction_off=True)
    assert (outside.status["idle_compaction_off"], outside.status["best_effort"]) == (True, False)

    assert Outside(api, reports_cache=False).verdict == ("stopped", "cannot_report")
    assert Outside(api, spawned_by=outside.session["id"]).verdict == ("off", "not_enabled")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"composer": "full"}, "not one of: empty, draft, unreadable"),
        ({"cache": {"tokens": 5}}, "cache.expires_at: This field is required"),
        ({"cache": {"expires_at": "2027-01-11T19:00:00Z"}}, "Check the clock and the time zone"),
        ({"cache": {"expires_at": "0001-01-01T00:00:00Z"}}, "over a year away"),
        ({"cache": {"expires_at": None, "tokens": -1}}, "cache.tokens"),
        ({"workign": True}, "Did you mean working?"),
    ],
)
def test_a_bad_report_names_its_cause(outside, api, body, cause):
    response = api.post(f"{outside.path}/report", body)

    assert (response.status_code, outside.verdict[0]) == (400, "armed")
    assert cause in response.json()["detail"]


def test_reports_are_only_for_open_external_sessions_of_the_tenant(outside, api, rival):
    ordinary = api.start("hello")
    assert api.post(f"/sessions/{ordinary['id']}/report", {}).json()["code"] == "agent_not_external"
    assert api.post("/sessions/register", {}).json()["code"] == "agent_not_external"
    assert rival.post(f"{outside.path}/claude-code", {}).status_code == 404
    assert rival.get(f"{outside.path}/keep-warm").status_code == 404

    api.post(f"{outside.path}/archive")
    assert api.post(f"{outside.path}/report", {}).json()["code"] == "session_archived"
    outside.turn("Too late")
    assert outside.verdict == ("stopped", "archived")


NAMES = "prompt_cache expires_at warm ttl context_window current_usage rate_limits used_percentage prompt"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["Stop", "UserPromptSubmit"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES.split()), inner),
)


@given(st.dictionaries(st.sampled_from(["hook_event_name", *NAMES.split()]), ANY_JSON))
def test_any_json_from_claude_code_can_be_read(body):
    cache = read_claude_code(body).cache

    assert cache is None or (cache.ttl in ("5m", "1h") and cache.tokens >= 0)
