"""Everything that a message shows, read alike whether it came directly or was shared.

Slack's `attachments` are cards under the text, not files: shared messages, link previews and pasted tables.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from channels_app.platforms.base import Attachment, Malformed, Quote
from channels_app.platforms.describing import described, link, unreadable
from channels_app.platforms.payload import Fields, dig, first_text
from channels_app.platforms.slack.blocks import BlockWriter
from channels_app.platforms.slack.files import read_file
from channels_app.platforms.slack.text import Decoder, escape

_SHARED = ("is_share", "is_msg_unfurl", "is_reply_unfurl")  # the last two: its link was pasted
_PREVIEWED_ADDRESS = ("from_url", "original_url", "app_unfurl_url")
_NO_DETAILS_OF_A_SHARE = ("text", "author_name", "footer")  # the message itself, and Slack's frame around it
_NO_FALLBACK = "[no preview available]"


@dataclass
class Content:
    words: str = ""  # the sender's own, still encoded
    previews: list[str] = field(default_factory=list)  # what Slack says of the links in them
    attachments: list[Attachment] = field(default_factory=list)
    forwards: list[Quote] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.words or self.previews or self.attachments or self.forwards)

    def as_quote(self, decoder: Decoder, author: str) -> Quote:
        text = _lines(decoder.read(self.words).text, *self.previews)
        return Quote(text, sender_name=author, attachments=tuple(self.attachments))


def read_content(message: Any, decoder: Decoder) -> Content:
    """A part that cannot be read becomes an attachment of kind `other`, and the rest is kept."""
    content = Content()
    pieces = [_body(message, content, decoder)]

    def add_file(file: Fields) -> None:
        said, attachments = read_file(file)
        pieces.append(escape(said))
        content.attachments += attachments

    def add_card(card: Fields) -> None:
        if any(map(card.flag, _SHARED)):
            content.forwards += _shared(card, decoder)
        elif address := next(filter(None, map(card.optional_text, _PREVIEWED_ADDRESS)), ""):
            # The user did not send a preview's content, so its unreadable parts are not reported.
            said = decoder.read(_card(card, [])).text
            content.previews.append(described("link preview", address, said.replace("\n", "; ")))
        else:
            said = _card(card, content.attachments)
            # A pasted table is the sender's own. Any other card is an app's, and must not pass for a command.
            pieces.append(said if said.startswith("|") else said and f"[card]\n{said}")
            _for_each(card.data, "files", add_file, content)

    _for_each(message, "files", add_file, content)
    _for_each(message, "attachments", add_card, content)
    content.words = _lines(*pieces)
    content.attachments = list({(one.kind, one.ref): one for one in content.attachments}.values())
    return content


def read_quote(message: Any, decoder: Decoder) -> Quote:
    """The message as a quote, including any messages that it shares."""
    content = read_content(message, decoder)
    shared = (escape(described("forwarded", one.sender_name, one.text)) for one in content.forwards)
    content.words = _lines(content.words, *shared)
    content.attachments += (file for one in content.forwards for file in one.attachments)
    return content.as_quote(decoder, name_in(message.get("user_profile")))


def name_in(profile: Any) -> str:
    return first_text(profile, "display_name", "real_name", "name")


def _body(message: Any, content: Content, decoder: Decoder) -> str:
    """`text` is a flat copy of what the editor put in a `rich_text` block. Beside other blocks it is an
    app's summary, which may say more."""
    text, writer, blocks = "", BlockWriter(content.attachments), []
    with _or_unreadable("text", content):
        text = Fields(message).optional_text("text")
    decoder.learn_labels(text)
    _for_each(message, "blocks", lambda block: blocks.append((block.data, writer.write(block.data))), content)
    shown = _lines(*(written for _, written in blocks))
    has_rich_text = any(block.get("type") == "rich_text" and written for block, written in blocks)
    return shown if has_rich_text or f"\n{text}\n" in f"\n{shown}\n" else _lines(text, shown)


def _shared(card: Fields, decoder: Decoder) -> list[Quote]:
    """The message, and then those that it shares in its turn."""
    message = dict(card.data)
    for wrapped in card.children("message_blocks")[:1]:
        message |= {name: value for name, value in wrapped.optional_child("message").data.items() if value}
    beside = Fields({name: value for name, value in card.data.items() if name not in _NO_DETAILS_OF_A_SHARE})
    content = read_content(message, decoder)
    content.words = _lines(content.words, _card_details(beside, content.attachments))
    if content.is_empty:
        content.attachments.append(unreadable("shared message"))
    author = card.optional_text("author_name") or card.optional_text("author_subname")
    return [content.as_quote(decoder, author), *content.forwards]


def _card(card: Fields, attachments: list[Attachment]) -> str:
    blocks = BlockWriter(attachments).write(card.data.get("blocks"))
    details = _card_details(card, attachments)
    if not (blocks or details or card.data.get("files")):
        details = card.optional_text("fallback").replace(_NO_FALLBACK, "")
        attachments += [] if details else [unreadable("attachment")]
    return _lines(details, blocks)


def _card_details(card: Fields, attachments: list[Attachment]) -> str:
    text = card.optional_text
    picture = text("image_url")
    attachments += [unreadable("image")] if picture else []
    return _lines(
        text("pretext"),
        text("service_name"),
        text("author_name"),
        link(text("title"), escape(text("title_link"))),
        text("text"),
        *(
            f"{one.optional_text('title')}: {dig(one.data, str, 'value') or ''}"
            for one in card.children("fields")
        ),
        picture and escape(described("picture", picture)),
        *(
            described("button", one.optional_text("text"), one.optional_text("url"))
            for one in card.children("actions")
        ),
        text("footer"),
    )


def _for_each(message: Any, name: str, read: Callable[[Fields], None], content: Content) -> None:
    items = message.get(name) or []
    for item in items if isinstance(items, list) else [None]:
        with _or_unreadable(dig(item, str, "name") or name, content):
            read(Fields(item))


@contextmanager
def _or_unreadable(name: str, content: Content) -> Iterator[None]:
    try:
        yield
    except Malformed:
        content.attachments.append(unreadable(name))


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
