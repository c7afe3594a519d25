"""The Markdown parser, adjusted so that it swallows no text and understands Chinese emphasis."""

import re
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock, blockquote, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.utils import EnvType

# A list takes two levels. The parser drops whatever lies past its own limit of 20.
MAX_LEVEL = 16
# A link must fit into a message beside its text.
MAX_URL_LENGTH = 2000
LINKABLE = re.compile(r"https?://[^/?#]|mailto:.", re.IGNORECASE)


class Overgrown(Exception):
    """The answer takes far more work than its size warrants, as when a long link is reused all over."""


def new_env(source: str) -> EnvType:
    return {"allowance": 100_000 + 10 * len(source)}


def spend(env: EnvType, cost: int) -> None:
    env["allowance"] -= cost
    if env["allowance"] < 0:
        raise Overgrown


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url if len(url) > MAX_URL_LENGTH else super().normalizeLink(url)

    def validateLink(self, url: str) -> bool:
        """A link that fails here stays in the text as it was written."""
        return len(url) <= MAX_URL_LENGTH and bool(LINKABLE.match(url))


def _too_deep_as_text(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= MAX_LEVEL and paragraph(state, start, end, silent)


def _metered_blockquote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Each quote may look ahead to the next blank line, which is quadratic in a long run of them."""
    if not blockquote(state, start, end, silent):
        return False
    if not silent:
        blank = next((line for line in range(state.line, end) if state.isEmpty(line)), end)
        spend(state.env, 4 * (blank - state.line))
    return True


def _table_keeping_extra_cells(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first_token = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    rows: dict[int, list[int]] = {}
    for index in range(first_token, len(state.tokens)):
        token = state.tokens[index]
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(index)
    for line, cells in rows.items():
        spend(state.env, 10 * len(cells))
        written = escapedSplit(getLine(state, line).strip().removeprefix("|"))
        if any(extra.strip() for extra in written[len(cells) :]):
            state.tokens[cells[-1]].content = "|".join(written[len(cells) - 1 :]).strip("| \t")
    return True


def _relaxed_beside_cjk(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """CommonMark wants a space after `**注意：**`, and Chinese is written without spaces."""

    def relaxed(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        before = state.src[start - 1] if start else " "
        after = state.src[state.pos] if state.pos < state.posMax else " "
        if state.src[start] != "_" and {east_asian_width(before), east_asian_width(after)} & {"W", "F"}:
            for delimiter in state.delimiters[known:]:
                delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
        return True

    return relaxed


def _build_parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "inline_definitions": True, "store_labels": True})
    parser.enable(["table", "strikethrough"])
    parser.block.ruler.at("table", _table_keeping_extra_cells, {"alt": ["paragraph", "reference"]})
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("blockquote", _metered_blockquote, {"alt": interrupts})
    parser.block.ruler.before("table", "too_deep", _too_deep_as_text)
    parser.inline.ruler.at("emphasis", _relaxed_beside_cjk(emphasis.tokenize))
    parser.inline.ruler.at("strikethrough", _relaxed_beside_cjk(strikethrough.tokenize))
    # Rules are compiled on first use, which is not safe to do from several threads.
    parser.parse("ready", new_env(""))
    return parser


PARSER = _build_parser()
