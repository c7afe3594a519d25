import pytest

from sessions_app.backends.base import Failure
from sessions_app.backends.failures import classify, error_in_event

REFUSALS = {
    Failure.BAD_KEY: [
        (401, ""),
        (403, "This key may not use the model (permission_error)"),
        (400, "API key not valid. (INVALID_ARGUMENT)"),
        (400, "Incorrect API key provided"),
        (500, "无效的令牌"),
    ],
    Failure.NO_BALANCE: [
        (402, ""),
        (429, "You exceeded your current quota (insufficient_quota)"),
        (429, "(exceeded_current_quota_error)"),
        (400, "Your credit balance is too low"),
        (400, "(Arrearage)"),
        (403, "(insufficient_user_quota)"),
        (429, "余额不足 (1113)"),
    ],
    Failure.CONTEXT_OVERFLOW: [
        (400, "(context_length_exceeded)"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (500, "the request exceeds the available context size"),
        (413, ""),
    ],
    Failure.CONTENT_REFUSED: [
        (400, "Content Exists Risk"),
        (400, "(data_inspection_failed)"),
        (400, "(content_filter)"),
        (403, "Your input was flagged"),
    ],
    Failure.UNAVAILABLE: [
        (429, "Rate limit reached. Upgrade under settings/billing"),
        (429, "You exceeded your current quota. Please retry in 20s. (RESOURCE_EXHAUSTED)"),
        (408, ""),
        (500, ""),
        (529, "Overloaded"),
    ],
    Failure.BAD_REQUEST: [(400, "Unknown parameter"), (404, "No such model"), (403, "<html>Blocked</html>")],
}


@pytest.mark.parametrize(
    ("status", "words", "failure"),
    [(*case, failure) for failure, cases in REFUSALS.items() for case in cases],
)
def test_refusals(status, words, failure):
    assert classify(status, words) is failure


@pytest.mark.parametrize(
    ("event", "failure"),
    [
        ({"error": {"code": 402, "message": "Top up"}}, Failure.NO_BALANCE),
        ({"error": {"type": "invalid_request_error"}}, Failure.BAD_REQUEST),
        ({"error": {"type": "invalid_request_error", "code": "rate_limit_exceeded"}}, Failure.UNAVAILABLE),
        ({"object": "error", "code": 400, "message": "No"}, Failure.BAD_REQUEST),
        ({"error": "Something broke"}, Failure.UNAVAILABLE),
    ],
)
def test_errors_inside_a_stream(event, failure):
    assert error_in_event(event).failure is failure


def test_an_empty_error_field_is_no_error():
    assert error_in_event({"error": None, "base_resp": {"status_code": 0}, "choices": []}) is None
