from hypothesis import given
from hypothesis import strategies as st

from sessions_app.backends.tokens import estimate_tokens
from sessions_app.conversations.context.context import exchanges_of
from sessions_app.conversations.context.summary import summary_request
from sessions_app.models import Message


def transcript(texts, budget, earlier=""):
    messages = [Message(role="user", content=text, turn_id=str(number)) for number, text in enumerate(texts)]
    return summary_request(earlier, exchanges_of(messages, {}), budget).messages[0].content


@given(
    st.lists(st.builds(str.__mul__, st.sampled_from(["a", "汉", "🙂 "]), st.integers(1, 5000)), max_size=60),
    st.integers(200, 5000),
    st.integers(0, 20_000),
)
def test_the_request_fits_its_budget(texts, budget, earlier_size):
    assert estimate_tokens(transcript(texts, budget, "s" * earlier_size)) <= budget * 1.1 + 50


def test_short_messages_stay_whole_beside_a_huge_one():
    text = transcript(["my name is Mei", "start" + "x" * 100_000 + "end", "I live in Hangzhou"], 500)
    assert all(part in text for part in ("my name is Mei", "start", "[…]", "end", "I live in Hangzhou"))
