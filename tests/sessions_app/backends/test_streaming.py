"""What holds for both vendors."""

import json
import socket
import threading
import traceback
from itertools import pairwise, repeat

import pytest

from sessions_app.backends import streaming
from sessions_app.backends.base import Failure, PromptMessage, Usage
from sessions_app.backends.replies import partial_reply
from tests.fakes.model import Refusal, Reply, event_stream
from tests.fakes.server import Response, wait_for


def cancel_on_arrival(chat, hold):
    def cancel():
        wait_for(lambda: chat.fake.calls)
        chat.cancelled.set()
        hold.set()

    threading.Thread(target=cancel).start()


def test_an_answer_comes_with_its_reported_usage(chat):
    answer = chat.say("你好\u2028there")
    assert (answer.text, answer.usage, answer.replay) == ("re: 你好\u2028there", Usage(100, 10), {})


def test_each_request_extends_the_one_before(chat):
    chat.fake.script(Reply("one", reasoning="hm"), Reply("two", reasoning="hmm"))
    chat.say("a")
    chat.say("b", "c")
    chat.say("d")
    assert len(chat.fake.calls) == 3
    for earlier, later in pairwise(chat.fake.calls):
        rewound = {**later, "messages": later["messages"][: len(earlier["messages"])]}
        assert json.dumps(rewound) == json.dumps(earlier)


def test_user_messages_stay_separate_and_blank_ones_stay_home(chat):
    chat.system = " "
    chat.say("a", " \n", "b")
    assert chat.sent["messages"] == [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]
    assert "system" not in chat.sent


def test_extras_reach_the_request(chat):
    chat.say(
        "hi", extra_body={"metadata": {"user_id": "u1"}}, extra_headers={"x-team": "blue", "host": "other"}
    )
    headers = chat.fake.requests[0].headers
    assert chat.sent["metadata"] == {"user_id": "u1"}
    assert (headers["X-Team"], headers["Host"]) == ("blue", f"127.0.0.1:{chat.fake.port}")


def test_an_extra_header_may_carry_the_key(chat):
    assert chat.say("hi", api_key="", extra_headers={"authorization": f"Bearer {chat.fake.api_key}"}).text


def test_a_pasted_key_is_trimmed(chat):
    assert chat.say("hi", api_key=f" {chat.fake.api_key}\n").text == "re: hi"


@pytest.mark.parametrize("key", ["sk-own-key", ""])
def test_nothing_comes_from_the_environment(open_chat, backend, key, monkeypatch, tmp_path):
    chat, decoy = open_chat(backend, api_key=key), open_chat(backend)
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/ambient.json").write_text(json.dumps({"workspace_id": "ambient"}))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    for vendor in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "WORKSPACE_ID", "PROFILE"):
            monkeypatch.setenv(f"{vendor}_{name}", "ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", decoy.fake.base_url)
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Extra: ambient\nAuthorization: Bearer ambient")

    assert chat.say("hi").text == "re: hi"
    headers = str(chat.fake.requests[0].headers)
    assert "ambient" not in headers
    assert "unused" not in headers
    assert not decoy.fake.requests


@pytest.mark.parametrize("usage", [False, {"input_tokens": 0, "output_tokens": -1, "prompt_tokens": 10**30}])
def test_missing_or_impossible_usage_is_estimated(chat, usage):
    assert chat.answer_to(Reply("x" * 40, usage=usage)).usage == Usage(13, 10, estimated=True)


def test_reasoning_stays_out_of_the_answer(chat):
    for reply in (Reply("Yes.", reasoning="Let me see."), Reply("<think>Let me see.</think>\n\nYes.")):
        answer = chat.answer_to(reply)
        assert (answer.text, answer.reasoning) == ("Yes.", "Let me see.")


@pytest.mark.parametrize("reply", [Reply(" \n"), Reply("", reasoning="hm"), Reply("<think>never closed")])
def test_no_answer_is_a_failure_that_still_costs(chat, reply):
    error = chat.error_from(reply, max_retries=2)
    assert (error.failure, error.usage) == (Failure.EMPTY_ANSWER, Usage(100, 10))


def test_broken_characters_can_be_sent_back(chat):
    chat.answer_to(Reply("ab\ud83d\ude00 \ud800"))
    chat.say("and?")
    assert chat.sent["messages"][-2]["content"] == "ab😀 \ufffd"


@pytest.mark.parametrize("writer", ["openai", "anthropic"])
def test_the_replay_of_another_model_is_left_out(chat, open_chat, writer):
    other = open_chat(writer)
    other.answer_to(Reply("one", reasoning="hm"), model="m0")
    chat.history = [*other.history, PromptMessage("assistant", "two", replay={"unknown": ["shape"]})]
    chat.say("next")
    assert chat.sent["messages"][-3:-1] == [{"role": "assistant", "content": text} for text in ("one", "two")]
    assert chat.refusals == 0


