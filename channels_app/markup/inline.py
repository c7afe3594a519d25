"""Reads the parser's inline tokens into rich text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it.token import Token
from markdown_it.utils import EnvType

from channels_app.markup.grammar import spend
from channels_app.markup.richtext import RichText, Span, Style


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
