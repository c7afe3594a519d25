"""What plain messages, rich messages and polls can all hold: files, places and buttons."""

from typing import Any, Literal

from channels_app.platforms import describing
from channels_app.platforms.base import Attachment, Malformed
from channels_app.platforms.payload import Fields, dig

FILE_KINDS: dict[str, Literal["file", "voice", "video"]] = {
    "animation": "video",
    "audio": "file",
    "document": "file",
    "video": "video",
    "video_note": "video",
    "voice": "voice",
    "voice_note": "voice",
}


def unreadable(what: str) -> Attachment:
    """`what` is the name of a field or of a type."""
    return Attachment("other", what, name=what.replace("_", " "))


def file_in(holder: Fields, field: str) -> Attachment:
    """For `photo`, or one of `FILE_KINDS`."""
    if field == "photo":
        if not (sizes := holder.children(field)):
            raise Malformed(f"{holder.path_of(field)} has no sizes.")
        largest = sizes[-1]
        size = dig(largest.data, int, "file_size")
        return Attachment("image", largest.id("file_id"), media_type="image/jpeg", size=size)
    file = holder.child(field)
    return Attachment(
        FILE_KINDS[field],
        file.id("file_id"),
        name=file.optional_text("file_name"),
        media_type=file.optional_text("mime_type"),
        size=dig(file.data, int, "file_size"),
    )


def track_names(audio: Fields) -> list[str]:
    return list(filter(None, [audio.optional_text("title"), audio.optional_text("performer")]))


def place(location: Fields, *names: str) -> str:
    if "live_period" in location:
        names = (*names, "live, but only its first position is known")
    return describing.location(location.number("latitude"), location.number("longitude"), *names)


def button_target(button: Fields) -> str:
    """The address that it opens or the text that it copies, if either."""
    paths = [("url",), ("web_app", "url"), ("login_url", "url"), ("copy_text", "text")]
    return next(filter(None, (dig(button.data, str, *path) for path in paths)), "")


def name_of(user_or_chat: Any) -> str:
    first, last, title, username = (
        dig(user_or_chat, str, field) or "" for field in ("first_name", "last_name", "title", "username")
    )
    return f"{first} {last}".strip() or title or username
