"""When a context is too large, and where to cut it. Pure.

A cut keeps only a quarter, so that many turns follow in which the prompt only grows and stays cached.
"""

from dataclasses import dataclass

from sessions_app.context.context import Context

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
    added = context.current.tokens if context.current else 0
    return max(context.tokens, counted_tokens and counted_tokens + added) > limits.room * _FULL_AT


def question_cannot_fit(context: Context, limits: Limits) -> bool:
    return bool(limits.window and context.current and context.current.tokens > limits.window)


def oldest_to_cut(context: Context) -> int:
    """How many of the earlier turns go, so that a quarter of their tokens and messages stays at most."""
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
    """What to try when the history may be what the provider refuses. Its newest part is the likeliest,
    since the provider has accepted everything before the last answer."""
    unanswered, everything = len(context.unanswered), len(context.earlier)
    counts = [unanswered] if all_or_nothing else [unanswered, min(unanswered + 1, everything)]
    return _smaller([*map(context.without_newest, counts), context.without_oldest(everything)], context)


def _smaller(candidates: list[Context], context: Context) -> list[Context]:
    by_content = {(len(one.earlier), one.summary): one for one in reversed(candidates)}
    by_content.pop((len(context.earlier), context.summary), None)
    return sorted(by_content.values(), key=lambda one: (len(one.earlier), one.summary), reverse=True)
