"""What people write in Slack's editor, as Markdown in Slack's encoding of text."""

import re
from collections.abc import Callable, Iterable

from channels_app.markup.commonmark_inline import backtick_fence
from channels_app.platforms.base import Malformed
from channels_app.platforms.describing import described
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.slack.text import escape, shown_link

_MARKERS = {"code": "`", "strike": "~~", "italic": "_", "bold": "**"}  # innermost first
_DEEPEST_INDENT = 8
_CODE_POINT = re.compile(r"(?:10|0?[0-9a-f])?[0-9a-f]{1,4}", re.IGNORECASE)
# The start of each kind's bracketed form, and the field that completes it.
_MENTIONS = {
    "user": ("@", "user_id"),
    "canvas_user_mention": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
    "broadcast": ("!", "range"),
}
# What each kind points to, and the field that identifies it where it has no label or address.
_REFERENCES = {
    "link": ("link", "url"),
    "citation": ("link", "url"),
    "attachment_mention": ("link", "url"),
    "work_object_mention": ("link", "entity_id"),
    "message_mention": ("message", "message_ts"),
    "canvas_message_unfurl": ("message", "root_message_ts"),
    "canvas": ("canvas", "file_id"),
    "file": ("file", "file_id"),
    "list_record": ("list item", "file_id"),
    "workflow_mention": ("workflow", "workflow_id"),
    "salesforce_data_field": ("Salesforce field", "salesforce_record_id"),
    "team": ("workspace", "team_id"),
}


def write(block: Fields, unread: Callable[[str], None]) -> str:
    """`unread` is given the type of each part that is unknown or misshapen."""
    written = ""
    for part in block.children("elements"):
        written += ("\n" if written and not written.endswith("\n") else "") + _part(part, unread)
    return written


def _part(part: Fields, unread: Callable[[str], None]) -> str:
    kind, elements = part.optional_text("type"), part.children("elements")
    if kind == "rich_text_list":
        return _list(part, [_part(item, unread) for item in elements])
    content = _inline(elements, unread, styled=kind != "rich_text_preformatted")
    if kind == "rich_text_preformatted":
        fence = backtick_fence(content, shortest=3)
        return f"{fence}{escape(part.optional_text('language'))}\n{content}\n{fence}"
    if kind == "rich_text_quote":
        return "\n".join(f"&gt; {line}" for line in content.removesuffix("\n").split("\n"))
    if kind != "rich_text_section":
        unread(kind)
    return content


def _list(part: Fields, items: list[str]) -> str:
    margin = "&gt; " if dig(part.data, int, "border") else ""
    margin += "    " * min(dig(part.data, int, "indent") or 0, _DEEPEST_INDENT)
    is_ordered, first = part.optional_text("style") == "ordered", (dig(part.data, int, "offset") or 0) + 1
    return "\n".join(
        f"{margin}{f'{number}.' if is_ordered else '-'} {item}" for number, item in enumerate(items, first)
    )


def _inline(elements: Iterable[Fields], unread: Callable[[str], None], *, styled: bool) -> str:
    pieces = []
    for element in elements:
        kind = element.optional_text("type")
        try:
            piece = _element(kind, element)
        except Malformed:
            piece = None
        if piece is None:
            unread(kind)
            label, address = (dig(element.data, str, name) or "" for name in ("text", "url"))
            piece = escape(described(kind, shown_link(label, address))) if label or address else ""
        pieces.append(_styled(piece, element) if styled and kind not in _MENTIONS else piece)
    return "".join(pieces)


def _element(kind: str, element: Fields) -> str | None:
    if kind in ("text", "tag", "color"):
        return escape(element.text("value" if kind == "color" else "text"))
    if kind in _MENTIONS:
        start, name = _MENTIONS[kind]
        return f"<{start}{escape(element.id(name))}>"
    if kind in _REFERENCES:
        what, name = _REFERENCES[kind]
        labels = map(element.optional_text, ("text", "label", "salesforce_field_label"))
        label, address = next(filter(None, labels), ""), element.optional_text("url")
        return escape(shown_link(label, address) if address else described(what, label or element.id(name)))
    if kind == "emoji":
        return escape(_characters(element.optional_text("unicode")) or f":{element.text('name')}:")
    if kind == "date":
        address, label = element.optional_text("url").replace("|", "%7C"), element.optional_text("fallback")
        return f"<!date^{element.id('timestamp')}^^{escape(address)}|{escape(label)}>"
    return None


def _characters(code_points: str) -> str:
    """From "1f44d-1f3fd". A workspace's own emoji has none."""
    numbers = code_points.split("-")
    return "".join(chr(int(one, 16)) for one in numbers) if all(map(_CODE_POINT.fullmatch, numbers)) else ""


def _styled(piece: str, element: Fields) -> str:
    markers = [marker for name, marker in _MARKERS.items() if dig(element.data, bool, "style", name)]
    if not markers or not (core := piece.strip()):
        return piece
    before, _, after = piece.partition(core)  # white space must stay outside the markers
    return before + "".join(reversed(markers)) + core + "".join(markers) + after
