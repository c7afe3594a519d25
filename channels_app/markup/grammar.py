"""The Markdown parser, adjusted so that it takes for markup only what was meant as markup."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.rules_block import StateBlock, blockquote, paragraph, table
from markdown_it.rules_block.table import getLine
from markdown_it.rules_inline import StateInline
from markdown_it.utils import EnvType

from channels_app.markup import verbatim
from channels_app.markup.emphasis import pair_marks, read_marks

# A list takes two levels. The parser drops whatever lies past its own limit of 20.
MAX_LEVEL = 16
# A link must fit into a message beside its text.
MAX_URL_LENGTH = 2000
LINKABLE = re.compile(r"https?://[^/?#]|mailto:.", re.IGNORECASE)

_PIPE = re.compile(r"(?<!\\)\|")
_PIPES_IN_TEXT = re.compile(r"(?<= )\|\|(?= )|\(\w+ ?\| ?\w+\)|(?<= )\|\w+\|(?= )")  # a || b, P(A|B), |x|
_APOSTROPHE = re.compile(r"(?<=[A-Za-z])`(?:s|t|d|m|re|ve|ll)\b(?!`)")
_BRACKETS = re.compile(r"\[(?:(?P<citation>\^[^][]{1,80}|\d+)|[^][]{0,80})\](?!\()")
_AUTOLINK = re.compile(r"<(https?://[^\s<>]+)>", re.IGNORECASE)
_INDENT = re.compile(r"\n(\t[ \t]*| [ \t]+)")


class TooExpensive(Exception):
    """The answer takes far more work than its size warrants, as when a long link is reused all over."""


def new_env(source: str) -> EnvType:
    return {"allowance": 100_000 + 10 * len(source), "text_lines": verbatim.text_lines(source)}


def spend(env: EnvType, cost: int) -> None:
    env["allowance"] -= cost
    if env["allowance"] < 0:
        raise TooExpensive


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
    if verbatim.NOT_A_QUOTE.match(state.src, state.bMarks[start] + state.tShift[start]):
        return False
    if not blockquote(state, start, end, silent):
        return False
    if not silent:
        blank = next((line for line in range(state.line, end) if state.isEmpty(line)), end)
        spend(state.env, 4 * (blank - state.line))
    return True


def _table_keeping_pipes(state: StateBlock, start: int, end: int, silent: bool) -> bool:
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
        for index, text in zip(cells, _cells(getLine(state, line).strip(), len(cells)), strict=False):
            state.tokens[index].content = text
    return True


def _cells(row: str, count: int) -> list[str]:
    """Split a row into `count` cells. If it has too many pipes, those in code and formulas count as text, and
    the last cell takes the rest."""
    row = row.removeprefix("|")
    row = row if row.endswith("\\|") else row.removesuffix("|")
    bare = _PIPES_IN_TEXT.sub(lambda found: " " * len(found[0]), verbatim.outside_code_and_formulas(row))
    borders = [pipe.start() for pipe in _PIPE.finditer(bare)]
    if len(borders) < count - 1:
        borders = [pipe.start() for pipe in _PIPE.finditer(row)]
    cells = (row[left + 1 : right].strip() for left, right in pairwise([-1, *borders[: count - 1], len(row)]))
    # In a formula, `\|` is a norm.
    return [cell if verbatim.formula_at(cell, 0, len(cell)) else cell.replace("\\|", "|") for cell in cells]


def _heading_keeping_last_sign(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not rules_block.heading(state, start, end, silent):
        return False
    if not silent and getLine(state, start).rstrip().endswith(" #"):
        state.tokens[-2].content += " #"
    return True


def _underlined_heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first_token = len(state.tokens)
    if not rules_block.lheading(state, start, end, silent):
        return False
    if state.line - 1 in state.env["text_lines"]:
        del state.tokens[first_token:]
        state.line = start
        return False
    return True


def _fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Tildes are also an ornament, as in `~~~ Menu ~~~`."""
    line = getLine(state, start)
    is_ornament = line.startswith("~~~") and (
        "~" in line.lstrip("~") or state.src.find("~~~", state.eMarks[start]) < 0
    )
    return not is_ornament and rules_block.fence(state, start, end, silent)


