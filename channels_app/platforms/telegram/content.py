"""What a message holds, as text and attachments. It may be the sender's own, forwarded or quoted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from channels_app.platforms.base import Attachment, Malformed
from channels_app.platforms.describing import described, link
from channels_app.platforms.mentions import MessageText
from channels_app.platforms.payload import Fields, dig
from channels_app.platforms.telegram import parts
from channels_app.platforms.telegram.identity import Identity
from channels_app.platforms.telegram.parts import ABOUT_THE_MESSAGE, SERVICE_MESSAGES
from channels_app.platforms.telegram.rich import read_rich
from channels_app.platforms.telegram.text import moment, read_text

_Piece = str | Attachment
_Reader = Callable[[Fields, str], Iterator[_Piece]]

_TYPED = ("text", "rich_message", "caption")
# For old bots, Telegram repeats each of these in a plainer field.
_REPEATED_AS = {
    "animation": "document",
    "live_photo": "photo",
    "venue": "location",
    "users_shared": "user_shared",
}


@dataclass
class Content:
    words: MessageText = field(default_factory=MessageText)  # what was typed
    pieces: list[_Piece] = field(default_factory=list)

    @property
    def text(self) -> str:
        lines = [self.words.text, *(piece for piece in self.pieces if isinstance(piece, str))]
        return "\n".join(filter(None, lines))

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return tuple(dict.fromkeys(piece for piece in self.pieces if isinstance(piece, Attachment)))


def read_content(message: Fields, identity: Identity | None = None) -> Content:
    """Never raises `Malformed`. Give the identity for the sender's own words, whose mentions count."""
    content = Content()
    typed = [name for name in _TYPED if name in message]
    for name in typed:
        try:
            if name == "rich_message":
                words, files = read_rich(message.child(name), identity)
                content.pieces += files
            else:
                words = read_text(message, name, identity)
        except Malformed:
            content.pieces.append(parts.unreadable(name))
            continue
        if content.words.text or content.words.mentions_bot:
            content.pieces.append(words.text)
        else:
            content.words = words
    content.pieces += _read_each(message, _CONTENTS | _EXTRAS)
    content.pieces += map(parts.unreadable, _unknown_content(message))
    preview = dig(message.data, str, "link_preview_options", "url")
    if preview and preview.split("://", 1)[-1].rstrip("/") not in content.text:
        content.pieces.append(described("link preview", preview))
    return content


def _unknown_content(message: Fields) -> list[str]:
    """The fields that may be content which we do not know. Most new fields are only metadata, so beside known
    content a field counts only if it holds a file."""
    known = {*_TYPED, *_CONTENTS, *_EXTRAS, *ABOUT_THE_MESSAGE, *SERVICE_MESSAGES}
    unknown = {name: value for name, value in message.data.items() if name not in known and name in message}
    if any(name in message for name in ("text", "rich_message", *_CONTENTS)):
        return [name for name, value in unknown.items() if _is_file(value)]
    return [name for name, value in unknown.items() if isinstance(value, dict | list)] or list(unknown)


def _is_file(value: Any) -> bool:
    return any(dig(one, str, "file_id") for one in (value if isinstance(value, list) else [value]))


def _read_each(holder: Fields, readers: Mapping[str, _Reader]) -> Iterator[_Piece]:
    repeats = {plainer for name, plainer in _REPEATED_AS.items() if name in holder}
    for name, read in readers.items():
        if name in holder and name not in repeats:
            try:
                yield from read(holder, name)
            except Malformed:
                yield parts.unreadable(name)


def _file(holder: Fields, name: str) -> Iterator[_Piece]:
    yield parts.file_in(holder, name)
    if name == "audio" and (names := parts.track_names(holder.child(name))):
        yield described("audio", *names)


def _live_photo(holder: Fields, name: str) -> Iterator[_Piece]:
    with_still = next((one for one in (holder, holder.child(name)) if "photo" in one), None)
    yield parts.file_in(with_still, "photo") if with_still else parts.unreadable(name)


def _paid_media(holder: Fields, name: str) -> Iterator[_Piece]:
    for item in holder.child(name).children("paid_media") or [Fields({})]:
        yield from list(_read_each(item, _MEDIA)) or [parts.unreadable(name)]  # it is not paid for


def _sticker(holder: Fields, name: str) -> Iterator[_Piece]:
    emoji = holder.child(name).optional_text("emoji")
    yield described(name, emoji) if emoji else parts.unreadable(name)


def _location(holder: Fields, name: str) -> Iterator[_Piece]:
    yield parts.place(holder.child(name))


def _venue(holder: Fields, name: str) -> Iterator[_Piece]:
    venue = holder.child(name)
    yield parts.place(venue.child("location"), venue.optional_text("title"), venue.optional_text("address"))


def _link(holder: Fields, name: str) -> Iterator[_Piece]:
    yield described(name, holder.child(name).text("url"))


def _contact(holder: Fields, name: str) -> Iterator[_Piece]:
    contact = holder.child(name)
    yield described(name, parts.name_of(contact.data), contact.text("phone_number"))
    yield contact.optional_text("vcard").strip()


