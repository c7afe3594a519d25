import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions_app.backends.replies.inline_reasoning import split_reasoning


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("\n<think>\nhm\n</think>\n\nYes", "Yes", "hm"),
        ("<think></think>Yes", "Yes", ""),
        ("<think>a</think> <think>b</think>Yes", "Yes", "a\n\nb"),
        ("<thinking>hm</thinking>Yes", "Yes", "hm"),
        ("<mm:think>想一想</mm:think>好", "好", "想一想"),
        ("<think>never closed", "", "never closed"),
        ("<think>a ``` b</think>Yes ```x```", "Yes ```x```", "a ``` b"),
        ("<think>about `</think>` then</think>Yes", "Yes", "about `</think>` then"),
        ("<think>hm</think>Close it with\n</think>\nlike so", "Close it with\n</think>\nlike so", "hm"),
        ("hm\n</think>\n\nYes", "Yes", "hm"),
        ("hm</think>Yes", "Yes", "hm"),
        ("Let me see. </think> Yes", "Yes", "Let me see."),
        ("想一想。</think>好", "好", "想一想。"),
        ("</think>Yes", "Yes", ""),
        ("First.\n<think>hm</think>Second.", "First.\nSecond.", "hm"),
        ("First.\n<think>\nnever closed", "First.", "never closed"),
    ],
)
def test_reasoning_is_taken_out(content, text, reasoning):
    answer, thoughts = split_reasoning(content)
    assert (answer.strip(), thoughts) == (text, reasoning)


@pytest.mark.parametrize(
    "content",
    [
        "Use `<think>` and `</think>`.",
        "Like this:\n```xml\n<think>\nhm\n</think>\n```\nDone.",
        "Models write <think>like this</think> before answering.",
        "The tag </think> ends it.",
        "标签</think>表示结束。",
        "Good question. <think> opens it and </think> closes it.",
        "It starts with <think>",
    ],
)
def test_a_mention_stays_whole(content):
    assert split_reasoning(content) == (content, "")


def test_a_lone_closing_tag_is_text_when_the_reasoning_came_apart():
    assert split_reasoning("a\n</think>\nb", may_start_inside=False) == ("a\n</think>\nb", "")


@given(st.text(alphabet="ab `\n.想"), st.text(alphabet="ab \n.想"))
def test_a_leading_block_never_reaches_the_answer(thought, answer):
    assert split_reasoning(f"<think>{thought}</think>{answer}") == (answer, thought.strip())
