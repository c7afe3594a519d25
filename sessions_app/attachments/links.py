"""Expiring links to files, for chats that cannot be sent the file itself. Whoever has one can download."""

from datetime import timedelta

from django.conf import settings
from django.core.signing import BadSignature, TimestampSigner

from sessions_app.models import Attachment
from sessions_app.texts.speaking import say

LINK_HOURS = 24
_SALT = "link to a file"


def link_to(attachment: Attachment) -> str:
    """Only a path, if the install has no public address."""
    # In hex, since chat apps take "_" for markup and end an address at ":" or "-".
    token = TimestampSigner(salt=_SALT).sign(attachment.pk).encode().hex()
    return f"{settings.THROUGHLINE_PUBLIC_URL}/files/{token}"


def in_place_of(file: Attachment) -> str:
    """What a person reads where the file itself cannot go."""
    if not settings.THROUGHLINE_PUBLIC_URL:
        return say("sent_file_no_link", name=file.file_name)
    return say("sent_file_link", name=file.file_name, hours=LINK_HOURS, link=link_to(file))


def linked_id(token: str, *, even_expired: bool = False) -> str | None:
    """None if the link is forged or has expired."""
    lifetime = None if even_expired else timedelta(hours=LINK_HOURS)
    try:
        return TimestampSigner(salt=_SALT).unsign(bytes.fromhex(token).decode(), lifetime)
    except (BadSignature, ValueError):
        return None
