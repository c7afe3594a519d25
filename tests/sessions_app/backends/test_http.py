import base64
import json
import threading
import traceback

import pytest

from sessions_app.backends import streaming
from sessions_app.backends.base import Failure, PromptMessage, Usage
from sessions_app.backends.http.signing import validate_signing_secret
from sessions_app.backends.replies import partial_reply
from tests.fakes.http_agent import Streamed
from tests.fakes.model import Refusal, Reply, event_stream, sse
from tests.fakes.server import Response

KEY = base64.b64encode(bytes(range(32))).decode()


@pytest.fixture
def chat(agent_chat):
    return agent_chat


def states_sent(chat):
    return [call["state"] for call in chat.fake.calls]


def test_the_agent_gets_the_turn_signed_and_answers(chat):
    chat.say("a")
    answer = chat.say("b", "你好", extra_body={"state": "theirs"})
    chat.history.pop()
    ours = {"state": None, "model": "m1", "extra_body": {"state": "theirs"}}
    assert chat.sent == {**chat.describe(), **ours, "chatInput": "b\n\n你好", "sessionId": "ses_1"}
    assert (answer.text, answer.usage.estimated) == ("re: 你好", True)


def test_the_url_is_used_as_given_and_no_header_displaces_the_signature(chat):
    chat.fake.path, chat.fake.api_key = "/v1/", "agent-key"
    headers = {"X-Team": "blue", "Webhook-Id": "mine", "content-type": "text/plain"}
    chat.say("hi", base_url=f"{chat.fake.url}/v1/?code=7", api_key="agent-key", extra_headers=headers)
    [request] = chat.fake.requests
    assert (request.query, request.headers["X-Team"]) == ({"code": "7"}, "blue")
    assert request.headers.get_all("webhook-id") == ["trn_1"]


def test_a_retry_is_the_same_message(chat):
    chat.answer_to(Refusal(503, "Starting up"), max_retries=1)
    first, second = chat.fake.requests
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)


def test_state_is_kept_until_it_is_replaced_or_cleared(chat):
    for fields in ({"state": {"n": 1}}, {}, {"state": 0}, {}, {"state": None}, {}, {}):
        chat.answer_to({"text": "ok", **fields})
    assert states_sent(chat) == [None, {"n": 1}, {"n": 1}, 0, 0, None, None]


def test_state_outlives_a_move_and_the_messages_of_others(chat):
    chat.answer_to({"text": "ok", "state": "kept"})
    chat.history.append(PromptMessage("assistant", "A model's answer.", replay={"source": "x"}))
    chat.say("next", base_url=f"{chat.fake.base_url}?moved", model="m2")
    assert chat.sent["state"] == "kept"


def test_state_outlives_an_answer_that_is_cut(chat, monkeypatch):
    monkeypatch.setattr(partial_reply, "MAX_ANSWER_CHARACTERS", 5)
    assert chat.answer_to({"text": "x" * 9, "state": 1}).text == "x" * 5
    chat.say("next")
    assert chat.sent["state"] == 1


@pytest.mark.parametrize(
    ("state", "words"),
    [
        pytest.param("x" * 70_000, "70,002 bytes, and the limit is 65,536", id="large"),
        (float("nan"), "valid JSON"),
        (json.loads("[" * 65 + "]" * 65), "64 levels"),
    ],
)
def test_a_state_that_cannot_be_kept_fails_once_and_says_why(chat, state, words):
    error = chat.error_from({"text": "ok", "state": state}, max_retries=2)
    assert (error.failure, len(chat.fake.calls)) == (Failure.BAD_REQUEST, 1)
    assert words in error.in_full


def test_a_stream_closes_with_state_and_usage(chat):
    answer = chat.answer_to(Streamed("Hello there", closing={"state": [1]}))
    chat.say("next")
    assert (answer.text, answer.usage, chat.sent["state"]) == ("Hello there", Usage(100, 10), [1])


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({"prompt_tokens": 5, "completion_tokens": 2}, Usage(5, 2)),
        (
            {"input_tokens": 5, "output_tokens": 2, "cache_read_tokens": 3, "cache_write_tokens": 4},
            Usage(5, 2, 3, 4),
        ),
        ({"input_tokens": -5}, Usage(13, 1, estimated=True)),
        ("plenty", Usage(13, 1, estimated=True)),
    ],
)
def test_usage_is_read_or_estimated(chat, reported, usage):
    assert chat.answer_to({"text": "ok", "usage": reported}).usage == usage