def _dice(holder: Fields, name: str) -> Iterator[_Piece]:
    dice = holder.child(name)
    yield described(name, dice.text("emoji"), str(dice.integer("value")))


def _poll(holder: Fields, name: str) -> Iterator[_Piece]:
    poll = holder.child(name)
    kind = "quiz" if poll.optional_text("type") == "quiz" else "poll"
    yield described(f"closed {kind}" if poll.flag("is_closed") else kind, poll.text("question"))
    yield read_text(poll, "description").text
    yield from _poll_media(poll, "media")
    answers = dig(poll.data, list, "correct_option_ids") or [poll.data.get("correct_option_id")]
    correct = {answer for answer in answers if isinstance(answer, int)}
    for index, option in enumerate(poll.children("options")):
        votes = dig(option.data, int, "voter_count")  # 0 also stands for unknown
        notes = (f" (votes: {votes})" if votes else "") + (" (correct)" if index in correct else "")
        yield f"- {option.text('text')}{notes}"
        yield from _poll_media(option, "media")
    if explanation := read_text(poll, "explanation").text:
        yield described("explanation", explanation)
    yield from _poll_media(poll, "explanation_media")


def _poll_media(holder: Fields, name: str) -> Iterator[_Piece]:
    media = holder.optional_child(name)
    yield from list(_read_each(media, _MEDIA | {"link": _link})) or map(parts.unreadable, media.data)


def _checklist(holder: Fields, name: str) -> Iterator[_Piece]:
    checklist = holder.child(name)
    tasks = checklist.children("tasks")
    yield described(name, read_text(checklist, "title").text)
    for task in tasks:
        is_done = any(map(task.data.get, ("completion_date", "completed_by_user", "completed_by_chat")))
        yield f"- [{'x' if is_done else ' '}] {read_text(task, 'text').text}"


def _game(holder: Fields, name: str) -> Iterator[_Piece]:
    game = holder.child(name)
    yield described(name, game.text("title"), game.optional_text("description"), read_text(game, "text").text)
    yield from _read_each(game, _MEDIA)


def _invoice(holder: Fields, name: str) -> Iterator[_Piece]:
    invoice = holder.child(name)
    price = f"{invoice.integer('total_amount')} in the smallest unit of {invoice.text('currency')}"
    yield described(name, invoice.text("title"), invoice.optional_text("description"), price)


def _giveaway(holder: Fields, name: str) -> Iterator[_Piece]:
    giveaway = holder.child(name)
    hosts = giveaway.children("chats") or [giveaway.optional_child("chat")]
    facts = {
        "by": " and ".join(parts.name_of(host.data) for host in hosts),
        "Telegram Stars": dig(giveaway.data, int, "prize_star_count"),
        "months of Telegram Premium": dig(giveaway.data, int, "premium_subscription_month_count"),
        "winners": giveaway.integer("winner_count"),
        "drawn": moment(dig(giveaway.data, int, "winners_selection_date")),
        "won by": " and ".join(parts.name_of(winner.data) for winner in giveaway.children("winners")),
    }
    details = [f"{label}: {value}" for label, value in facts.items() if value]
    yield described("giveaway", giveaway.optional_text("prize_description"), *details)


def _web_app_data(holder: Fields, name: str) -> Iterator[_Piece]:
    sent = holder.child(name)
    yield described("data from a web app", sent.optional_text("button_text"), sent.text("data"))


def _shared(holder: Fields, name: str) -> Iterator[_Piece]:
    shared, kind = holder.child(name), "chat" if name == "chat_shared" else "user"
    for one in shared.children("users") or [shared]:
        username = one.optional_text("username")
        about = [parts.name_of(one.data), username and f"@{username}", f"id {one.id(f'{kind}_id')}"]
        yield described(f"shared {kind}", *about)


def _buttons(holder: Fields, name: str) -> Iterator[_Piece]:
    for row in holder.child(name).rows("inline_keyboard"):
        yield " ".join(described("button", link(one.text("text"), parts.button_target(one))) for one in row)


def _unreadable(holder: Fields, name: str) -> Iterator[_Piece]:
    yield parts.unreadable(name)


_MEDIA: dict[str, _Reader] = {
    **dict.fromkeys(("photo", *parts.FILE_KINDS), _file),
    "live_photo": _live_photo,
    "sticker": _sticker,
    "location": _location,
    "venue": _venue,
}
_CONTENTS: dict[str, _Reader] = _MEDIA | {
    "paid_media": _paid_media,
    "contact": _contact,
    "dice": _dice,
    "poll": _poll,
    "checklist": _checklist,
    "game": _game,
    "invoice": _invoice,
    "giveaway": _giveaway,
    "giveaway_winners": _giveaway,
    # Telegram files these under service messages, but a person chose to send them to the bot.
    "web_app_data": _web_app_data,
    "users_shared": _shared,
    "chat_shared": _shared,
    "user_shared": _shared,
    # A bot is given only a story's id, and Passport data only encrypted.
    "story": _unreadable,
    "passport_data": _unreadable,
}
_EXTRAS: dict[str, _Reader] = {"reply_markup": _buttons}
