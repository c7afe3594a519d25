"""What tokens cost. Pure. Money is counted in billionths, which both databases add up exactly."""

from dataclasses import dataclass
from decimal import Decimal

from sessions_app.backends.base import Usage

_NANOS = 10**9
_TOKENS_PER_PRICE = 10**6


@dataclass(frozen=True)
class Charge:
    nanos: int = 0
    unpriced_tokens: int = 0


@dataclass(frozen=True)
class Prices:
    """Prices for a million tokens. None means unknown, not free."""

    input: Decimal | None = None
    output: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None

    def write(self, cache_ttl: str) -> Decimal | None:
        is_priced_apart = cache_ttl == "1h" and self.cache_write_1h is not None
        return self.cache_write_1h if is_priced_apart else self.cache_write

    def charge(self, usage: Usage, cache_ttl: str) -> Charge:
        items = (
            (usage.input_tokens, self.input),
            (usage.output_tokens, self.output),
            (usage.cache_read_tokens, self.cache_read),
            (usage.cache_write_tokens, self.write(cache_ttl)),
        )
        known = sum((count * price for count, price in items if price is not None), Decimal())
        unpriced = sum(count for count, price in items if price is None)
        return Charge(to_nanos(known / _TOKENS_PER_PRICE), unpriced)

    def saved_by_reading(self, tokens: int, cache_ttl: str) -> Charge:
        write = self.write(cache_ttl)
        if write is None or self.cache_read is None:
            return Charge(unpriced_tokens=tokens)
        return Charge(to_nanos(tokens * (write - self.cache_read) / _TOKENS_PER_PRICE))


def to_nanos(amount: Decimal) -> int:
    return round(amount * _NANOS)


def as_money(nanos: int, unpriced_tokens: int = 0) -> str | None:
    """A decimal number, or None if part of it is unknown."""
    return None if unpriced_tokens else f"{(Decimal(int(nanos)) / _NANOS).normalize():f}"
