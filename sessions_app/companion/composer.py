"""Reading Claude Code's composer (its input box) from a captured screen. Pure."""

import re
from dataclasses import dataclass, replace
from typing import Literal

_TOKEN = re.compile(r"\x1b\[(?P<style>[\d;:]*)m|\x1b\].*?(?:\x1b\\|\x07)|(?P<character>.)", re.DOTALL)
_TAKES_A_COLOUR = ("38", "48", "58")
_BACKGROUNDS = {str(code) for code in (*range(40, 49), *range(100, 108))}


GLYPH = "❯"
TEXT_COLUMN = 2

_RULE = re.compile("─{3,}")
_WORKING_HINT = "esc to interrupt"
_AGENT_LIST_PLACEHOLDER = "describe a task for a new session"


@dataclass(frozen=True)
class _Style:
    dim: bool = False
    inverse: bool = False
    shaded: bool = False


@dataclass(frozen=True)
class _Cell:
    character: str
    style: _Style


@dataclass(frozen=True)
class Composer:
    verdict: Literal["empty", "draft", "unreadable"]
    draft: str = ""
    row: int | None = None


UNREADABLE = Composer("unreadable")


def read_composer(screen: str) -> Composer:
    lines = _styled_lines(screen)
    texts = [_text_of(line) for line in lines]
    top = max((row for row, text in enumerate(texts) if text.startswith(GLYPH)), default=None)
    # A shaded glyph marks a prompt that was already sent, so the composer is not on screen.
    if top is None or lines[top][0].style.shaded:
        return UNREADABLE
    bottom = next((row for row in range(top, len(texts)) if _RULE.match(texts[row])), None)
    if bottom is None:
        return UNREADABLE
    rows = [_without_margin(lines[top][1:], TEXT_COLUMN - 1)]
    rows += [_without_margin(line, TEXT_COLUMN) for line in lines[top + 1 : bottom]]
    text = "\n".join(_text_of(row).rstrip() for row in rows)
    if not _is_empty(rows):
        return Composer("draft", text, top)
    return UNREADABLE if text.startswith(_AGENT_LIST_PLACEHOLDER) else Composer("empty", row=top)


def shows_working_hint(screen: str, composer: Composer) -> bool:
    return any(_WORKING_HINT in _text_of(line) for line in _styled_lines(screen)[composer.row :])


def _without_margin(line: list[_Cell], width: int) -> list[_Cell]:
    return line if _text_of(line[:width]).strip() else line[width:]


def _is_empty(rows: list[list[_Cell]]) -> bool:
    """A placeholder is dim, except for its first character when the cursor is drawn over it."""
    cells = [cell for row in rows for cell in row]
    if any(cell.style.inverse for cell in cells[1:]):  # the cursor has moved, if only over a space
        return False
    visible = [cell for cell in cells if not cell.character.isspace()]
    if not visible:
        return len(rows) == 1
    if len(visible) > 1 and visible[0].style.inverse:
        del visible[0]
    return all(cell.style.dim for cell in visible)


def _styled_lines(screen: str) -> list[list[_Cell]]:
    lines: list[list[_Cell]] = [[]]
    style = _Style()  # tmux carries it from one line to the next
    for token in _TOKEN.finditer(screen):
        if token["style"] is not None:
            style = _restyled(style, token["style"])
        elif token["character"] == "\n":
            lines.append([])
        elif token["character"]:
            lines[-1].append(_Cell(token["character"], style))
    return lines


def _text_of(cells: list[_Cell]) -> str:
    return "".join(cell.character for cell in cells)


def _restyled(style: _Style, parameters: str) -> _Style:
    codes = iter(parameters.split(";"))
    for code in codes:
        if code in ("", "0"):
            style = _Style()
        elif code in ("2", "22"):
            style = replace(style, dim=code == "2")
        elif code in ("7", "27"):
            style = replace(style, inverse=code == "7")
        elif code in _BACKGROUNDS or code == "49":
            style = replace(style, shaded=code != "49")
        if code in _TAKES_A_COLOUR:  # the colour's numbers follow, and are not style codes
            for _ in range(3 if next(codes, "") == "2" else 1):
                next(codes, "")
    return style