@pytest.mark.parametrize(
    "step",
    [
        {"reply": "a b", "error": None},
        {"type": "answer", "content": "<think>hm</think>a b"},
        Response(b'{\n  "text": "a b"\n}\n', 201),
        [sse({"delta": "a "}), sse({"content": "b"}), b"data: [DONE]\n\n"],
        [sse({"text": "a b"}, "token"), b"event: done\n\n"],
        [sse({"text": "a b"}, "message"), sse({}, "end"), sse({"text": "late"})],
        [sse({"text": "a "}), sse({"text": "b", "done": True})],
        [sse({"text": "a "}), sse({"text": "a b", "done": True})],
        [sse({"text": "a "}), sse({"delta": "b"}, "done")],
        [sse({"text": "Searching"}), sse({"type": "done", "text": "a b"})],
        [
            b"event: ping\ndata: 12:00\n\n",
            sse({"type": "tool", "text": "private"}),
            sse({"text": "a b"}),
            sse({}, "done"),
        ],
    ],
)
def test_other_shapes_of_reply_are_read(chat, step):
    assert chat.answer_to(event_stream(step) if isinstance(step, list) else step).text == "a b"


def n8n_text(text):
    return Response(text.encode(), headers={"Content-Type": "text/html; charset=utf-8"})


def n8n_stream(*runs):
    """A list is the pieces of one node's run, and a dict is a line."""
    lines = []
    for run in runs:
        pieces = [{"type": "item", "content": piece} for piece in run]
        lines += [run] if isinstance(run, dict) else [{"type": "begin"}, *pieces, {"type": "end"}]
    node = {"metadata": {"nodeId": "1", "nodeName": "AI Agent", "itemIndex": 0, "runIndex": 0}}
    lines = [one if one["type"] == "keepalive" else one | node for one in lines]
    written = (json.dumps(one, separators=(",", ":")).encode() + b"\n" for one in lines)
    return Response(written, headers={"Content-Type": "application/json; charset=utf-8"})


@pytest.mark.parametrize(
    ("step", "text"),
    [
        ({"output": "a b"}, "a b"),
        ({"text": "a b", "output": "raw"}, "a b"),
        (Response([{"output": "a"}, {"id": 7}, {"output": "b"}]), "a\n\nb"),
        (n8n_text(":) one\n\nid: 7\n[1] 你好"), ":) one\n\nid: 7\n[1] 你好"),
        (n8n_text("[1, 2]"), "[1, 2]"),
        (n8n_text('{"output": "a b"}'), "a b"),
        (n8n_stream({"type": "keepalive"}, ["a", " b"], ['{"output":"a b"}']), "a b"),
        (n8n_stream(["Looking."], {"type": "error"}, [], ["No ", "luck."]), "Looking.\n\nNo luck."),
        (event_stream([sse({"text": "a b"}), sse({"type": "done", "output": "raw"})]), "a b"),
    ],
)
def test_n8ns_replies_are_read(chat, step, text):
    assert chat.answer_to(step).text == text


def test_json_in_n8ns_stream_may_be_a_models_so_only_its_text_counts(chat):
    answer = chat.answer_to(n8n_stream(['{"output":"a","jobs":[{}],"ask_for_person":true}']))
    assert (answer.text, answer.jobs, answer.asks_for_person) == ("a", [], False)


