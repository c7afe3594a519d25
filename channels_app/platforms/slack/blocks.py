"""A message's blocks, as Markdown in Slack's encoding of text."""

from collections.abc import Iterable
from typing import Any

from channels_app.platforms.base import Attachment, Malformed
from channels_app.platforms.describing import described, link, unreadable
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.slack import rich_text
from channels_app.platforms.slack.text import escape

# The fields that each kind shows, in reading order, a line each.
_GROUPS = {
    "section": ("text", "fields", "accessory"),
    "context": ("elements",),
    "actions": ("elements",),
    "context_actions": ("elements",),
    "carousel": ("elements",),
    "card": ("title", "subtitle", "hero_image", "body", "subtext", "actions"),
    "container": ("title", "rich_text_title", "subtitle", "child_blocks"),
    "input": ("label", "hint", "element"),
    "action_cell": ("element",),
}
# The same for kinds that read as "[kind: this, that]".
_DESCRIBED = {
    "alert": ("level", "text"),
    "task_card": ("title", "status", "details", "output", "sources"),
    "auth_provider": ("name", "description", "connected_identity", "connected_context"),
    "video": ("title", "description", "alt_text", "author_name", "provider_name", "title_url", "video_url"),
}
# Buttons, menus and fields of a form. Their types end in one of these.
_CONTROLS = ("button", "buttons", "checkboxes", "overflow", "picker", "select", "input")
_CONTROL_FIELDS = (
    *("text", "url", "placeholder", "options", "option_groups"),
    *("initial_value", "initial_date", "initial_time", "initial_date_time"),
)
# For what has no type: a menu's options and their groups, a layout's rows and items, a plan's tasks.
_UNTYPED_FIELDS = ("label", "title", "text", "description", "options", "items", "block", "details", "output")


class BlockWriter:
    """What is no text, or cannot be read, is added to `attachments`."""

    def __init__(self, attachments: list[Attachment]) -> None:
        self._attachments = attachments

    def write(self, value: Any) -> str:
        """Takes a block, an element, a text object, a plain value or a list of those."""
        if isinstance(value, list):
            return _lines(map(self.write, value))
        if not isinstance(value, dict):
            return "" if value is None else escape(str(value))
        kind = dig(value, str, "type") or ""
        try:
            return self._typed(kind, Fields(value)) if kind else _lines(self._all(value, _UNTYPED_FIELDS))
        except Malformed:
            self._unread(kind)
            return ""

    def _typed(self, kind: str, block: Fields) -> str:
        if kind in _GROUPS:
            return _lines(self._all(block.data, _GROUPS[kind]))
        if kind in _DESCRIBED or kind.endswith(_CONTROLS):
            if kind == "video":
                self._attachments.append(Attachment("video", kind))
            details = self._all(block.data, _DESCRIBED.get(kind, _CONTROL_FIELDS))
            return described(escape(kind.replace("_", " ")), *(one.replace("\n", "; ") for one in details))
        match kind:
            case "rich_text":
                return rich_text.write(block, self._unread)
            case "mrkdwn":
                return block.text("text")
            case "plain_text" | "raw_text" | "markdown":
                return escape(block.optional_text("text"))
            case "raw_number":
                return self.write(block.data.get("text") or block.data.get("value"))
            case "url":
                return escape(link(block.optional_text("text"), block.text("url")))
            case "header":
                return f"# {self.write(block.data.get('text'))}"
            case "divider":
                return "---"
            case "plan" | "layout":
                return _lines(self._all(block.data, ("title", "label", "tasks", "rows")))
            case "table" | "data_table":
                return _lines([self.write(block.data.get("caption")), self._table(block)])
            case "data_visualization":
                return self._chart(block)
            case "image":
                return self._image(block)
        self._unread(kind)  # calls, remote files and whatever is new
        words = _lines(self._all(block.data, ("title", "text", "elements", "fallback")))
        return words and described(escape(kind), words)

    def _table(self, table: Fields) -> str:
        if (rows := dig(table.data, list, "rows")) is None or not all(type(row) is list for row in rows):
            raise Malformed("A table's rows must be lists.")
        lines = [_table_row(map(self._cell, row)) for row in rows]
        lines[1:1] = [_table_row(["---"] * max(map(len, rows)))] if rows else []
        return "\n".join(lines)

    def _cell(self, cell: Any) -> str:
        # Only a bar outside angle brackets is text.
        first, *bracketed = self.write(cell).strip().replace("\n", "&lt;br&gt;").split("<")
        pieces = [first.replace("|", "\\|")]
        for inside, end, after in (one.partition(">") for one in bracketed):
            pieces.append(inside + end + after.replace("|", "\\|"))
        return "<".join(pieces)

    def _chart(self, block: Fields) -> str:
        chart = block.child("chart")
        axes = self._all(chart.optional_child("axis_config").data, ("x_label", "y_label"))
        lines = [described("chart", self.write(block.data.get("title")), *axes)]
        lines.append(self._points(chart.children("segments")))
        for series in chart.children("series"):
            lines.append(f"{escape(series.optional_text('name'))}: {self._points(series.children('data'))}")
        return _lines(lines)

    def _points(self, points: list[Fields]) -> str:
        return ", ".join(" = ".join(self._all(point.data, ("label", "value"))) for point in points)

    def _image(self, image: Fields) -> str:
        """A picture on another site is not fetched."""
        stored = image.optional_child("slack_file")
        file_id, url = stored.optional_text("id"), stored.optional_text("url")
        if file_id or url:
            self._attachments.append(Attachment("image", file_id or url, locator={"url": url}))
        else:
            self._unread(image.optional_text("alt_text") or "image")
        return described("picture", *self._all(image.data, ("title", "alt_text", "image_url")))

    def _all(self, data: Any, names: Iterable[str]) -> list[str]:
        return [self.write(data.get(name)) for name in names]

    def _unread(self, name: str) -> None:
        self._attachments.append(unreadable(name))


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(text.removesuffix("\n") for text in texts if text)


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