def test_a_runaway_answer_is_cut(chat, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_OUTPUT_CHARACTERS", 50)
    monkeypatch.setattr(partial_reply, "MAX_ANSWER_CHARACTERS", 20)
    answer = chat.answer_to(Reply("x" * 500, cut="trickle"))
    assert (answer.text, answer.usage.estimated, answer.cut_off) == ("x" * 20, True, True)


@pytest.mark.parametrize(
    ("reply", "cut_off"),
    [
        (Reply("x" * 20), False),
        (Reply("x" * 21), True),
        *((Reply("x", finish=stop), True) for stop in ("length", "MAX_TOKENS", "model_length", "pause_turn")),
    ],
)
def test_less_than_the_whole_answer_is_marked(chat, monkeypatch, reply, cut_off):
    monkeypatch.setattr(partial_reply, "MAX_ANSWER_CHARACTERS", 20)
    assert chat.answer_to(reply).cut_off is cut_off


@pytest.mark.parametrize(
    "reply",
    [Reply("half", cut="hang_up"), Reply("half", cut="end"), Reply("half", error=Refusal(529, "Overloaded"))],
)
def test_half_an_answer_is_asked_for_again_and_both_are_booked(chat, reply):
    answer = chat.answer_to(reply, "whole", max_retries=1)
    assert (answer.text, answer.usage.output_tokens, answer.usage.estimated) == ("whole", 11, True)
    assert answer.usage.input_tokens > 100


def test_an_error_inside_the_stream_is_classified(chat):
    error = chat.error_from(Reply("", error=Refusal(400, "Your credit balance is too low")))
    assert error.failure is Failure.NO_BALANCE


@pytest.mark.parametrize(
    ("response", "failure", "words"),
    [
        (Response(b"<html>\n<p>Sign in</p></html>"), Failure.UNAVAILABLE, "web page"),
        (Response(b"\xff\x00\x01"), Failure.UNAVAILABLE, "other than JSON"),
        (Response(b""), Failure.UNAVAILABLE, "ended before"),
        (event_stream([b"data: {broken\n\n"]), Failure.UNAVAILABLE, "other than JSON"),
        (event_stream([b'data: {"choices": 7, "type": []}\n\n']), Failure.UNAVAILABLE, "ended before"),
        (Response(b"<h1>Bad gateway</h1>", 502), Failure.UNAVAILABLE, "HTTP 502"),
        (Response({"error": "Invalid API key"}), Failure.BAD_KEY, "Invalid API key"),
        (Response([{"error": {"message": "API key not valid."}}], 400), Failure.BAD_KEY, "not valid"),
        (Response({"detail": "No such route"}, 404), Failure.BAD_REQUEST, "No such route"),
        (
            Response({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}),
            Failure.NO_BALANCE,
            "1008",
        ),
    ],
)
def test_a_body_that_is_no_answer_fails_at_no_cost(chat, response, failure, words):
    error = chat.error_from(response)
    assert (error.failure, error.usage) == (failure, Usage())
    assert words in error.in_full


def test_a_redirect_is_not_followed(chat):
    error = chat.error_from(Response(status=307, headers={"Location": f"{chat.fake.url}/elsewhere"}))
    assert (error.failure, len(chat.fake.requests)) == (Failure.BAD_REQUEST, 1)


def test_a_private_address_is_refused_with_the_remedy(chat, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    error = chat.error_from(max_retries=2)
    assert (error.failure, chat.fake.requests) == (Failure.PRIVATE_ADDRESS, [])
    assert "THROUGHLINE_PRIVATE_HOSTS" in error.in_full


def test_a_closed_port_is_unavailable(chat):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        error = chat.error_from(base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}")
    assert (error.failure, error.usage) == (Failure.UNAVAILABLE, Usage())


def test_a_url_that_is_not_http_is_a_bad_request(chat):
    error = chat.error_from(base_url=chat.fake.base_url.replace("http", "ftp"))
    assert (error.failure, chat.fake.requests) == (Failure.BAD_REQUEST, [])


@pytest.mark.parametrize("key", ["sk-wrong-secret", "sk-wrong\nsecret", "sk-wrong-secret密"])
def test_a_bad_key_is_named_but_never_shown(chat, key):
    error = chat.error_from(api_key=key, max_retries=2)
    assert error.failure is Failure.BAD_KEY
    assert "sk-wrong" not in "".join(traceback.format_exception(error))
    assert error.__context__ is None


def test_header_values_are_redacted(chat):
    error = chat.error_from(Refusal(400, "bad token t0ps3cret"), extra_headers={"X-Gate": "Bearer t0ps3cret"})
    assert "bad token [redacted]" in error.in_full


def test_a_header_with_a_line_break_is_not_sent(chat):
    error = chat.error_from(extra_headers={"X-Gate": "a\r\nb: c"})
    assert (error.failure, chat.fake.requests) == (Failure.BAD_REQUEST, [])


def test_silence_times_out(chat):
    error = chat.error_from(Reply("late", hold=threading.Event()), timeout_seconds=0.05)
    assert error.failure is Failure.UNAVAILABLE
    assert "Timeout" in error.in_full


@pytest.mark.parametrize("step", [Reply("half", cut="trickle"), Response(repeat(b" "), 500)])
def test_a_server_that_trickles_meets_the_deadline(chat, monkeypatch, step):
    monkeypatch.setattr(streaming, "SHORTEST_DEADLINE_SECONDS", 0.2)
    monkeypatch.setattr(streaming, "_SILENCES_PER_DEADLINE", 0)
    assert chat.error_from(step).failure is Failure.UNAVAILABLE


def test_a_cancelled_answer_that_is_arriving_completes(chat, monkeypatch):
    monkeypatch.setattr(streaming, "CANCEL_GRACE_SECONDS", 60)
    hold = threading.Event()
    cancel_on_arrival(chat, hold)
    answer = chat.answer_to(Reply("made it", hold=hold))
    assert (answer.text, answer.usage) == ("made it", Usage(100, 10))


def test_a_cancelled_answer_that_drags_on_is_dropped_and_booked(chat, monkeypatch):
    monkeypatch.setattr(streaming, "CANCEL_GRACE_SECONDS", 0.05)
    hold = threading.Event()
    cancel_on_arrival(chat, hold)
    error = chat.error_from(Reply("half", hold=hold, cut="trickle"), max_retries=2)
    assert (error.failure, len(chat.fake.calls)) == (Failure.CANCELLED, 1)
    assert error.usage.input_tokens > 0
