"""The interface with which a platform tells the splitter how it formats and limits a message."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from channels_app.markup.document import Block
from channels_app.markup.plain import plain_text


@dataclass(frozen=True)
class Part:
    """One message's worth of text. Both forms fit the limit and say the same."""

    formatted: str  # in the platform's dialect; empty when the part is only ever sent plain
    plain: str  # what is sent if the platform refuses the formatted form


class Dialect(ABC):
    """How one platform writes a message, and how much a message holds."""

    max_tables: int | None = None

    @abstractmethod
    def formatted(self, blocks: Sequence[Block]) -> str:
        """Return markup that is well formed alone, or "" if the platform has only plain text."""

    def plain(self, blocks: Sequence[Block]) -> str:
        return plain_text(blocks)

    @abstractmethod
    def fits(self, part: Part) -> bool:
        """Whether both forms are within the platform's limits."""
