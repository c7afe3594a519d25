"""Tool calls, as far as they are the same for both vendors. The fakes refuse a history that is not valid."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest
from jsonschema import Draft202012Validator

from sessions_app.backends import streaming
from sessions_app.backends.base import Failure, PromptMessage, ToolCall, ToolSpec, Usage
from sessions_app.backends.replies import tool_calls
from tests.fakes.model import Call, Reply, text_of

OSLO = Call("weather", {"city": "Oslo"})
LIMA = Call("weather", {"city": "利马"})
LENGTH = {"openai": "length", "anthropic": "max_tokens"}


def calling(*calls, **options):
    return Reply(tool_calls=list(calls), **options)


def offered(chat):
    return [tool.get("function", tool) for tool in chat.sent["tools"]]


def test_calls_come_out_and_their_results_go_back(tool_chat):
    step = tool_chat.answer_to(calling(replace(OSLO, id="a"), replace(LIMA, id="b")))
    assert (step.text, step.usage, step.replay) == ("", Usage(100, 10), {})
    assert step.tool_calls == (
        ToolCall("a", "weather", OSLO.raw_arguments),
        ToolCall("b", "weather", LIMA.raw_arguments),
    )
    assert [(tool["name"], tool["description"]) for tool in offered(tool_chat)] == [
        ("weather", "The forecast.")
    ]
    assert tool_chat.answer_to_results("snow", "fog").text == "re: fog"


def test_each_step_extends_the_request_before(tool_chat):
    tool_chat.fake.script(
        calling(Call("weather", "{oops", id="same"), Call("a b", id="same"), text="Looking.", reasoning="hm"),
        calling(Call("weather", id="same"), Call("weather", id="")),
    )
    tool_chat.say("a")
    tool_chat.answer_to_results("", "two")
    tool_chat.answer_to_results("three", "four", is_error=True)
    tool_chat.say("b")
    assert (len(tool_chat.fake.calls), tool_chat.refusals) == (4, 0)
    for earlier, later in pairwise(tool_chat.fake.calls):
        rewound = {**later, "messages": later["messages"][: len(earlier["messages"])]}
        assert json.dumps(rewound) == json.dumps(earlier)


@pytest.mark.parametrize("call_id", ["", "call_0", "functions.weather:0", "a b\x00", "x" * 100])
def test_any_ids_become_unique_and_fit_either_vendor(tool_chat, open_tool_chat, call_id):
    for _ in range(2):
        tool_chat.answer_to(calling(replace(OSLO, id=call_id), replace(LIMA, id=call_id)))
        tool_chat.answer_to_results("snow", "fog")
    ids = {call.id for message in tool_chat.history for call in message.tool_calls}
    assert len(ids) == 4
    assert all(map(tool_calls.PORTABLE_ID.fullmatch, ids))
    for backend in ("openai", "anthropic"):
        other = open_tool_chat(backend)
        other.history = list(tool_chat.history)
        assert (other.say("next").text, other.refusals) == ("re: next", 0)


def test_a_stored_history_with_bad_calls_is_mended(tool_chat):
    step = [
        PromptMessage("assistant", "", tool_calls=[ToolCall("same id", "mcp.weather", "")]),
        PromptMessage("tool", "snow", tool_call_id="same id"),
    ]
    tool_chat.history = [PromptMessage("user", "hi"), *step, *step]
    assert (tool_chat.say().text, tool_chat.refusals) == ("re: snow", 0)


@pytest.mark.parametrize(
    ("written", "given"),
    [
        ("", "{}"),
        ("null", "{}"),
        (json.dumps('{"a": 1}'), '{"a": 1}'),
        ('{"a": "\x00"}', '{"a": "\ufffd"}'),
        *((bad, bad) for bad in ("{'a': 1}", "[1]", '{"a": NaN}', '{"a": 1e999}', r'{"a": "\ud800"}')),
        pytest.param(*['{"a":' + "[" * 5000 + "]" * 5000 + "}"] * 2, id="deep"),
    ],
)
def test_no_arguments_spoil_the_next_request(tool_chat, written, given):
    assert tool_chat.answer_to(calling(Call("weather", written))).tool_calls[0].arguments == given
    assert tool_chat.answer_to_results("done").text == "re: done"


@pytest.mark.parametrize("written", ["", '{"city": "Os'])
def test_a_call_that_was_cut_off_cannot_be_run(tool_chat, backend, written):
    step = tool_chat.answer_to(calling(Call("weather", ""), Call("weather", written), finish=LENGTH[backend]))
    assert [tool_calls.parse_arguments(call.arguments) for call in step.tool_calls] == [{}, None]
    assert tool_chat.answer_to_results("snow", "bad JSON").text == "re: bad JSON"


@pytest.mark.parametrize(("written", "given"), [("a.b c", "a_b_c"), ("", "unnamed"), ("n" * 99, "n" * 64)])
def test_a_bad_name_is_made_valid(tool_chat, written, given):
    assert tool_chat.answer_to(calling(Call(written, {"a": 1}))).tool_calls[0].name == given


def test_calls_count_whatever_the_stop_reason(tool_chat):
    assert len(tool_chat.answer_to(calling(OSLO, finish="stop")).tool_calls) == 1


def test_calls_in_a_broken_stream_are_booked_but_not_run(tool_chat):
    error = tool_chat.error_from(calling(OSLO, cut="end"))
    assert (error.failure, error.usage.output_tokens) == (Failure.UNAVAILABLE, 6)


def test_calls_beyond_the_limit_are_dropped(tool_chat):
    step = tool_chat.answer_to(calling(*[OSLO] * 40, reasoning="hm"))
    assert len(step.tool_calls) == 32
    assert tool_chat.answer_to_results(*["snow"] * 32).text == "re: snow"
    assert tool_chat.refusals == 0


@pytest.mark.parametrize("reading_stops", [False, True])
def test_huge_arguments_are_neither_run_nor_kept(tool_chat, monkeypatch, reading_stops):
    if reading_stops:
        monkeypatch.setattr(streaming, "MAX_OUTPUT_CHARACTERS", 110_000)
    [call] = tool_chat.answer_to(calling(Call("weather", {"city": "x" * 150_000}))).tool_calls
    assert len(call.arguments) < 300
    assert tool_calls.parse_arguments(call.arguments) is None


def test_a_blank_result_is_put_into_words(tool_chat):
    tool_chat.answer_to(calling(OSLO))
    assert tool_chat.answer_to_results(" \n", is_error=True).text.endswith("(no output)")


def test_a_user_may_follow_a_result(tool_chat):
    tool_chat.answer_to(calling(OSLO))
    tool_chat.add_results("snow")
    tool_chat.say("never mind")
    assert [text_of(message["content"]) for message in tool_chat.sent["messages"][-2:]] == [
        "snow",
        "never mind",
    ]


def test_earlier_calls_stay_when_no_tools_are_on_offer(tool_chat):
    tool_chat.answer_to(calling(OSLO))
    tool_chat.answer_to_results("snow")
    before = tool_chat.sent["messages"]
    tool_chat.tools = ()
    tool_chat.say("next")
    assert (tool_chat.sent["messages"][:-2], tool_chat.refusals) == (before, 0)
    assert "weather" not in json.dumps(tool_chat.sent.get("tools"))


def test_tools_in_extra_body_come_first_and_yield_their_names(tool_chat, backend):
    schema = {"type": "object", "properties": {}}
    theirs = [
        {"type": "function", "function": {"name": name, "parameters": schema}}
        if backend == "openai"
        else {"name": name, "input_schema": schema}
        for name in ("weather", "search")
    ]
    tool_chat.say("hi", extra_body={"tools": theirs})
    assert [(tool["name"], "description" in tool) for tool in offered(tool_chat)] == [
        ("search", False),
        ("weather", True),
    ]


def test_a_tool_choice_is_left_out_without_tools(chat):
    chat.say("hi", extra_body={"tool_choice": "auto", "tools": []})
    assert not chat.sent.keys() & {"tools", "tool_choice"}


def test_an_argument_keeps_a_name_that_anthropic_refuses(chat):
    properties = {"$filter[0]": {"type": "string"}, "城市": {"type": "string"}, "top": {"type": "integer"}}
    chat.tools = [ToolSpec("find", "", {"properties": properties, "additionalProperties": False})]
    chat.say("hi")
    [tool] = offered(chat)
    schema = Draft202012Validator(tool.get("parameters", tool.get("input_schema")))

    assert list(schema.schema["properties"]) == (["top"] if "input_schema" in tool else list(properties))
    assert schema.is_valid({"$filter[0]": "a", "城市": "b", "top": 1})
    assert not any(map(schema.is_valid, [{"$filter[0]": 1}, {"$filter0": "a"}]))


def test_an_empty_schema_becomes_an_object(chat):
    chat.tools = [ToolSpec("bare", "", {})]
    chat.say("hi")
    [tool] = offered(chat)
    assert tool.get("parameters", tool.get("input_schema")) == {"type": "object", "properties": {}}
