from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """One message's worth of text. Both forms fit the limit and say the same."""

    formatted: str  # in the platform's dialect; empty when the part is only ever sent plain
    plain: str  # what is sent if the platform refuses the formatted form
