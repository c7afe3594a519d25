"""What each type of message says, whether it arrives in an event or is fetched."""

from typing import Any

from channels_app.platforms.describing import described, location, utc_time
from channels_app.platforms.feishu.cards import add_card
from channels_app.platforms.feishu.rich_text import FILES, RichText
from channels_app.platforms.payload import Fields, dig

BUNDLE = "merge_forward"
CARD = "interactive"
SYSTEM = "system"

_EVENTS = {
    "calendar": "calendar invitation",
    "general_calendar": "calendar event",
    "share_calendar_event": "calendar event",
    "video_chat": "video call",
}


def add_content(into: RichText, message_type: str, content: Any) -> None:
    """`content` is a string of JSON."""
    with into.or_unreadable("card" if message_type == CARD else message_type or "message"):
        _add(into, message_type, Fields({"content": content}).embedded("content"))


def _add(into: RichText, message_type: str, content: Fields) -> None:
    match message_type:
        case "text":
            into.add_text(content.text("text"))
        case "post":
            into.add_post(content)
        case "interactive":
            add_card(into, content.data)
        case "audio":
            transcript = content.optional_text("speech_to_text").strip()
            into.words.add(transcript)
            into.add_file("audio", content, transcribed=bool(transcript))
        case _ if message_type in FILES:
            into.add_file(message_type, content)
        case "location":
            latitude, longitude = (_coordinate(content, name) for name in ("latitude", "longitude"))
            into.words.add(location(latitude, longitude, *_texts(content, "name", "address")))
        case "share_user":
            into.words.add(described("contact", into.name_to_look_up(content.id("user_id"))))
        case "share_chat":
            into.words.add(described("group chat", content.id("chat_id")))
        case _ if message_type in _EVENTS:
            details = _texts(content, "summary", "title", "topic", "organizer_display_name")
            times = _time("from", content, "start_time"), _time("until", content, "end_time")
            into.words.add(described(_EVENTS[message_type], *details, *times))
        case "todo":
            _add_task(into, content)
        case "vote":
            options = " / ".join(map(str, dig(content.data, list, "options") or []))
            into.words.add(described("poll", content.text("topic"), options))
        case "hongbao":
            into.words.add(described("red packet", *_texts(content, "text", "title")))
        case "system":
            into.words.add(described("system message", _filled_template(content)))
        case _:  # a sticker too, of which Feishu gives neither the picture nor an emoji
            into.add_unreadable(message_type or "message")


def _add_task(into: RichText, content: Fields) -> None:
    into.words.add(described("task", _time("due", content, "due_time")) + "\n")
    if title := dig(content.data, str, "summary"):
        into.words.add(title)
    else:
        into.add_post(content.child("summary"))


def _texts(content: Fields, *names: str) -> list[str]:
    return [content.optional_text(name) for name in names]


def _coordinate(content: Fields, name: str) -> str:
    return str(dig(content.data, float, name) or content.id(name))


def _time(label: str, content: Fields, name: str) -> str:
    milliseconds = content.data.get(name)
    if milliseconds in (None, "", "0", 0):
        return ""
    try:
        return f"{label} {utc_time(int(milliseconds) / 1000)}"
    except (TypeError, ValueError, OverflowError, OSError):
        return f"{label} {milliseconds}"


def _filled_template(content: Fields) -> str:
    """As in "{from_user} invited {to_chatters} to this chat"."""
    text = content.text("template")
    for name in ("from_user", "to_chatters", "divider_text"):
        people = ", ".join(map(str, dig(content.data, list, name) or []))
        text = text.replace(f"{{{name}}}", people or dig(content.data, str, name, "text") or "", 1)
    return text
