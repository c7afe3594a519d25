"""The interface with which a platform tells the splitter how it formats and limits a message."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from channels_app.markup.document import Block
from channels_app.markup.part import Part
from channels_app.markup.plain import plain_text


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
