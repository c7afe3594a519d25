"""Reading a `rich_message`, a tree of blocks and inline text, as Markdown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from channels_app.markup.commonmark_inline import backtick_fence
from channels_app.platforms import describing
from channels_app.platforms.base import Attachment, Malformed
from channels_app.platforms.mentions import MessageText
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.telegram import parts
from channels_app.platforms.telegram.identity import Identity
from channels_app.platforms.telegram.text import MARKS, Span, moment, write

_MAX_DEPTH = 64  # Telegram allows 16 levels, and each takes a node and a list
MAX_CHARS = 500_000  # Telegram allows 32,768, to which our indents and table lines add
_MAX_COLUMNS = 20  # as in Telegram

# Each holds a value, in a field named like the type, that its label need not show.
_LABELLED_VALUES = ("email_address", "phone_number", "bank_card_number", "hashtag", "cashtag", "bot_command")


def read_rich(rich: Fields, identity: Identity | None) -> tuple[MessageText, list[Attachment]]:
    page = _Page()
    page.blocks(rich)
    return write(page.text, page.spans, identity), page.attachments


class _Page:
    """Writes the blocks' markup itself, and leaves inline formatting to `write` as spans."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.attachments: list[Attachment] = []
        self._pieces: list[str] = []
        self._length = 0
        self._depth = 0
        self._margin = ""  # what every new line starts with
        self._in_cell = False

    @property
    def text(self) -> str:
        return "".join(self._pieces).rstrip("\n")

    def blocks(self, holder: Fields, gap: str = "\n\n") -> None:
        if not isinstance(blocks := holder.data.get("blocks"), list):
            raise Malformed(f"{holder.path_of('blocks')} must be a list.")
        written = self._length
        for block in blocks:
            with self._part(block):
                self._check_depth()
                if self._length > written:
                    self._add(gap)
                    written = self._length
                self._block(Fields(block))

    def inline(self, node: Any) -> None:
        with self._part(node):
            self._check_depth()
            if isinstance(node, str):
                self._add(node)
            elif isinstance(node, list):
                for child in node:
                    self.inline(child)
            elif node is not None:
                self._formatted(Fields(node))

    def _block(self, block: Fields) -> None:
        text, start = block.data.get("text"), self._length
        match kind := block.text("type"):
            case "paragraph" | "footer" | "thinking":
                self.inline(text)
            case "heading":
                self._add("#" * _between(1, dig(block.data, int, "size"), 6) + " ")
                self.inline(text)
            case "pre":
                self._code_block(text, block.optional_text("language"))
            case "mathematical_expression":
                self._verbatim(f"$${block.text('expression')}$$")
            case "divider":
                self._add("---")
            case "anchor":
                pass
            case "list":
                self._list(block)
            case "blockquote" | "expandable_blockquote" | "pullquote":
                with self._indented("> ", "> "):
                    self._text_and_blocks(block)
                    self._credit(block.data)
            case "details":
                self.inline(block.data.get("summary"))
                self._span("bold", start)
                self._add("\n\n")
                self.blocks(block)
            case "table":
                self._table(block)
            case "collage" | "slideshow":
                self.blocks(block, "\n")
            case "map":
                self._add(parts.place(block.child("location")))
            case "buttons":
                for index, button in enumerate(block.children("buttons")):
                    self._add(" " if index else "")
                    self._button(button)
            case _ if kind == "photo" or kind in parts.FILE_KINDS:
                self.attachments.append(file := parts.file_in(block, kind))
                names = parts.track_names(block.child(kind)) if kind == "audio" else []
                self._verbatim(describing.described(kind.replace("_", " "), file.name, *names))
            case _:
                self.attachments.append(parts.unreadable(kind))
                self._text_and_blocks(block)
        if caption := block.data.get("caption"):
            self._add("\n\n" if kind == "table" else "\n" if self._length > start else "")
            is_bare_text = not isinstance(caption, dict) or "type" in caption  # as a table's is
            self.inline(caption if is_bare_text else caption.get("text"))
            self._credit(caption)

    def _text_and_blocks(self, block: Fields) -> None:
        self.inline(block.data.get("text"))
        if "blocks" in block:
            self._add("\n\n" if "text" in block else "")
            self.blocks(block)

    def _credit(self, holder: Any) -> None:
        if isinstance(holder, dict) and holder.get("credit"):
            self._add("\n— ")
            self.inline(holder["credit"])

    def _code_block(self, code: Any, language: str) -> None:
        trial = _Page()
        trial.inline(code)
        fence = backtick_fence(trial.text, shortest=3)
        self._add(f"{fence}{language}\n")
        start = self._length
        self.inline(code)
        self._span("verbatim", start)
        self._add(f"\n{fence}")

    def _list(self, block: Fields) -> None:
        for index, item in enumerate(block.children("items")):
            label = item.optional_text("label").strip()
            is_numbered = any(character.isalnum() for character in label)
            marker = (f"{label}. " if label.isalnum() else f"{label} ") if is_numbered else "- "
            box = ("[x] " if item.flag("is_checked") else "[ ] ") if item.flag("has_checkbox") else ""
            self._add("\n" if index else "")
            with self._indented(marker + box, " " * len(marker)):
                self.blocks(item, "\n")

    def _table(self, block: Fields) -> None:
        if not (rows := _grid(block.rows("cells"))):
            return
        width = max(map(len, rows))
        has_header = any(dig(cell, bool, "is_header") for cell in rows[0])
        header = rows.pop(0) if has_header else []
        self._row(header + [{}] * (width - len(header)))
        self._add("\n|" + " --- |" * width)
        for row in rows:
            self._add("\n")
            self._row(row)

    def _row(self, cells: list[Any]) -> None:
        self._add("|")
        for cell in cells:
            self._add(" ")
            self._in_cell = True
            self.inline(cell.get("text"))
            self._in_cell = False
            self._add(" |")

    def _formatted(self, node: Fields) -> None:
        kind, start, first_piece = node.text("type"), self._length, len(self._pieces)
        self._add(f"[^{node.optional_text('name')}]: " if kind == "reference" else "")
        self.inline(node.data.get("text"))
        label = "".join(self._pieces[first_piece:])
        match kind:
            case _ if kind in MARKS or kind == "code":
                self._span(kind, start)
            case "url":
                address = node.text("url")
                self._span("verbatim" if label == address else "markdown_link", start, address)
            case "date_time":
                self._span(kind, start, moment(node.integer("unix_time")))
            case "text_mention":
                self._span(kind, start, node.child("user").id("id"))
            case "mention":
                mention = f"@{node.text('username').removeprefix('@')}"
                self._add("" if mention.lower() in label.lower() else f" {mention}")
                self._span(kind, start)
            case _ if kind in _LABELLED_VALUES:
                value = node.text(kind)
                self._verbatim("" if value in label else f" ({value})")
            case "custom_emoji":
                self._add(node.text("alternative_text"))
            case "mathematical_expression":
                self._verbatim(f"${node.text('expression')}$")
            case "reference_link":
                self._add(f"[^{node.text('reference_name')}]")
            case "button":
                self._button(node.child("button"))
            case "anchor" | "anchor_link" | "reference":
                pass
            case _ if set(node.data) != {"type", "text"}:  # else it is a new style, whose words are all there
                self.attachments.append(parts.unreadable(kind))

    def _button(self, button: Fields) -> None:
        self._add("[button: ")
        self.inline(button.data.get("text"))
        target = parts.button_target(button)
        self._verbatim(f" ({target})]" if target else "]")

    def _verbatim(self, text: str) -> None:
        start = self._length
        self._add(text)
        self._span("verbatim", start)

    def _span(self, kind: str, start: int, detail: str = "") -> None:
        self.spans.append(Span(kind, start, self._length, detail))

    def _add(self, text: str) -> None:
        if self._length + len(text) + text.count("\n") * len(self._margin) > MAX_CHARS:
            raise Malformed("The rich message is too long.")
        if self._in_cell:
            text = text.replace("|", "\\|").replace("\n", "<br>")
        self._pieces.append(text.replace("\n", f"\n{self._margin}"))
        self._length += len(self._pieces[-1])

    @contextmanager
    def _indented(self, first_line: str, other_lines: str) -> Iterator[None]:
        self._add(first_line)
        outer = self._margin
        self._margin += other_lines
        try:
            yield
        finally:
            self._margin = outer

    @contextmanager
    def _part(self, node: Any) -> Iterator[None]:
        """A part that is malformed or over a limit is reported as unreadable, and the rest is kept."""
        self._depth += 1
        try:
            yield
        except Malformed:
            self.attachments.append(parts.unreadable(dig(node, str, "type") or "rich_message"))
        finally:
            self._depth -= 1

    def _check_depth(self) -> None:
        if self._depth > _MAX_DEPTH:
            raise Malformed("The rich message is nested too deep.")


def _grid(rows: list[list[Fields]]) -> list[list[Any]]:
    """The places that a merged cell covers are left empty, so that every value stays in its column."""
    grid: list[list[Any]] = []
    covered_until: dict[int, int] = {}  # for a column, the first row that is free again
    for number, cells in enumerate(rows):
        row: list[Any] = []
        for cell in cells:
            while covered_until.get(len(row), 0) > number:
                row.append({})
            width = _between(1, dig(cell.data, int, "colspan"), _MAX_COLUMNS - len(row))
            for column in range(len(row), min(len(row) + width, _MAX_COLUMNS)):
                covered_until[column] = number + (dig(cell.data, int, "rowspan") or 1)
            row += [cell.data, *[{}] * (width - 1)]
        grid.append(row)
    return grid


def _between(least: int, value: int | None, most: int) -> int:
    return max(least, min(value or least, most))
