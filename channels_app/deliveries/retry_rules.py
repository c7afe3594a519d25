"""When to retry a send that did not succeed. Pure functions; docs/messages.md states the rules."""

from dataclasses import dataclass
from datetime import timedelta

from channels_app.platforms.base import Outcome, SendResult

MAX_ATTEMPTS = 15
LONGEST_BACKOFF_SECONDS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600
# After an unknown outcome, a retry may show the message twice. So there is only one retry for each wait here.
UNKNOWN_WAIT_SECONDS = (2, 30)
THROTTLED_OR_CLOSED_WAIT_SECONDS = (2, 10)  # after which the window counts as closed
HOLDS = (Outcome.WINDOW_CLOSED, Outcome.THROTTLED_OR_CLOSED, Outcome.BAD_CREDENTIALS)


@dataclass(frozen=True)
class Attempts:
    """All attempts so far, the latest included."""

    count: int
    unknown: int
    since_first_unknown: timedelta
    throttled_or_closed: int = 0  # since it was last held


def retry_in(result: SendResult, attempts: Attempts, idempotency_seconds: int) -> timedelta | None:
    """How long to wait before the next attempt, or None to hold it or give up."""
    if result.outcome == Outcome.THROTTLED_OR_CLOSED:
        waits = THROTTLED_OR_CLOSED_WAIT_SECONDS[attempts.throttled_or_closed - 1 :]
        return timedelta(seconds=waits[0]) if waits else None
    if result.outcome not in (Outcome.RETRY, Outcome.UNKNOWN) or attempts.count >= MAX_ATTEMPTS:
        return None
    seconds: float = min(2 ** (attempts.count - 1), LONGEST_BACKOFF_SECONDS)
    if result.retry_after:
        seconds = min(max(result.retry_after, 1), LONGEST_RETRY_AFTER_SECONDS)
    repeat_is_dropped = attempts.since_first_unknown.total_seconds() + seconds < idempotency_seconds
    if result.outcome == Outcome.UNKNOWN and not repeat_is_dropped:
        if attempts.unknown > len(UNKNOWN_WAIT_SECONDS):
            return None
        seconds = UNKNOWN_WAIT_SECONDS[attempts.unknown - 1]
    return timedelta(seconds=seconds)
