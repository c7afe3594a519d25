import pytest

from sessions_app.backends.base import Prompt, PromptMessage, ToolCall, ToolSpec
from sessions_app.backends.tokens import (
    estimate_message_tokens,
    estimate_prompt_tokens,
    estimate_tokens,
    reported_count,
)


@pytest.mark.parametrize(
    ("text", "tokens"), [("", 0), ("a", 1), ("word" * 100, 100), ("汉字" * 50, 75), ("\ud800", 1)]
)
def test_estimates(text, tokens):
    assert estimate_tokens(text) == tokens


def test_tool_calls_and_tools_take_room():
    message = PromptMessage("assistant", "", tool_calls=[ToolCall("c1", "tool", "x" * 400)])
    tool = ToolSpec("tool", "y" * 396, {"a": "z" * 391})
    assert estimate_message_tokens(message) == 105
    assert estimate_prompt_tokens(Prompt("", [message], [tool])) == 105 + 204


@pytest.mark.parametrize("value", [None, -1, 2**31, float("nan"), float("inf"), "many", [], {}])
def test_an_impossible_count_is_no_count(value):
    assert reported_count(value) == 0


@pytest.mark.parametrize("value", [12, 12.0, "12"])
def test_a_count_may_come_in_any_form(value):
    assert reported_count(value) == 12
