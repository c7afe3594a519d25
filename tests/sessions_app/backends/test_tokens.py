import pytest

from sessions_app.backends.tokens import estimate_tokens, reported_count


@pytest.mark.parametrize(
    ("text", "tokens"), [("", 0), ("a", 1), ("word" * 100, 100), ("汉字" * 50, 75), ("\ud800", 1)]
)
def test_estimates(text, tokens):
    assert estimate_tokens(text) == tokens


@pytest.mark.parametrize("value", [None, -1, 2**31, float("nan"), float("inf"), "many", [], {}])
def test_an_impossible_count_is_no_count(value):
    assert reported_count(value) == 0


@pytest.mark.parametrize("value", [12, 12.0, "12"])
def test_a_count_may_come_in_any_form(value):
    assert reported_count(value) == 12
