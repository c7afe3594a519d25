"""Writes rich text as CommonMark, escaping only what would be read as markup."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from unicodedata import category

from channels_app.markup.richtext import RichText, Span, Style

# Neither space nor punctuation to a parser, so it lets a delimiter open or close anywhere.
ZERO_WIDTH_SPACE = "\u200b"

# The end of a span counts as a neighbour that could complete the markup.
MARKUP = re.compile(
    r"""[`~] | \\(?![^\W_]|[ ]\S)
    | (?<![ ])\* | \*(?![ ])
    | (?<![^\W_])_ | _(?![^\W_])
    | <(?=[A-Za-z/!?]|[^\s<>@]{0,64}(?:@|$)) | &(?=\#?\w{1,32};)
    | ^\[(?=[^]]*+(?:\]:|$)) | (?<=!)\[ | (?<=\])\(""",
    re.VERBOSE,
)
_MARKUP_IN_LABELS = re.compile(r"[\[\]] | " + MARKUP.pattern, re.VERBOSE)
BARE_URL = re.compile(r"(https?://[\w.-]+/(?:[\w.~:/?#@$&*+,;=%-]|\([\w.,%-]*\))*(?<=[\w/)]))", re.ASCII)


class _Piece(NamedTuple):
    markdown: str
    delimiters: tuple[str, ...] = ()  # outermost first


def markdown_lines(content: RichText) -> list[str]:
    if content.styles == (Style(),):  # the common case, and several times faster
        lines = [_escaped(line.strip(), content.styles[0]) for line in content.text.split("\n")]
    else:
        lines = [_line(line.strip()) for line in content.lines()]
    if _has_one_harmless_tilde(content):
        lines = [line.replace("\\~", "~") for line in lines]
    return [_indent(text) + line for text, line in zip(content.text.split("\n"), lines, strict=True)]


def _has_one_harmless_tilde(content: RichText) -> bool:
    """As in 3~5, with no other to pair up with."""
    return content.text.count("~") == 1 and not any(
        style.strike or (style.code and "~" in text) for text, style in content.spans()
    )


def _indent(line: str) -> str:
    """Markdown drops ordinary spaces at the start of a line."""
    return "\xa0" * (len(line) - len(line.lstrip(" \t"))) if line.strip() else ""


def _line(line: RichText) -> str:
    pieces: list[_Piece] = []
    for url, spans in groupby(line.spans(), key=lambda span: span.style.url):
        if url:
            pieces.append(_Piece(_link(_delimited(list(_pieces(spans))), url)))
        else:
            pieces.extend(_pieces(spans))
    return _delimited(pieces)


def backtick_fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def _pieces(spans: Iterable[Span]) -> Iterator[_Piece]:
    for text, style in spans:
        if style.code:
            yield _Piece(_code(text))
        elif (delimiters := _delimiters(style)) and text.strip():
            # A delimiter does not hold beside white space.
            before, core, after = text.partition(text.strip())
            pieces = (_Piece(before), _Piece(_escaped(core, style), delimiters), _Piece(after))
            yield from (piece for piece in pieces if piece.markdown)
        else:
            yield _Piece(_escaped(text, style))


def _delimiters(style: Style) -> tuple[str, ...]:
    return tuple(filter(None, ("~~" * style.strike, "**" * style.bold + "*" * style.italic)))


def _delimited(pieces: list[_Piece]) -> str:
    output: list[str] = []
    for index, (markdown, delimiters) in enumerate(pieces):
        following = pieces[index + 1] if index + 1 < len(pieces) else _Piece(" ")
        if delimiters:
            before = output[-1][-1] if output else " "
            after = ZERO_WIDTH_SPACE if following.delimiters else following.markdown[0]
            markdown = _emphasised(markdown, delimiters, before, after)
            if following.delimiters:
                markdown += ZERO_WIDTH_SPACE  # or the two runs of delimiters would merge
        elif not following.delimiters:
            markdown = _kept_apart(markdown, following.markdown)
        output.append(markdown)
    return "".join(output)


def _emphasised(markdown: str, delimiters: tuple[str, ...], before: str, after: str) -> str:
    for delimiter in reversed(delimiters):
        left = ZERO_WIDTH_SPACE if _is_punctuation(markdown[0]) and _is_wordlike(before) else ""
        right = ZERO_WIDTH_SPACE if _is_punctuation(markdown[-1]) and _is_wordlike(after) else ""
        markdown = delimiter + left + markdown + right + delimiter
    return markdown


def _is_punctuation(character: str) -> bool:
    return category(character)[0] in "PS"


def _is_wordlike(character: str) -> bool:
    return not (character == "\t" or category(character) == "Zs" or _is_punctuation(character))


def _kept_apart(markdown: str, following: str) -> str:
    """An exclamation mark would make an image of the link after it."""
    return markdown[:-1] + "\\!" if markdown.endswith("!") and following.startswith("[") else markdown


def _escaped(text: str, style: Style) -> str:
    if style.url:
        return _MARKUP_IN_LABELS.sub(r"\\\g<0>", text)
    if not MARKUP.search(text):
        return text
    output = ""
    for index, stretch in enumerate(BARE_URL.split(text)):
        escaped = MARKUP.sub(r"\\\g<0>", stretch)
        if index % 2 and escaped != stretch:
            # The platform would link the bare URL with its backslashes.
            output = _kept_apart(output, "[") + _link(escaped, stretch)
        else:
            output += escaped
    return output


def _code(text: str) -> str:
    fence = backtick_fence(text, shortest=1)
    needs_padding = "`" in (text[0], text[-1]) or (text[0] == text[-1] == " " and text.strip(" "))
    padding = " " if needs_padding else ""
    return fence + padding + text + padding + fence


def _link(label: str, url: str) -> str:
    destination = re.sub(r"[()]|&(?=#?\w{1,32};)", r"\\\g<0>", url)
    return f"[{label}]({destination})"
