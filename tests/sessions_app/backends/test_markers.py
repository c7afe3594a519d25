"""Each family's markers, written as its template or its server's parser has them."""

import re

import pytest

from sessions_app.backends.replies.inline_reasoning import (
    answer_so_far,
    has_call_in_text,
    is_bare_call,
    split_reasoning,
)
from sessions_app.backends.replies.markers import MARKERS
from tests.sessions_app.backends.marker_samples import ARGUMENTS, DSML, FUNCTION, INVOKE, JSON

CALLS = [
    DSML,
    DSML.replace("function_calls", "tool_calls").replace("\n", " "),
    DSML.replace("function_", "").replace("L｜", "L｜ "),
    *(DSML.replace("｜", bar) for bar in ("｜｜", "‖", "|", " | ")),
    DSML.partition("\n")[2],
    DSML.rpartition("\n")[0],
    f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>schedule\n```json\n{ARGUMENTS}\n```"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.schedule:0<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    '<|open|>tools<|sep|><|open|>call tool="a"<|sep|>secret<|close|>call<|sep|><|close|>tools<|sep|>',
    f"<tool_call>\n{JSON}\n</tool_call>",
    f"<tool_call>{JSON}",
    f"<tool_call>\n{FUNCTION}\n</tool_call>",
    FUNCTION,
    INVOKE,
    "<tool_call>schedule\n<arg_key>text</arg_key>\n<arg_value>secret</arg_value>\n</tool_call>",
    f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    ']<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name="a">secret'
    "]<]minimax[>[</invoke>]<]minimax[>[</tool_call>",
    f"<seed:tool_call>\n{FUNCTION}\n</seed:tool_call>",
    f"<longcat_tool_call>{JSON}</longcat_tool_call>",
    f"<tool_calls>[{JSON}]</tool_calls>",
    "<tool_calls:opensource><tool_call:opensource>secret</tool_call:opensource></tool_calls:opensource>",
    '<function name="schedule"><param name="text">secret</param></function>',
    '<function_calls>schedule(text="secret")</function_calls>',
    f"<TOOLCALL>[{JSON}]</TOOLCALL>",
    f"<|channel|>commentary to=functions.schedule <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"<|start|>assistant to=functions.schedule<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>",
    f"<|python_tag|>{JSON}",
    '<|python_tag|>search.call(query="secret")<|eom_id|>',
    '<|python_start|>[schedule(text="secret")]<|python_end|>',
    f"[TOOL_CALLS] [{JSON}]",
    f"[TOOL_CALLS]schedule[ARGS]{ARGUMENTS}[TOOL_CALLS]schedule[ARGS]{ARGUMENTS}",
    '<|tool_call>call:schedule{text:<|"|>secret<|"|>}<tool_call|>',
    "<start_function_call>call:schedule{text:<escape>secret<escape>}<end_function_call>",
    f"<|tool_call|>[{JSON}]",
    f"<|START_ACTION|>[{JSON}]<|END_ACTION|>",
    '<|tool_call_start|>[schedule(text="secret")]<|tool_call_end|>',
    f"<|action_start|><|plugin|>\n{JSON}<|action_end|>",
    f'<|tools_prefix|>[{{"schedule": {ARGUMENTS}}}]<|tools_suffix|>',
    "<|plamo:begin_tool_requests:plamo|>secret<|plamo:end_tool_requests:plamo|>",
    f"<|function_call|>{JSON}",
    f"<|message_model|>schedule<|content_invoke_tool_json|>{JSON}<|end_message|>",
]
WHOLE_CALLS = [f"functools[{JSON}]", "<｜DSML｜function_calls", '<tool_call>\n{"name": "sec', "<tool_call>\n"]
REASONED = [
    *(f"<{tag}>secret</{tag}>Yes." for tag in ("think", "seed:think", "ifm|think_fast", "think:opensource")),
    "<think>\nsecret\n</think>\n<answer>\nYes.\n</answer>",
    "<think>secret</think><response>Yes.</response>",
    f"<think>secret <tool_call>{JSON}</tool_call></think>Yes.",
    "◁think▷secret◁/think▷Yes.",
    "<|open|>think<|sep|>secret<|close|>think<|sep|><|open|>response<|sep|>Yes.<|close|>response<|sep|>",
    "[THINK]secret[/THINK]Yes.</s>",
    "<|channel>thought\nsecret<channel|>Yes.<turn|>",
    "<|START_THINKING|>secret<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>",
    "<|inner_prefix|>secret<|inner_suffix|>Yes.",
    "<|plamo:begin_think:plamo|>secret<|plamo:end_think:plamo|>Yes.",
    "<ctrl1>secret<ctrl2>Yes.",
    "<|content_thinking|>secret<|end_message|><|message_model|><|content_text|>Yes.<|end_message|>",
    "Here are my reasoning steps:\nsecret\n[BEGIN FINAL RESPONSE]\nYes.\n<|end|>",
    "Here is my thought process: secret Here is my response: Yes.",
    "<|channel|>analysis<|message|>secret<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
    "to=self<|message|>secret<|eom|><|start|>assistant to=user<|message|>Yes.<|eot|>",
    "analysissecretassistantfinalYes.",
]
STARTED_INSIDE = [f"secret{closing}Yes." for closing in ("[/THINK]", "<|END_THINKING|>", "</seed:think>")]
ENDED = [
    *(
        f"Yes.{token}"
        for token in ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<｜end▁of▁sentence｜>", "</s>")
    ),
    *(f"Yes.\n{token}" for token in ("<seed:eos>", "<SPECIAL_12>", "<|endoftext|>", "<|user|>\nsecret")),
    "Yes.<|im_end|>\n<|im_start|>user\nsecret<|im_end|>",
    "<|start_header_id|>assistant<|end_header_id|>\n\nYes.",
    "<|channel|>commentary<|message|>Yes.<|end|>",
    '<TOOL_RESPONSE>["secret"]</TOOL_RESPONSE>Yes.',
]


