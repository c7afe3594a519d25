"""How a quoted or forwarded message is kept, and how it reads to the model."""

from typing import Any

from django.conf import settings

from sessions_app.attachments.fetcher import Quoted
from sessions_app.attachments.names import clean_name, in_quotes
from sessions_app.models import Attachment
from sessions_app.text import storable


def quote_fields(quoted: Quoted) -> dict[str, Any]:
    text, limit = storable(quoted.text).strip(), settings.THROUGHLINE_MAX_MESSAGE_CHARS
    known = {"name": clean_name(quoted.sender_name), "quotes_agent": quoted.is_agents}
    return known | {"state": Attachment.State.READY, "text": text[:limit], "is_cut": len(text) > limit}


def shown_quote(quote: Attachment) -> str:
    text, is_forward = (
        f"{quote.text}{'…' if quote.is_cut else ''}",
        quote.origin == Attachment.Origin.FORWARDED,
    )
    if not quote.text:
        return f"[{'forwarding' if is_forward else 'replying to'} a message that you cannot see]"
    if is_forward:
        return as_forwarded(text, quote.name)
    whom = "you" if quote.quotes_agent else in_quotes(quote.name) if quote.name else "a message"
    return _marked(f"replying to {whom}", text)


def as_forwarded(text: str, author: str) -> str:
    name = clean_name(author)
    return _marked(f"forwarded from {in_quotes(name)}" if name else "forwarded", storable(text).strip())


def _marked(heading: str, text: str) -> str:
    """Every line is marked, so that none can pass for a label or for the sender's own words."""
    return "\n".join([f"[{heading}]", *(f"> {line}" for line in text.splitlines())])
