import threading

import pytest

from sessions_app.backends import retries
from sessions_app.backends.base import Failure, Usage
from tests.fakes.model import Refusal, Reply

BUSY = Refusal(503, "Busy")


class RecordedWaits(threading.Event):
    def __init__(self, cancels=False):
        super().__init__()
        self.waits = []
        self.cancels = cancels

    def wait(self, timeout=None):
        self.waits.append(timeout)
        if self.cancels:
            self.set()
        return self.is_set()


def test_retries_are_bounded_and_the_sdk_adds_none(chat):
    error = chat.error_from(*[BUSY] * 9, max_retries=2)
    assert (error.failure, len(chat.fake.calls)) == (Failure.UNAVAILABLE, 3)


def test_a_lasting_refusal_ends_the_retries_and_carries_their_usage(chat):
    error = chat.error_from(Reply("half", cut="end"), Refusal(400, "No"), max_retries=5)
    assert (error.failure, len(chat.fake.calls), error.usage.output_tokens) == (Failure.BAD_REQUEST, 2, 1)


def test_the_backoff_doubles(chat, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_RETRY_SECONDS", 1)
    chat.cancelled = RecordedWaits()
    chat.answer_to(BUSY, BUSY, BUSY, max_retries=3)
    assert chat.cancelled.waits == pytest.approx([1, 2, 4], rel=0.25)


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "2", "Retry-After-Ms": "1500"}, 1.5),
        ({"Retry-After": "86400"}, retries.LONGEST_WAIT_SECONDS),
        ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, retries.LONGEST_WAIT_SECONDS),
        ({"Retry-After": "nan"}, 0),
        ({"Retry-After": "-5"}, 0),
    ],
)
def test_retry_after_is_honoured_up_to_a_cap(chat, headers, wait):
    chat.cancelled = RecordedWaits()
    chat.answer_to(Refusal(503, "Busy", headers=headers), max_retries=1)
    assert chat.cancelled.waits == [wait]


def test_a_long_rate_limit_is_handed_to_the_caller_with_its_wait(chat):
    chat.cancelled = RecordedWaits()
    error = chat.error_from(Refusal(429, "Slow down", headers={"Retry-After": "7"}), max_retries=1)
    assert (error.is_rate_limit, error.retry_after, chat.cancelled.waits) == (True, 7, [])


def test_cancelling_ends_the_wait(chat):
    chat.cancelled = RecordedWaits(cancels=True)
    error = chat.error_from(Reply("half", cut="end"), max_retries=2)
    assert (error.failure, len(chat.fake.calls), error.usage.output_tokens) == (Failure.CANCELLED, 1, 1)


def test_a_call_cancelled_beforehand_is_not_made(chat):
    chat.cancelled.set()
    error = chat.error_from()
    assert (error.failure, error.usage, chat.fake.requests) == (Failure.CANCELLED, Usage(), [])
