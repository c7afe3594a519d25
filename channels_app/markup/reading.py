"""Reads an answer into a document."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from markdown_it.token import Token
from markdown_it.utils import EnvType

from channels_app.markup.document import Block, Code, Document, Item, Paragraph, Quote, Row, Rule
from channels_app.markup.grammar import PARSER, TooExpensive, new_env, spend
from channels_app.markup.richtext import RichText, Span, Style
from channels_app.markup.tables import as_line, columns_for

_FENCE_INFO = re.compile(r"(?:([\w+#.-]{1,32})(?:\s+|$))?(.*)", re.ASCII | re.DOTALL)


class InlineReader:
    def __init__(self, env: EnvType) -> None:
        self.env = env
        self.used_references: set[str] = set()

    def read(self, token: Token) -> RichText:
        return RichText.of(self._spans(token.children or [], Style())).strip()

    def _spans(self, tokens: Sequence[Token], outer: Style) -> Iterator[Span]:
        depths = Counter({"strong": int(outer.bold), "em": int(outer.italic), "s": int(outer.strike)})
        style = outer
        stream = iter(tokens)
        for token in stream:
            if token.type == "link_open":
                yield from self._link(token, _until_link_closes(stream), style)
            elif token.type == "image":
                yield from self._link(token, token.children or [], style)
            elif token.nesting:
                depths[token.tag] += token.nesting
                style = Style(depths["strong"] > 0, depths["em"] > 0, depths["s"] > 0, url=outer.url)
            elif token.type in ("softbreak", "hardbreak"):
                yield Span(" " if style.url else "\n", style)
            elif token.type == "code_inline" and not style.url:
                yield Span(token.content, Style(code=True))
            else:
                yield Span(token.content.replace("\n", " ") if style.url else token.content, style)

    def _link(self, token: Token, label: Sequence[Token], style: Style) -> Iterator[Span]:
        url, title = str(token.attrs.get("href") or token.attrs.get("src", "")), token.attrs.get("title")
        spend(self.env, len(url) + len(str(title or "")))
        if "label" in token.meta:
            self.used_references.add(token.meta["label"])

        # Chat apps find addresses by themselves, and links cannot nest.
        is_mail = url.lower().startswith("mailto:")
        target = url[len("mailto:") :] if is_mail else url
        inner = style if is_mail or style.url else style._replace(url=url)
        spans = [] if token.markup == "autolink" else list(self._spans(label, inner))
        shown = "".join(span.text for span in spans).strip()
        yield from spans if shown else [Span(target, inner)]
        if shown and target and shown != target and inner.url != url:
            yield Span(f" ({target})", style)
        if title:
            yield Span(f" ({' '.join(str(title).split())})", style)


def _until_link_closes(stream: Iterator[Token]) -> list[Token]:
    label, depth = [], 1
    for token in stream:
        if token.tag == "a":
            depth += token.nesting
        if not depth:
            break
        label.append(token)
    return label


def read(text: str, *, markdown: bool) -> Document:
    text = _sendable(text)
    if markdown:
        try:
            blocks = _BlockReader(text).read()
        except TooExpensive:
            blocks = []
        if any(map(_has_text, blocks)):
            return Document(blocks)
    return Document([Code(text)], literal=True)


def _sendable(text: str) -> str:
    """Join surrogate pairs, and replace what UTF-8 or a database cannot hold."""
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n")


def _has_text(block: Block) -> bool:
    return bool(block.content.text) if isinstance(block, Paragraph) else not isinstance(block, Rule)


def _items(tokens: Sequence[Token]) -> dict[int, Item]:
    """By the id of the token that opens each."""
    items: dict[int, Item] = {}
    lists: list[list[Token]] = []
    for token in tokens:
        if token.type in ("bullet_list_open", "ordered_list_open"):
            lists.append([])
        elif token.type == "list_item_open":
            lists[-1].append(token)
        elif token.type == "bullet_list_close":
            items |= {id(each): Item("•") for each in lists.pop()}
        elif token.type == "ordered_list_close":
            markers = [each.info + each.markup for each in lists[-1]]
            counted = [f"{int(markers[0][:-1]) + index}." for index in range(len(markers))]
            is_regular = markers == counted
            items |= {id(each): Item(each.info + each.markup, is_regular) for each in lists.pop()}
    return items


class _BlockReader:
    def __init__(self, source: str) -> None:
        env = new_env(source)
        self.tokens = PARSER.parse(source, env)
        self.inline = InlineReader(env)
        self.contents = {
            id(token): self.inline.read(token) for token in self.tokens if token.type == "inline"
        }
        self.blocks: list[Block] = []
        self.containers: list[Quote | Item] = []
        self.items = _items(self.tokens)
        self.open_lists = 0
        self.unshown = 0  # how many of the innermost containers hold no paragraph yet
        self.list_is_new = False

    def read(self) -> list[Block]:
        stream = iter(self.tokens)
        for token in stream:
            match token.type:
                case "paragraph_open" | "heading_open":
                    level = int(token.tag[1]) if token.type == "heading_open" else 0
                    self._add_text(self.contents[id(next(stream))], heading_level=level, tight=token.hidden)
                case "bullet_list_open" | "ordered_list_open":
                    self.list_is_new |= not self.open_lists
                    self.open_lists += 1
                case "bullet_list_close" | "ordered_list_close":
                    self.open_lists -= 1
                case "list_item_open":
                    self._open(self.items[id(token)])
                case "blockquote_open":
                    self._open(Quote())
                case "list_item_close" | "blockquote_close":
                    self._close()
                case "fence" | "code_block":
                    self._add_code(token)
                case "hr":
                    self._add_full_width(Rule())
                case "table_open":
                    self._add_table(takewhile(lambda inner: inner.type != "table_close", stream))
                case "definition":
                    self._add_if_unused(token)
        return self.blocks

    def _open(self, container: Quote | Item) -> None:
        self.containers.append(container)
        self.unshown += 1

    def _close(self) -> None:
        self._show_pending_markers()
        self.containers.pop()
        self.unshown = max(0, self.unshown - 1)

    def _show_pending_markers(self) -> None:
        if self.unshown and any(isinstance(each, Item) for each in self.containers[-self.unshown :]):
            self._add_paragraph(RichText(), heading_level=0, tight=True)

    def _add_paragraph(self, content: RichText, *, heading_level: int, tight: bool) -> None:
        tight = tight and not self.list_is_new
        self.blocks.append(Paragraph(content, tuple(self.containers), self.unshown, heading_level, tight))
        self.unshown, self.list_is_new = 0, False

    def _add_text(self, content: RichText, *, heading_level: int = 0, tight: bool = False) -> None:
        if content.text:
            self._add_paragraph(content, heading_level=heading_level, tight=tight)

    def _add_full_width(self, block: Block) -> None:
        self._show_pending_markers()
        self.blocks.append(block)

    def _add_code(self, token: Token) -> None:
        [(language, caption), *_] = _FENCE_INFO.findall(token.info.strip())
        if token.content.strip():
            self._add_text(RichText.of([Span(caption)]))
            self._add_full_width(Code(token.content.rstrip(), language))
        else:
            self._add_text(RichText.of([Span(token.info.strip())]))

    def _add_table(self, tokens: Iterator[Token]) -> None:
        rows: list[list[RichText]] = []
        alignments = []
        for token in tokens:
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "th_open":
                alignments.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
            elif token.type == "inline":
                rows[-1].append(self.contents[id(token)])
        header = tuple(rows[0])
        body = [tuple(row) for row in rows[1:] if any(cell.text for cell in row)]
        if not body:
            self._add_text(as_line(header))
        columns = columns_for(header, body, tuple(alignments))
        for cells in body:
            self._add_full_width(Row(columns, cells))

    def _add_if_unused(self, definition: Token) -> None:
        """Models list their sources as link definitions, often without referring to them."""
        meta = definition.meta
        if meta["id"] in self.inline.used_references:
            self.inline.used_references.remove(meta["id"])  # a second definition of it is unused
        else:
            self._add_text(RichText.of([Span(definition.content)]))
