"""Text with styles laid over it. There are no tags to balance, so it can be cut anywhere."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

# A word in ASCII, or a product of several.
_WORD = re.compile(r"([!-~]+(?: \*{1,2} [!-~]+)*)")


class Style(NamedTuple):
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False  # never together with emphasis, which some platforms refuse
    url: str = ""


class Span(NamedTuple):
    text: str
    style: Style = Style()


@dataclass(frozen=True, slots=True)
class RichText:
    text: str = ""
    ends: tuple[int, ...] = ()  # where each style stops
    styles: tuple[Style, ...] = ()

    @classmethod
    def of(cls, spans: Iterable[Span]) -> "RichText":
        runs = groupby((span for span in spans if span.text), key=lambda span: span.style)
        merged = [Span("".join(span.text for span in run), style) for style, run in runs]
        return cls(
            "".join(span.text for span in merged),
            tuple(accumulate(len(span.text) for span in merged)),
            tuple(span.style for span in merged),
        )

    @classmethod
    def join(cls, separator: str, pieces: Iterable["RichText"]) -> "RichText":
        spans = [span for piece in pieces for span in (Span(separator), *piece.spans())]
        return cls.of(spans[1:])

    def spans(self) -> Iterator[Span]:
        start = 0
        for end, style in zip(self.ends, self.styles, strict=True):
            yield Span(self.text[start:end], style)
            start = end

    def slice(self, start: int, end: int) -> "RichText":
        if start >= end:
            return RichText()
        if start == 0 and end == len(self.text):
            return self
        first, last = bisect_right(self.ends, start), bisect_left(self.ends, end)
        ends = (*(stop - start for stop in self.ends[first:last]), end - start)
        return RichText(self.text[start:end], ends, self.styles[first : last + 1])

    def strip(self) -> "RichText":
        return self.slice(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))

    def lines(self) -> Iterator["RichText"]:
        start = 0
        for line in self.text.split("\n"):
            yield self.slice(start, start + len(line))
            start += len(line) + 1

    def in_bold(self) -> "RichText":
        return RichText.of(
            Span(text, style if style.code else style._replace(bold=True)) for text, style in self.spans()
        )

    def with_code_for(self, is_at_risk: Callable[[str], object]) -> "RichText":
        """Where a platform has no escapes, a code span keeps a word from being read as markup."""
        return RichText.of(
            Span(piece, Style(code=True, url=style.url) if index % 2 and is_at_risk(piece) else style)
            for text, style in self.spans()
            for index, piece in enumerate(_WORD.split(text))
        )
