import pytest

from sessions_app.backends.base import Failure, Usage
from tests.fakes.model import Reply
from tests.fakes.server import Response

THINKING = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}


@pytest.fixture
def backend():
    return "anthropic"


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_cache_markers_sit_outside_the_messages(chat, ttl):
    chat.say("hi", cache_ttl=ttl)
    marker = {"type": "ephemeral", "ttl": ttl}
    assert chat.sent["system"] == [{"type": "text", "text": "Be brief.", "cache_control": marker}]
    assert chat.sent["cache_control"] == marker
    assert chat.sent["messages"] == [{"role": "user", "content": "hi"}]


def test_a_gateway_without_automatic_caching_keeps_the_system_marker(open_chat):
    chat = open_chat("anthropic", unknown_fields=("cache_control",))
    chat.say("a")
    chat.say("b")
    assert chat.refusals == 1
    assert "cache_control" in chat.sent["system"][0]


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, 32_000),
        ({"max_output_tokens": 50}, 50),
        ({"extra_body": {"max_tokens": 70}}, 70),
        ({"extra_body": THINKING}, 18_192),
        ({"extra_body": THINKING, "max_output_tokens": 500}, 10_500),
        ({"extra_body": THINKING, "max_output_tokens": 64_000}, 64_000),
    ],
)
def test_the_output_limit_leaves_room_after_thinking(chat, options, limit):
    chat.say("hi", **options)
    assert chat.sent["max_tokens"] == limit


def test_a_base_url_may_end_in_v1(chat):
    assert chat.say("hi", base_url=f"{chat.fake.url}/v1/").text == "re: hi"


@pytest.mark.parametrize(
    ("read", "written", "usage"), [(900, 50, Usage(5, 7, 900, 50)), (None, None, Usage(5, 7))]
)
def test_cached_tokens_are_counted_beside_the_input(chat, read, written, usage):
    cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    assert chat.answer_to(Reply("ok", usage={"input_tokens": 5, "output_tokens": 7, **cached})).usage == usage


def test_a_broken_stream_books_the_reported_input(chat):
    assert chat.error_from(Reply("x" * 20, cut="hang_up")).usage == Usage(100, 5, estimated=True)


def test_signed_blocks_go_back_unchanged_and_in_order(open_chat):
    chat = open_chat("anthropic", redacts=True)
    assert chat.answer_to(Reply("one", reasoning=" h\x00m\n")).text == "one"
    chat.say("next")
    assert [block["type"] for block in chat.sent["messages"][1]["content"]] == [
        "thinking",
        "redacted_thinking",
        "text",
    ]
    assert chat.refusals == 0


def test_rejected_signatures_are_dropped_for_good_and_later_ones_kept(chat):
    chat.answer_to(Reply("one", reasoning="before"))
    chat.system = "A new prompt, which the old signature does not cover."
    chat.answer_to(Reply("two", reasoning="after"))
    chat.say("next")
    _, recovered, latest = (call["messages"] for call in chat.fake.calls)
    assert (chat.refusals, latest[:3]) == (1, recovered)
    assert (latest[1]["content"], latest[3]["content"][0]["thinking"]) == ("one", "after")


def test_a_reply_that_is_not_streamed_is_read(chat):
    usage = {"input_tokens": 3, "output_tokens": 2}
    body = {"type": "message", "content": [{"type": "text", "text": "hi"}], "stop_reason": "end_turn"}
    answer = chat.answer_to(Response({**body, "usage": usage}))
    assert (answer.text, answer.usage) == ("hi", Usage(3, 2))


def test_text_around_another_block_is_two_paragraphs_and_a_cited_sentence_stays_one(chat):
    first, *cited = ({"type": "text", "text": text} for text in ("I will search.", "It is ", "sunny."))
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    body = {"type": "message", "content": [first, search, *cited], "stop_reason": "end_turn"}
    assert chat.answer_to(Response(body)).text == "I will search.\n\nIt is sunny."


def test_a_refresh_repeats_the_repairs_of_its_request(chat):
    chat.fake.wants_x_api_key = True
    chat.say("hi", extra_body={"temperature": 0.2})
    refused = chat.refusals
    chat.refresh()
    assert (chat.sent["max_tokens"], chat.refusals) == (0, refused)


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (Reply("half", finish="refusal"), Failure.CONTENT_REFUSED),
        (Reply("half", finish="schema_enforcement_failed"), Failure.UNAVAILABLE),
        (Reply("", finish="model_context_window_exceeded"), Failure.CONTEXT_OVERFLOW),
    ],
)
def test_stops_that_are_failures(chat, reply, failure):
    assert chat.error_from(reply).failure is failure
