import pytest

from tests.fakes.model import Call, Reply
from tests.fakes.server import Response

THINKING = {"thinking": {"type": "enabled", "budget_tokens": 2000}}


@pytest.fixture
def backend():
    return "anthropic"


def use(call_id, **arguments):
    return {"type": "tool_use", "id": call_id, "name": "weather", "input": arguments}


def test_the_results_of_a_step_share_one_message(tool_chat):
    tool_chat.answer_to(
        Reply("Looking.", tool_calls=[Call("weather", {"n": 1}, "a"), Call("weather", {}, "b")])
    )
    tool_chat.answer_to_results("down", "out", is_error=True)
    results = [
        {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": True}
        for call_id, text in (("a", "down"), ("b", "out"))
    ]
    assert tool_chat.sent["messages"][1:] == [
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, use("a", n=1), use("b")]},
        {"role": "user", "content": results},
    ]


def test_thinking_goes_back_in_its_place_among_the_calls(tool_chat):
    tool_chat.answer_to(Reply("signed", reasoning="hm"), extra_body=THINKING)
    thought = tool_chat.history[-1].replay["fields"]["content"][0]
    blocks = [thought, use("a", n=1), thought, {"type": "text", "text": "And"}, use("b", n=2)]
    tool_chat.answer_to(Response({"type": "message", "content": blocks, "stop_reason": "tool_use"}))
    tool_chat.answer_to_results("snow", "fog")
    assert (tool_chat.sent["messages"][-2]["content"], tool_chat.refusals) == (blocks, 0)


def test_a_loop_that_lost_its_thinking_finishes_without_any(tool_chat):
    tool_chat.answer_to(Reply(reasoning="hm", tool_calls=[Call("weather")]), extra_body=THINKING)
    tool_chat.system = "A new prompt, which the old signature does not cover."
    tool_chat.fake.script(Reply(tool_calls=[Call("weather")]))
    tool_chat.answer_to_results("snow")
    tool_chat.answer_to_results("fog")
    tool_chat.say("next")
    assert ["thinking" in call for call in tool_chat.fake.calls] == [True, False, False, True]
    assert tool_chat.refusals == 2


def test_the_stand_in_for_withdrawn_tools_may_not_be_called(tool_chat):
    tool_chat.answer_to(Reply(tool_calls=[Call("weather")]))
    tool_chat.tools = ()
    tool_chat.answer_to_results("snow")
    assert tool_chat.sent["tool_choice"] == {"type": "none"}


def test_a_tool_that_the_server_ran_is_not_ours_to_run(tool_chat):
    blocks = [{**use("a"), "type": "server_tool_use"}, {"type": "text", "text": "Found."}]
    answer = tool_chat.answer_to(Response({"type": "message", "content": blocks, "stop_reason": "end_turn"}))
    assert (answer.text, answer.tool_calls) == ("Found.", ())
