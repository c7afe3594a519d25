"""Reads parts the way the platforms do, without the code under test."""

import json
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

COMMONMARK = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
STYLES = {"b", "i", "s"}
TELEGRAM_PARENTS = {
    **dict.fromkeys(STYLES, STYLES | {"a", "blockquote"}),
    "a": STYLES | {"blockquote"},
    "code": {"pre", "blockquote"},
    "pre": set(),
    "blockquote": set(),
}


class Html(HTMLParser):
    """The text of some HTML, and the tags around each of its characters."""

    def __init__(self, html):
        super().__init__()
        self.open, self.elements, self.characters = [], [], []
        self.feed(html)
        self.close()
        assert not self.open

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs), set(self.open)))
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.characters += [(character, set(self.open)) for character in data]

    @property
    def text(self):
        return "".join(character for character, _ in self.characters)

    @property
    def text_outside_code(self):
        return "".join(" " if tags & {"code", "pre"} else character for character, tags in self.characters)


def shown_by_telegram(part):
    html = Html(part.formatted)
    assert not re.search(r"&(?!amp;|lt;|gt;)|[<>]", re.sub(r"</?[a-z]+( [^<>]+)?>", "", part.formatted))
    assert len(html.elements) <= 100
    for tag, attributes, parents in html.elements:
        assert parents <= TELEGRAM_PARENTS[tag] - {tag}
        if tag == "a":
            assert re.match("https?://", attributes["href"], re.IGNORECASE)
    for text in filter(None, (html.text, part.plain)):
        assert text.strip()
        assert len(text.encode("utf-16-le")) <= 2 * 4096
    assert part.plain
    assert html.text or not part.formatted
    return html


def shown_by_feishu(part):
    tokens = COMMONMARK.parse(part.formatted)
    types = [token.type for block in tokens for token in (block, *(block.children or []))]
    assert not {"html_block", "html_inline", "image", "code_block"} & set(types)
    assert types.count("table_open") <= 3
    html = Html(COMMONMARK.render(part.formatted))
    assert part.plain.strip()
    assert html.text.strip() or not part.formatted
    for text in (part.formatted, part.plain, html.text):
        assert not re.search(r"<at(?![a-z]{2,}[>,<])", text.lower())
        assert "&lt;at" not in text.lower()
    for text in (part.formatted, part.plain):
        assert len(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode()) <= 20_000
    return html
