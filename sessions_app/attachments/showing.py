"""How an attachment appears in a prompt. It depends only on its row and the agent's settings."""

from dataclasses import dataclass
from functools import partial

from sessions_app.attachments import storage
from sessions_app.attachments.fences import fenced
from sessions_app.attachments.names import in_quotes
from sessions_app.attachments.quotes import shown_quote
from sessions_app.backends.base import Media
from sessions_app.models import Agent, Attachment

Kind = Attachment.Kind
_NOUNS: dict[str, str] = {Kind.IMAGE: "image", Kind.PDF: "PDF"}


@dataclass(frozen=True)
class Shown:
    as_text: str  # for when the file itself is not sent
    has_text: bool = False
    media: Media | None = None

    @property
    def text(self) -> str:
        return f"[{self.media.title}]" if self.media else self.as_text


DELETED = Shown("[attachment that is no longer available]")


def show(attachment: Attachment, agent: Agent) -> Shown:
    if attachment.kind == Kind.QUOTE:
        return Shown(shown_quote(attachment))
    noun = _NOUNS.get(attachment.kind, "file")
    if attachment.origin != Attachment.Origin.OWN:
        noun = f"{attachment.origin} {noun}"
    title = f"{noun} {in_quotes(attachment.name)}" if attachment.name else noun
    media = _media(attachment, title) if attachment.is_sent_to(agent) else None
    if not attachment.text:
        return Shown(f"[{title} that you cannot see]", media=media)
    extent = ", only its beginning" if attachment.is_cut else ""
    return Shown(f"[{title}{extent}]\n{fenced(attachment.text)}", has_text=True, media=media)


def _media(attachment: Attachment, title: str) -> Media:
    return Media(
        id=attachment.pk,
        kind="image" if attachment.kind == Kind.IMAGE else "pdf",
        name=attachment.name,
        title=title,
        media_type=attachment.media_type,
        size=attachment.size,
        tokens=attachment.media_tokens,
        read=partial(storage.read, attachment.stored_name),
    )
