import pytest

from sessions_app.backends.base import ModelSettings
from sessions_app.backends.openai.reply import ChatReply
from sessions_app.backends.streaming import Preview


def shown_while_writing(content, model):
    settings = ModelSettings("openai", model)
    draft = ChatReply(settings)
    preview, shown = Preview(draft, settings), []
    for character in content:
        draft.add({"choices": [{"delta": {"content": character}}]})
        shown.append(preview())
    preview.learn()
    return shown


@pytest.mark.parametrize(
    ("content", "model", "answer"),
    [
        ("<think>secret</think>\n\nYes.", "m", "Yes."),
        ("<thinking>secret</thinking>Yes.", "qwq", "Yes."),
        ("secret\n</think>\nYes.", "DeepSeek-R1", "Yes."),
        ("Well. <think>secret.</think> Yes.", "m", "Well.  Yes."),
        ("Use the <think> tag if 1 < 2.", "m", "Use the <think> tag if 1 < 2."),
        ("Hi \ud83d\ude00", "m", "Hi 😀"),
    ],
)
def test_only_the_start_of_the_answer_is_ever_shown(content, model, answer):
    shown = shown_while_writing(content, model)
    assert shown[-1] == answer
    assert [text for text in shown if not answer.startswith(text)] == []


def test_a_model_that_was_seen_to_start_inside_its_reasoning_is_held_back_from_then_on():
    shown_while_writing("secret\n</think>\nYes.", "unheard-of")
    assert set(shown_while_writing("secret\n</think>\nNo", "unheard-of")) == {"", "N", "No"}
