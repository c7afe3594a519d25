"""Answers as the Markdown that WeChat shows in a bot's chat. There are no groups, and so no mass pings."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from channels_app.markup import Dialect, Part, read, split
from channels_app.markup.commonmark import BLOCK_START, markdown_text, with_numbers_as_text
from channels_app.markup.commonmark_inline import BARE_URL, MARKUP, markdown_lines
from channels_app.markup.document import Block, Columns, Paragraph, Row
from channels_app.markup.richtext import RichText, Span, Style

MAX_UTF16_UNITS = 2000

# WeChat shows the marks of deeper headings, and of italics around these scripts.
_DEEPEST_HEADING = 4
_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff]")
_HEADING_QUOTE_OR_RULE = re.compile(r"#{1,6}(?:\s|$)|>|[-=]+$")


def render(text: str, *, markdown: bool) -> list[Part]:
    return split(read(text, markdown=markdown), _Markdown())


def escaped(plain: str) -> str:
    """iLink has no plain mode: every text is read as Markdown. List markers show as they are, and stay."""
    is_at_risk = _risk_in(plain)
    return "\n".join(_escaped_line(line, is_at_risk) for line in plain.split("\n"))


def _escaped_line(line: str, is_at_risk: Callable[[str], object]) -> str:
    if not line.strip():
        return line
    indent, words, trailing = line.partition(line.strip())
    content = _protected(RichText.of([Span(words)]), is_at_risk, _HEADING_QUOTE_OR_RULE)
    return indent + markdown_lines(content)[0] + trailing


class _Markdown(Dialect):
    def __init__(self) -> None:
        self._columns = cache(_columns_as_shown)  # the rows of a table share one object

    def formatted(self, blocks: Sequence[Block]) -> str:
        return markdown_text([self._as_shown(block) for block in with_numbers_as_text(blocks)])

    def fits(self, part: Part) -> bool:
        texts = (part.formatted, escaped(part.plain))
        return all(len(text.encode("utf-16-le")) // 2 <= MAX_UTF16_UNITS for text in texts)

    def _as_shown(self, block: Block) -> Block:
        match block:
            case Paragraph():
                level = min(block.heading_level, _DEEPEST_HEADING)
                content = _text_as_shown(block.content, _HEADING_QUOTE_OR_RULE if level else BLOCK_START)
                return replace(block, content=content, heading_level=level)
            case Row():
                return Row(self._columns(block.columns), tuple(map(_text_as_shown, block.cells)))
        return block


def _columns_as_shown(columns: Columns) -> Columns:
    return replace(columns, header=tuple(map(_text_as_shown, columns.header)))


def _text_as_shown(content: RichText, line_start: re.Pattern[str] = _HEADING_QUOTE_OR_RULE) -> RichText:
    is_at_risk = _risk_in(content.text)
    lines = _upright_cjk(content).lines()
    return RichText.join("\n", (_protected(line, is_at_risk, line_start) for line in lines))


def _risk_in(text: str) -> Callable[[str], object]:
    """WeChat shows a backslash escape as it is, and pairs underscores inside words too.

    Both are reported in corespeed-io/wechatbot#79.
    """
    tilde = "-" if text.count("~") == 1 else "~"  # one alone is as harmless as a hyphen
    return lambda word: "_" in word or "*" in word or MARKUP.search(word.replace("~", tilde))


def _protected(line: RichText, is_at_risk: Callable[[str], object], start: re.Pattern[str]) -> RichText:
    spans = list(_with_addresses_linked(line, is_at_risk))
    if spans and spans[0].style == Style() and start.match(line.text):
        mark, space, rest = spans[0].text.partition(" ")
        spans[:1] = [Span(mark, Style(code=True)), Span(space + rest)]
    return RichText.of(spans).with_code_for(is_at_risk)


def _with_addresses_linked(line: RichText, is_at_risk: Callable[[str], object]) -> Iterator[Span]:
    """An address in a code span could not be opened."""
    for text, style in line.spans():
        for index, piece in enumerate([text] if style.code or style.url else BARE_URL.split(text)):
            if piece:
                yield Span(piece, style._replace(url=piece) if index % 2 and is_at_risk(piece) else style)


def _upright_cjk(content: RichText) -> RichText:
    if not any(style.italic for style in content.styles):
        return content
    return RichText.of(
        Span(text, style._replace(italic=False) if _CJK.search(text) else style)
        for text, style in content.spans()
    )
