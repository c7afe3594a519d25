import time

import pytest

from channels_app.platforms.base import Outcome, PlatformError
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.weixin import adapter
from tests.channels_app.platforms.weixin.support import adapter_for, parse
from tests.fakes.server import Response, wait_for
from tests.support.link import RecordingLink, listening


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(adapter, "SHORTEST_IDLE_POLL_SECONDS", 0.05)


def test_a_batch_is_acknowledged_by_its_cursor_with_ids_intact(weixin):
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: weixin.listeners)
        assert link.is_connected
        weixin.push({"msgs": [weixin.message("hi", id=2**63 + n)["msgs"][0] for n in (1, 2)]})
        wait_for(lambda: not weixin.unacknowledged)
    assert [parse(one)[0].dedupe_key for one in link.payloads] == [str(2**63 + 1), str(2**63 + 2)]
    assert weixin.polls == ["", link.cursor]


def test_a_batch_that_was_not_stored_comes_again_from_the_saved_cursor(weixin):
    weixin.push(weixin.message("first"))
    with listening(adapter_for(weixin)) as first:
        wait_for(lambda: not weixin.unacknowledged)
    failing = RecordingLink(first.cursor)
    failing.refusal = RuntimeError("the database is down")
    weixin.push(weixin.message("second"))
    with pytest.raises(RuntimeError):
        adapter_for(weixin).listen(failing)
    assert (weixin.unacknowledged, weixin.polls[-1]) == (1, first.cursor)
    with listening(adapter_for(weixin), RecordingLink(first.cursor)) as link:
        wait_for(lambda: link.payloads)
    assert [parse(one)[0].text for one in link.payloads] == ["second"]


def test_a_backlog_of_megabytes_arrives_with_an_unreadable_message_kept_apart(weixin):
    weixin.push({"msgs": [None]})
    for _ in range(300):
        weixin.push(weixin.message("字" * 2000))
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: not weixin.unacknowledged)
    assert [len(parse(one)) for one in link.payloads[1:]] == [1] * 300


def test_a_batch_over_the_limit_is_an_error_and_not_an_empty_poll(weixin, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_BATCH_BYTES", 100)
    weixin.push(weixin.message("hello"))
    with pytest.raises(PlatformError, match="too large"):
        adapter_for(weixin).listen(RecordingLink())


def test_a_client_timeout_is_normal(weixin, monkeypatch):
    monkeypatch.setattr(adapter, "POLL_TIMEOUT_SECONDS", 0.1)
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: len(weixin.polls) >= 2 or link.ended)
        weixin.push(weixin.message("at last"))
        wait_for(lambda: link.payloads or link.ended)
        assert link.error is None


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: {},
        lambda n: {"msgs": 5, "get_updates_buf": f"moving-{n}"},
        lambda n: {"msgs": [{}], "get_updates_buf": ""},
    ],
    ids=["nothing", "only the cursor moves", "the same batch"],
)
def test_a_server_that_answers_at_once_makes_no_busy_loop(weixin, answer):
    weixin.poll_responses.extend(Response(answer(n)) for n in range(500))
    began_at = time.monotonic()
    with listening(adapter_for(weixin), RecordingLink("saved")):
        wait_for(lambda: len(weixin.polls) >= 4)
    assert time.monotonic() - began_at >= 3 * adapter.SHORTEST_IDLE_POLL_SECONDS
    assert "" not in weixin.polls


def test_stopping_does_not_wait_for_the_poll(weixin):
    weixin.hold_seconds = 60
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: weixin.listeners)
    wait_for(lambda: link.ended)
    assert link.error is None


def test_a_dropped_connection_is_left_to_the_callers_back_off(weixin):
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: weixin.listeners)
        weixin.drop_connections()
        wait_for(lambda: link.ended)
    assert isinstance(link.error, PlatformError)


def test_a_failed_announcement_does_not_stop_the_polling(weixin, monkeypatch):
    route = weixin._route
    monkeypatch.setattr(weixin, "_route", lambda r: Response(b"", 404) if "notify" in r.path else route(r))
    weixin.push(weixin.message("hello"))
    with listening(adapter_for(weixin)) as link:
        wait_for(lambda: link.payloads or link.ended)
    assert (link.is_connected, link.error) == (True, None)


def test_a_refused_token_never_counts_as_connected(weixin):
    link = RecordingLink()
    with pytest.raises(CallFailed) as raised:
        adapter_for(weixin, bot_token="stale").listen(link)
    assert (raised.value.result.outcome, link.is_connected) == (Outcome.BAD_CREDENTIALS, False)