def _definition_as_written(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not rules_block.reference(state, start, end, silent):
        return False
    if not silent:
        state.tokens[-1].content = state.getLines(start, state.line, state.blkIndent, False).strip()
    return True


def _unless_text(rule: RuleFuncBlockType) -> RuleFuncBlockType:
    def guarded(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        # A line that goes on with an open list must still end the item before it.
        is_next_item = rule is rules_block.list_block and 0 <= state.listIndent == state.sCount[start]
        is_text = start in state.env["text_lines"] and not (silent and is_next_item)
        return not is_text and rule(state, start, end, silent)

    return guarded


def _formula_or_backslash(state: StateInline, silent: bool) -> bool:
    source, start, end = state.src, state.pos, state.posMax
    if source[start] not in "$\\`":
        return False
    if formula := verbatim.formula_at(source, start, end):
        written = shown = formula
    elif escaped := verbatim.ESCAPED.match(source, start, end):
        written, shown = escaped[0], escaped[0].replace("\\", "")
    elif source[start] == "\\":
        shields_next = source.startswith(("\\", "`", "[", "$", "!"), start + 1, end)
        written = shown = source[start : start + 1 + shields_next]
    elif _APOSTROPHE.match(source, start):
        written = shown = "`"
    else:
        return False
    if not silent:
        state.push("text", "", 0).content = shown
    state.pos += len(written)
    return True


def _newline_keeping_indent(state: StateInline, silent: bool) -> bool:
    indent = _INDENT.match(state.src, state.pos, state.posMax)
    if not rules_inline.newline(state, silent):
        return False
    if indent and not silent:
        state.push("text", "", 0).content = indent[1]
    return True


def _link(state: StateInline, silent: bool) -> bool:
    """`a[i]` and `[1]` keep their brackets, whatever is defined further down."""
    if brackets := _BRACKETS.match(state.src, state.pos):
        before = state.src[state.pos - 1 : state.pos]
        if brackets["citation"] or (before.isascii() and before.isalnum()):
            return False
    return rules_inline.link(state, silent)


def _image(state: StateInline, silent: bool) -> bool:
    """The `!` after a word ends a sentence."""
    return not state.src[state.pos - 1 : state.pos].isalnum() and rules_inline.image(state, silent)


def _autolink(state: StateInline, silent: bool) -> bool:
    """`Ada <ada@example.com>` and `<https://{host}/>` are text."""
    found = _AUTOLINK.match(state.src, state.pos)
    return bool(found and state.md.normalizeLink(found[1]) == found[1]) and rules_inline.autolink(
        state, silent
    )


def _build_parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "inline_definitions": True, "store_labels": True})
    parser.enable("table").disable("entity")
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    block_rules: dict[str, tuple[RuleFuncBlockType, list[str]]] = {
        "table": (_table_keeping_pipes, interrupts[:2]),
        "fence": (_fence, interrupts),
        "blockquote": (_metered_blockquote, interrupts),
        "hr": (rules_block.hr, interrupts),
        "list": (rules_block.list_block, interrupts[:3]),
        "reference": (_definition_as_written, []),
        "heading": (_heading_keeping_last_sign, interrupts[:3]),
        "lheading": (_underlined_heading, []),
    }
    for name, (rule, interrupted) in block_rules.items():
        parser.block.ruler.at(name, _unless_text(rule), {"alt": interrupted})
    parser.block.ruler.before("table", "too_deep", _too_deep_as_text)
    inline_rules = {
        "newline": _newline_keeping_indent,
        "escape": _formula_or_backslash,
        "emphasis": read_marks,
        "link": _link,
        "image": _image,
        "autolink": _autolink,
    }
    for name, inline_rule in inline_rules.items():
        parser.inline.ruler.at(name, inline_rule)
    parser.inline.ruler2.at("balance_pairs", pair_marks)
    parser.inline.ruler2.disable("emphasis")
    # Rules are compiled on first use, which is not safe to do from several threads.
    parser.parse("ready", new_env(""))
    return parser


PARSER = _build_parser()
