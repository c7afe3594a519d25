"""When a context is too large, and where to cut it. Pure.

A cut keeps only a quarter, so that many turns follow in which the prompt only grows and stays cached.
"""

from dataclasses import dataclass
from itertools import takewhile

from sessions_app.backends.tokens import estimate_message_tokens
from sessions_app.conversations.context.context import Context
from sessions_app.models import Message

_FULL_AT = 0.8  # of the room for input
_KEPT_SHARE = 4


@dataclass(frozen=True)
class Limits:
    window: int | None = None
    max_output_tokens: int | None = None
    max_messages: int | None = None

    @property
    def room(self) -> int | None:
        """For input, once the answer has its share."""
        if self.window is None:
            return None
        return self.window - min(self.max_output_tokens or 0, self.window // 2)


def is_full(context: Context, limits: Limits, counted_tokens: int = 0) -> bool:
    """`counted_tokens` is the provider's count at the last step, which may be above our estimate."""
    if limits.max_messages and context.message_count > limits.max_messages:
        return True
    if limits.room is None:
        return False
    said = context.current.prompt_messages if context.current else []
    uncounted = takewhile(lambda message: message.role != "assistant", reversed(said))
    size = max(
        context.tokens, counted_tokens and counted_tokens + sum(map(estimate_message_tokens, uncounted))
    )
    # No cut shrinks the system prompt, the tools or this turn. Where they are most of the prompt, wait
    # until the history has taken half of the room that they leave, or every turn would compact.
    fixed = context.tokens - sum(exchange.tokens for exchange in context.as_sent[: len(context.earlier)])
    return size > max(limits.room * _FULL_AT, (limits.room + fixed) / 2)


def turn_cannot_fit(context: Context, limits: Limits) -> bool:
    return bool(limits.window and context.current and context.current.tokens > limits.window)


def bulk_of_turn(context: Context) -> list[Message]:
    """The running turn's tool results, or its largest question of several, if that is over half of the
    prompt. The turn can be answered without them."""
    assert context.current
    questions = context.current.questions
    largest = sorted(questions, key=context.current.tokens_of)[-1:] if len(questions) > 1 else []
    for bulk in (context.current.results, largest):
        if 2 * sum(map(context.current.tokens_of, bulk)) > context.tokens:
            return bulk
    return []


def oldest_to_cut(context: Context) -> int:
    """How many of the oldest turns to cut, so that at most a quarter of the earlier tokens and messages
    stays."""
    tokens = sum(exchange.tokens for exchange in context.earlier) // _KEPT_SHARE
    messages = sum(len(exchange.messages) for exchange in context.earlier) // _KEPT_SHARE
    cut = len(context.earlier)
    for exchange in reversed(context.earlier):
        tokens, messages = tokens - exchange.tokens, messages - len(exchange.messages)
        if tokens < 0 or messages < 0:
            break
        cut -= 1
    return cut


def after_overflow(context: Context, *, all_or_nothing: bool) -> list[Context]:
    """What to try when summarising did not help: the latest turns alone, then none."""
    everything = len(context.earlier)
    counts = [everything] if all_or_nothing else [(everything + 1) // 2 if everything > 1 else 0, everything]
    return _smaller([context.without_oldest(count) for count in counts], context)


def after_repeated_refusal(context: Context, *, all_or_nothing: bool) -> list[Context]:
    """Smaller contexts to try when the provider may be refusing something in the history. The newest turns
    are dropped first, since the provider accepted everything before the last answer."""
    answered = [exchange for exchange in context.earlier if exchange.is_answered]
    last_but_one = answered[-2].span[1] if len(answered) > 1 else context.through
    if answered and any(last_but_one < first < answered[-1].span[0] for first, _ in context.left_out):
        # Dropping the newest turns helped for one turn only, so this is probably an unrecognised overflow.
        return after_overflow(context, all_or_nothing=all_or_nothing)
    unanswered, everything = len(context.unanswered), len(context.earlier)
    counts = [unanswered] if all_or_nothing else [unanswered, min(unanswered + 1, everything)]
    return _smaller([*map(context.without_newest, counts), context.without_oldest(everything)], context)


def _smaller(candidates: list[Context], context: Context) -> list[Context]:
    by_content = {(len(one.earlier), one.summary): one for one in reversed(candidates)}
    by_content.pop((len(context.earlier), context.summary), None)
    return sorted(by_content.values(), key=lambda one: (len(one.earlier), one.summary), reverse=True)