def assert_only_the_answer_is_shown(content, answer, *, is_suspect=False):
    """In the end, and after each character on the way."""
    assert split_reasoning(content)[0].strip() == answer
    for end in range(len(content) + 1):
        shown = answer_so_far(content[:end], may_start_inside=True, is_suspect=is_suspect).strip()
        assert answer.startswith(shown), content[:end]
    assert shown == answer


def test_every_row_has_a_source_and_a_sample():
    samples = CALLS + WHOLE_CALLS + REASONED + ENDED
    for family, marker in MARKERS.items():
        assert marker.source
        assert any(re.search(marker.opening, sample) for sample in samples), family


@pytest.mark.parametrize("call", CALLS)
def test_a_call_is_taken_out_and_noticed(call):
    assert_only_the_answer_is_shown(call, "")
    assert_only_the_answer_is_shown(f"One moment.{call}\nDone.", "One moment.\nDone.")
    assert_only_the_answer_is_shown(f"我来查{call}好了", "我来查好了")
    assert has_call_in_text(f"I will check {call}", may_start_inside=True)


@pytest.mark.parametrize("call", WHOLE_CALLS)
def test_a_call_that_is_the_whole_reply(call):
    assert_only_the_answer_is_shown(call, "")
    assert has_call_in_text(call, may_start_inside=True)


@pytest.mark.parametrize("content", REASONED + STARTED_INSIDE + ENDED)
def test_reasoning_and_tokens_are_taken_out(content):
    assert_only_the_answer_is_shown(content, "Yes.", is_suspect=content in STARTED_INSIDE)
    assert ("secret" in split_reasoning(content)[1]) == (content not in ENDED)
    assert not has_call_in_text(content, may_start_inside=True)


def test_a_stray_closing_tag_is_taken_out_when_the_reasoning_came_apart():
    assert split_reasoning("Right.\n</think>\nYes.", may_start_inside=False) == ("Right.\n\nYes.", "")


def test_markers_in_code_stay():
    for sample in CALLS + REASONED + ENDED:
        fenced, spanned = f"Like so:\n````\n{sample}\n````", f"Like `{sample.splitlines()[0]}`"
        for content in (fenced, spanned):
            assert split_reasoning(content) == (content, "")
            assert not has_call_in_text(content, may_start_inside=True)


@pytest.mark.parametrize(
    "content",
    [
        "Qwen wraps calls in <tool_call> and </tool_call> tags.",
        "<tool_call> opens a call.",
        "The token <|im_end|> ends a turn, like <|eot_id|>.",
        'Mistral writes "[TOOL_CALLS]" first, and [THINK] before that.',
        "标记<|im_end|>表示结束。",
        "Use <s>old</s>",
        "<response><ok/></response>",
        "<answer>42</answer>",
        "f <| x |> g",
        "Here is my thought process: first add, then halve.",
        "analysis of the data",
        JSON,
    ],
)
def test_talk_about_markers_stays(content):
    assert split_reasoning(content) == (content, "")


@pytest.mark.parametrize("call", [JSON, JSON.replace("arguments", "parameters"), '[schedule(text="secret")]'])
def test_a_call_without_markers_is_known_by_its_tool(call):
    assert is_bare_call(call, ["schedule"])
    assert not is_bare_call(call, ["recall"])
    shown = {answer_so_far(call[:end], may_start_inside=True, is_suspect=False) for end in range(len(call))}
    assert shown == {""}