@pytest.mark.parametrize(
    ("step", "failure", "words"),
    [
        (Reply("ha", cut="end"), Failure.UNAVAILABLE, "ended before"),
        (Reply("half", cut="hang_up"), Failure.UNAVAILABLE, "ProtocolError"),
        (Reply("half", error=Refusal(400, "No such graph")), Failure.BAD_REQUEST, "No such graph"),
        (event_stream([sse({"message": "It broke"}, "error")]), Failure.UNAVAILABLE, "It broke"),
        ({"error": "It broke"}, Failure.UNAVAILABLE, "It broke"),
        ({"result": "lost"}, Failure.EMPTY_ANSWER, '"text"'),
        ({"message": "Workflow was started"}, Failure.BAD_REQUEST, "When Last Node Finishes"),
        (Response(b""), Failure.EMPTY_ANSWER, '"output"'),
        (n8n_stream(["Looking."], {"type": "error", "content": "No rows"}), Failure.UNAVAILABLE, "No rows"),
        (
            n8n_stream({"type": "begin"}, {"type": "item", "content": "ha"}),
            Failure.UNAVAILABLE,
            "ended before",
        ),
        (n8n_text("<!DOCTYPE html><html></html>"), Failure.UNAVAILABLE, "web page"),
        (Response(b"<html></html>"), Failure.UNAVAILABLE, "web page"),
        (Response(status=307, headers={"Location": "/agent"}), Failure.BAD_REQUEST, "redirects"),
        (Refusal(404, "No such route"), Failure.BAD_REQUEST, "No such route"),
    ],
)
def test_failures(chat, step, failure, words):
    error = chat.error_from(step)
    assert error.failure is failure
    assert words in error.in_full


def test_a_private_address_is_refused(chat, settings):
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    assert (chat.error_from().failure, chat.fake.requests) == (Failure.PRIVATE_ADDRESS, [])


def test_silence_times_out(chat):
    assert "Timeout" in chat.error_from(Reply("late", hold=threading.Event()), timeout_seconds=0.05).in_full


def test_an_agent_that_trickles_meets_the_deadline(chat, monkeypatch):
    monkeypatch.setattr(streaming, "SHORTEST_DEADLINE_SECONDS", 0.2)
    monkeypatch.setattr(streaming, "_SILENCES_PER_DEADLINE", 0)
    assert chat.error_from(Reply("half", cut="trickle")).failure is Failure.UNAVAILABLE


def test_a_cancelled_stream_is_dropped(chat, monkeypatch):
    def cancel(_):
        chat.cancelled.set()
        return Reply("half", cut="trickle")

    monkeypatch.setattr(streaming, "CANCEL_GRACE_SECONDS", 0)
    chat.fake.respond = cancel
    assert chat.error_from().failure is Failure.CANCELLED


def test_an_error_that_quotes_the_request_shows_no_secret(chat):
    server = {
        "url": "https://mcp.example.com/?key=hush-in-url",
        "headers": {"Authorization": "Bearer hush-in-header"},
        "env": {"PASSWORD": 'a"\\ hush'},
    }
    chat.mcp_config = {"mcpServers": {"crm": server}}
    key = chat.fake.signing_secret.removeprefix("whsec_")
    quoted = f"{server} {json.dumps(server)} hush-in-url hush-in-header {key}"
    error = chat.error_from(Refusal(422, quoted))
    shown = "".join(traceback.format_exception(error)) + error.in_full
    assert "PASSWORD" in shown
    assert "hush" not in shown
    assert key.rstrip("=") not in shown


@pytest.mark.parametrize(("secret", "requests"), [(f"whsec_{KEY}", 1), ("not base64!", 0)])
def test_a_wrong_signing_secret_is_a_bad_key(chat, secret, requests):
    error = chat.error_from(signing_secret=secret, max_retries=2)
    assert (error.failure, len(chat.fake.requests)) == (Failure.BAD_KEY, requests)


@pytest.mark.parametrize("secret", [KEY, f"whsec_{KEY.rstrip('=')}", f" whsec_{KEY}\n"])
def test_a_signing_secret_may_lack_its_prefix_or_padding(chat, secret):
    chat.fake.signing_secret = f"whsec_{KEY}"
    assert chat.say("hi", signing_secret=secret).text == "re: hi"


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        ("", "24 bytes"),
        ("whsec_c2hvcnQ=", "24 bytes"),
        (f"my-{KEY}", "is base64"),
        ("密钥" * 20, "is base64"),
    ],
)
def test_an_unfit_signing_secret_is_refused_with_a_recipe(secret, words):
    with pytest.raises(ValueError, match=f"{words}.*openssl rand"):
        validate_signing_secret(secret)


def test_an_answer_beyond_our_limit_is_cut_off(agent_chat, monkeypatch):
    monkeypatch.setattr("sessions_app.backends.replies.partial_reply.MAX_ANSWER_CHARACTERS", 4)
    assert [agent_chat.answer_to(text).cut_off for text in ("Four", "Four and more.")] == [False, True]
