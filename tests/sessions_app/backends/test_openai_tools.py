import pytest

from sessions_app.backends.base import PromptMessage, ToolCall
from tests.fakes.model import Call, Refusal, Reply, event_stream, sse
from tests.fakes.server import Response

CALLING = Reply(tool_calls=[Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Lima"})])
ONE, TWO = '{"n": 1}', '{"n": 2}'


@pytest.fixture
def backend():
    return "openai"


def part(name=None, arguments=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def stream(*deltas):
    return event_stream([*(sse({"choices": [{"delta": delta}]}) for delta in deltas), b"data: [DONE]\n\n"])


def sent_ids(chat):
    return [call["id"] for message in chat.sent["messages"] for call in message.get("tool_calls", ())]


TWO_CALLS = {
    "interleaved": [
        part("f", index=0),
        part("f", index=1),
        part(None, TWO, index=1),
        part(None, ONE, index=0),
    ],
    "interleaved by id": [part("f", id="a"), part("f", TWO, id="b"), part(None, ONE, id="a")],
    "no index": [part("f", '{"n"', id="a"), part(None, ": 1}"), part("f", TWO, id="b")],
    "no index or id": [part("f", ONE), part("f", ""), part(None, '{"n"'), part(None, ": 2}")],
    "one index and id": [part("f", ONE, index=0, id="a"), part("f", TWO, index=0, id="a")],
    "objects": [part("f", {"n": 1}, index=0, id=""), part("f", {"n": 2}, index=0, id="")],
}
ONE_CALL = {
    "head repeated": [part("fn", text, index=0, id="a") for text in ('{"n"', ": 1}", "")],
    "new id each time": [part("fn", '{"n"', index=0, id="a"), part(None, ": 1}", index=0, id="b")],
    "name in pieces": [part("f", index=0), part("n", index=0), part(None, ONE, index=0)],
    "stand-in arguments": [part("fn", "{}", index=0), part(None, ONE, index=0)],
    "sent twice": [part("fn", ONE, index=0, id="a")] * 2,
    "beside junk": [{"index": 3, "function": None}, part("fn", ONE, index=[], id=7), {}],
}


@pytest.mark.parametrize(
    ("parts", "calls"),
    [
        *(pytest.param(parts, [("f", ONE), ("f", TWO)], id=name) for name, parts in TWO_CALLS.items()),
        *(pytest.param(parts, [("fn", ONE)], id=name) for name, parts in ONE_CALL.items()),
        ([part("f", '{"n": "}', index=0), part(None, '{"}', index=0)], [("f", '{"n": "}{"}')]),
        ([part("f", "{}", index=0), part("g", "{}", index=0)], [("f", "{}"), ("g", "{}")]),
    ],
)
def test_fragments_are_put_together(tool_chat, parts, calls):
    step = tool_chat.answer_to(stream(*({"tool_calls": [fragment]} for fragment in parts)))
    assert [(call.name, call.arguments) for call in step.tool_calls] == calls


def test_calls_that_are_not_streamed_are_read(tool_chat):
    message = {"content": None, "tool_calls": [part("f", ONE), part("f", ONE)]}
    step = tool_chat.answer_to(Response({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
    assert [call.arguments for call in step.tool_calls] == [ONE, ONE]


def test_a_step_goes_back_with_its_reasoning_and_a_failure_is_marked(tool_chat):
    tool_chat.answer_to(Reply(reasoning="hm", tool_calls=[Call("weather", ONE, id="a")]))
    tool_chat.answer_to_results("no such city", is_error=True)
    call = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": ONE}}
    assert tool_chat.sent["messages"][2:] == [
        {"role": "assistant", "content": None, "reasoning_content": "hm", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Error: no such city"},
    ]


@pytest.mark.parametrize(("habit", "reasoning", "back"), [("required", "", " "), ("refused", "hm", None)])
def test_reasoning_quirks_leave_the_calls_alone(open_tool_chat, habit, reasoning, back):
    chat = open_tool_chat("openai", reasoning_back=habit)
    chat.answer_to(Reply(reasoning=reasoning, tool_calls=[Call("weather")]))
    assert chat.answer_to_results("snow").text == "re: snow"
    assert chat.sent["messages"][2].get("reasoning_content") == back


def test_reasoning_details_go_back_as_whole_blocks(tool_chat):
    text = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "index": 0, "id": "a", "data": "opaque"}
    fragments = [
        {**text, "text": "Let ", "signature": ""},
        {**text, "text": "me"},
        {**text, "signature": "s"},
    ]
    details = ({"reasoning_details": [fragment]} for fragment in (*fragments, encrypted, encrypted))
    tool_chat.answer_to(stream(*details, {"tool_calls": [part("weather", ONE, id="a")]}))
    tool_chat.answer_to_results("snow")
    whole = {**text, "text": "Let me", "signature": "s"}
    assert tool_chat.sent["messages"][2]["reasoning_details"] == [whole, encrypted, encrypted]


def test_a_thought_signature_goes_back_to_its_writer_alone(open_tool_chat):
    gemini, other = open_tool_chat("openai", signs_calls=True), open_tool_chat("openai")
    gemini.answer_to(CALLING)
    gemini.answer_to_results("snow", "fog")
    other.history = gemini.history
    other.say("next")
    assert (gemini.refusals, other.refusals) == (0, 0)


def test_a_call_by_another_model_is_excused_its_signature(open_tool_chat):
    gemini = open_tool_chat("openai", signs_calls=True)
    unsigned = PromptMessage("assistant", "", tool_calls=[ToolCall("a", "weather", ONE)])
    gemini.history = [PromptMessage("user", "hi"), unsigned]
    gemini.fake.script(CALLING)
    gemini.answer_to_results("rain")
    assert (gemini.answer_to_results("snow", "fog").text, gemini.refusals) == ("re: fog", 1)


def test_a_rejected_signature_is_replaced(open_tool_chat):
    gemini = open_tool_chat("openai", signs_calls=True)
    spoilt = {"google": {"thought_signature": "spoilt"}}
    gemini.answer_to(stream({"tool_calls": [part("weather", ONE, extra_content=spoilt)]}))
    assert (gemini.answer_to_results("snow").text, gemini.refusals) == ("re: snow", 2)


def test_a_servers_own_ids_go_back_to_it(tool_chat):
    tool_chat.answer_to(Reply(tool_calls=[Call("weather", id="functions.weather:0")]))
    tool_chat.answer_to_results("snow")
    assert sent_ids(tool_chat) == ["functions.weather:0"]


def test_ids_are_shortened_for_a_server_that_insists(open_tool_chat):
    chat = open_tool_chat("openai", call_id_pattern="[a-zA-Z0-9]{9}")
    chat.answer_to(CALLING)
    chat.answer_to_results("snow", "fog")
    ids = sent_ids(chat)
    chat.say("next")
    assert (sent_ids(chat), chat.refusals) == (ids, 1)


@pytest.mark.parametrize("habit", [{"alternating_roles": True}, {"user_after_tool": False}])
def test_an_unanswered_turn_is_closed_and_results_are_never_merged(open_tool_chat, habit):
    chat = open_tool_chat("openai", **habit)
    chat.answer_to(CALLING)
    chat.add_results("snow", "fog")
    chat.say("never mind")
    chat.say("next")
    roles = [message["role"] for message in chat.sent["messages"][1:]]
    assert roles == ["user", "assistant", "tool", "tool", "assistant", "user", "assistant", "user"]
    assert chat.refusals == 1


def test_merging_assistant_messages_keeps_the_calls(open_tool_chat):
    chat = open_tool_chat("openai", alternating_roles=True)
    chat.say("a", "b")
    chat.history.append(PromptMessage("assistant", "", tool_calls=[ToolCall("a", "weather", ONE)]))
    chat.answer_to_results("snow")
    assert (chat.sent["messages"][2]["content"], sent_ids(chat)) == ("re: a\n\nb", ["a"])


def test_a_gateway_that_wants_tools_defined_gets_one_it_may_not_call(tool_chat):
    tool_chat.answer_to(CALLING, Refusal(400, "The toolConfig field must be defined when using toolUse"))
    tool_chat.tools = ()
    tool_chat.answer_to_results("snow", "fog")
    assert (len(tool_chat.sent["tools"]), tool_chat.sent["tool_choice"]) == (1, "none")
