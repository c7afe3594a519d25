import pytest

from sessions_app.backends.base import Failure, ModelSettings, Prompt, Usage
from sessions_app.backends.openai.request import build_request
from tests.fakes.model import Refusal, Reply, event_stream, sse
from tests.fakes.server import HangUp, Response


@pytest.fixture
def backend():
    return "openai"


def chunk(finish=None, **delta):
    return sse({"choices": [{"delta": delta, "finish_reason": finish}]})


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, {}),
        ({"max_output_tokens": 9}, {"max_completion_tokens": 9}),
        ({"max_output_tokens": 9, "base_url": "https://a.openai.azure.com/v1"}, {"max_completion_tokens": 9}),
        ({"max_output_tokens": 9, "base_url": "https://llm.example.com/v1"}, {"max_tokens": 9}),
        ({"max_output_tokens": 9, "extra_body": {"max_tokens": 5}}, {"max_tokens": 5}),
    ],
)
def test_the_output_limit_goes_by_the_name_that_the_server_knows(options, limit):
    body = build_request(ModelSettings("openai", **options), Prompt("", []))
    assert {name: value for name, value in body.items() if name.startswith("max_")} == limit


@pytest.mark.parametrize(
    ("reported", "usage"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}, Usage(10, 10, 60, 30)),
        ({"prompt_cache_hit_tokens": 64, "prompt_cache_miss_tokens": 36}, Usage(36, 10, 64)),
        ({"cached_tokens": 500}, Usage(0, 10, 100)),
        ({"prompt_tokens_details": None, "total_tokens": "many"}, Usage(100, 10)),
        ({"total_tokens": 150}, Usage(100, 50)),
        ({"completion_tokens": None}, Usage(100, 1, estimated=True)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, Usage(13, 1, estimated=True)),
    ],
)
def test_usage_is_normalised(chat, reported, usage):
    assert (
        chat.answer_to(Reply("ok", usage={"prompt_tokens": 100, "completion_tokens": 10, **reported})).usage
        == usage
    )


def test_quirks_are_met_once_and_remembered(open_chat):
    chat = open_chat("openai", unknown_fields=("stream_options", "max_tokens"), alternating_roles=True)
    answer = chat.say("a", "b", max_output_tokens=9)
    assert (answer.text, answer.usage.estimated, chat.refusals) == ("re: a\n\nb", True, 3)
    chat.say("c", "d")
    first, second = chat.fake.calls
    assert (chat.refusals, second["max_completion_tokens"]) == (3, 9)
    assert second["messages"][:2] == first["messages"]


def test_a_refusal_that_no_change_cures_ends_the_call(chat):
    chat.fake.script(*[Refusal(400, "roles must alternate")] * 3)
    chat.error_from()
    assert len(chat.fake.calls) == 1  # a lone message has nothing to merge with
    assert chat.error_from().failure is Failure.BAD_REQUEST
    assert len(chat.fake.calls) == 3


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning"])
def test_reasoning_goes_back_under_the_name_it_came_by(open_chat, name):
    chat = open_chat("openai", reasoning_field=name)
    chat.answer_to(Reply("one", reasoning=" hm\n"))
    chat.say("next")
    assert chat.sent["messages"][2] == {"role": "assistant", "content": "one", name: " hm\n"}


@pytest.mark.parametrize("name", ["reasoning_content", "reasoning"])
def test_reasoning_stays_home_once_the_server_refuses_it(open_chat, name):
    chat = open_chat("openai", reasoning_field=name, reasoning_back="refused")
    for _ in range(3):
        chat.answer_to(Reply("one", reasoning="hm"))
    assert chat.refusals == 1


def test_a_model_named_for_reasoning_is_no_refusal_of_it(chat):
    chat.answer_to(Reply("one", reasoning="hm"))
    chat.answer_to(Refusal(429, "Rate limit for big-reasoning"), max_retries=1)
    assert chat.sent["messages"][2]["reasoning_content"] == "hm"


def test_a_server_that_demands_reasoning_gets_a_blank_where_there_was_none(open_chat):
    chat = open_chat("openai", reasoning_back="required")
    chat.say("a")
    assert chat.say("b").text == "re: b"
    assert chat.sent["messages"][2]["reasoning_content"] == " "


@pytest.mark.parametrize(("model", "back"), [("MiniMax-M2", "<think>hm</think>\nYes."), ("qwen3", "Yes.")])
def test_inline_reasoning_goes_back_to_minimax_alone(chat, model, back):
    assert chat.answer_to("<think>hm</think>\nYes.", model=model).text == "Yes."
    chat.say("next")
    assert chat.sent["messages"][2]["content"] == back


@pytest.mark.parametrize(
    "response",
    [
        Response({"choices": [{"message": {"content": "你好"}, "finish_reason": "stop"}]}),
        event_stream([chunk(content="你好"), b"data: [DONE]"]),
        event_stream([chunk("length", content="你好")]),
        event_stream([chunk(refusal="你"), chunk("stop", refusal="好")]),
        event_stream([chunk("stop", content=[{"text": "你"}, {"type": "refusal", "refusal": "好"}])]),
        event_stream([bytes([byte]) for byte in chunk("stop", content="你好").replace(b"\n", b"\r\n")]),
        event_stream(
            [chunk(content=[{"thinking": [{"text": "hm"}]}]), chunk("stop", content=[{"text": "你好"}])]
        ),
    ],
)
def test_other_shapes_of_reply_are_read(chat, response):
    assert chat.answer_to(response).text == "你好"


def test_a_finished_answer_survives_the_loss_of_its_usage(chat):
    def stream():
        yield chunk("stop", content="whole")
        raise HangUp

    answer = chat.answer_to(event_stream(stream()))
    assert (answer.text, answer.usage.estimated) == ("whole", True)


@pytest.mark.parametrize(
    ("step", "failure"),
    [
        (Reply("half", finish="content_filter"), Failure.CONTENT_REFUSED),
        (Reply("half", finish="SAFETY"), Failure.CONTENT_REFUSED),
        (Reply("half", finish="insufficient_system_resource"), Failure.UNAVAILABLE),
        (Refusal(429, "Check your plan.", "insufficient_quota"), Failure.NO_BALANCE),
    ],
)
def test_failures(chat, step, failure):
    assert chat.error_from(step).failure is failure
