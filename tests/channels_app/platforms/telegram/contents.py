"""Everything that a Telegram message can hold, and how each is read."""

from dataclasses import dataclass

from tests.fakes.telegram import units

DATE = 1790000000  # 2026-09-21 14:13 UTC
URL = "https://example.com/post"
NOTES = "Water on Mondays."  # what the document says
WEN = {"id": 5, "is_bot": False, "first_name": "Wen", "last_name": "Li"}
CHANNEL = {"id": -1009, "type": "channel", "title": "Garden news"}


@dataclass
class Row:
    fields: dict
    text: str = ""  # what the model reads
    pictures: int = 0  # how many it sees
    file: bool = False  # it reads the document
    told: str = ""  # part of the notice that the user gets


def file(file_id, **fields):
    return {"file_id": file_id, "file_unique_id": f"unique-{file_id}", **fields}


def entity(text, part, kind, **fields):
    return {"type": kind, "offset": units(text[: text.index(part)]), "length": units(part), **fields}


def marked(text, part, kind, **fields):
    return {"text": text, "entities": [entity(text, part, kind, **fields)]}


def node(kind, text=None, **fields):
    return {"type": kind, **({} if text is None else {"text": text}), **fields}


def rich(*blocks):
    return {"rich_message": {"blocks": list(blocks)}}


def paragraph(*text):
    return node("paragraph", list(text))


def item(label, *blocks, **fields):
    return {"label": label, "blocks": list(blocks), **fields}


def cell(text, **fields):
    return {"text": text, "align": "left", "valign": "top", **fields}


def option(text, votes=0, **fields):
    return {"persistent_id": f"id-{text}", "text": text, "voter_count": votes, **fields}


def poll(*options, **fields):
    flags = dict.fromkeys(["is_closed", "allows_multiple_answers", "allows_revoting", "members_only"], False)
    about = {"id": "1", "question": "Lunch?", "type": "regular", "total_voter_count": 0, "is_anonymous": True}
    return {"poll": flags | about | {"options": list(options)} | fields}


CLIP = {"width": 4, "height": 3, "duration": 2}
PHOTO = [file("thumbnail", width=9, height=6), file("picture", width=40, height=30)]
LIVE_PHOTO = file("motion", **CLIP, photo=PHOTO)
VIDEO = file("video", **CLIP, file_name="walk.mp4")
ANIMATION = file("animation", **CLIP, file_name="wave.mp4")
AUDIO = file("audio", duration=2, file_name="song.mp3", title="Rain", performer="Wen")
DOCUMENT = file("document", file_name="notes.txt")
VOICE = file("voice", duration=2)
STICKER = file("sticker", type="regular", width=5, height=5, is_animated=False, is_video=False)
PLACE = {"latitude": 51.4787, "longitude": -0.2956}
AT_PLACE = "latitude 51.4787, longitude -0.2956"
TASKS = [{"id": 1, "text": "Tent", "completion_date": DATE}, {"id": 2, "text": "Stove", "completion_date": 0}]
DRAW = {"winners_selection_date": DATE, "winner_count": 1}
CAPTION = {"text": "A fern", "credit": "Wen"}

CANNOT_READ = "I cannot read that kind of attachment"
NO_VOICE = "I cannot listen to voice messages"


def unread(name):
    return f"“{name}”: {CANNOT_READ}"


# The first word of each name is the type's name in the Bot API.
MESSAGES = {
    "text": Row({"text": "5*6 = 30"}, "5*6 = 30"),
    "text with a preview of a link that it lacks": Row(
        {"text": "Look", "link_preview_options": {"url": URL}}, f"Look\n[link preview: {URL}]"
    ),
    "text with a preview of its own link": Row(
        {"text": "example.com/post", "link_preview_options": {"url": f"{URL}/"}}, "example.com/post"
    ),
    "text with buttons": Row(
        {"text": "Sale", "reply_markup": {"inline_keyboard": [[{"text": "Open", "url": URL}]]}},
        f"Sale\n[button: Open ({URL})]",
    ),
    "rich_message": Row(
        rich(paragraph("Is ", {"type": "bold", "text": "one tent"}, " enough?")), "Is **one tent** enough?"
    ),
    "photo": Row({"photo": PHOTO}, pictures=1),
    "photo with a caption": Row(
        {
            "photo": PHOTO,
            "caption": "See it",
            "caption_entities": [entity("See it", "it", "text_link", url=URL)],
        },
        f"See it ({URL})",
        pictures=1,
    ),
    "live_photo": Row({"live_photo": LIVE_PHOTO, "photo": PHOTO}, pictures=1),
    "live_photo with no still": Row({"live_photo": file("motion", **CLIP)}, told=unread("live photo")),
    "document": Row({"document": DOCUMENT}, file=True),
    "animation": Row({"animation": ANIMATION, "document": file("animation")}, told=unread("wave.mp4")),
    "video": Row({"video": VIDEO}, told=unread("walk.mp4")),
    "video with a caption": Row({"video": VIDEO, "caption": "Our walk"}, "Our walk", told=unread("walk.mp4")),
    "video_note": Row({"video_note": file("note", length=4, duration=2)}, told=CANNOT_READ),
    "voice": Row({"voice": VOICE}, told=NO_VOICE),
    "audio": Row({"audio": AUDIO}, "[audio: Rain, Wen]", told=unread("song.mp3")),
    "paid_media": Row(
        {
            "paid_media": {
                "star_count": 5,
                "paid_media": [node("photo", photo=PHOTO), node("video", video=VIDEO)],
            }
        },
        pictures=1,
        told=unread("walk.mp4"),
    ),
    "paid_media that is a live photo": Row(
        {"paid_media": {"star_count": 5, "paid_media": [node("live_photo", live_photo=LIVE_PHOTO)]}},
        pictures=1,
    ),
    "paid_media that is not paid for": Row(
        {"paid_media": {"star_count": 5, "paid_media": [node("preview")]}}, told=unread("paid media")
    ),
    "sticker": Row({"sticker": STICKER | {"emoji": "👍"}}, "[sticker: 👍]"),
    "sticker with no emoji": Row({"sticker": STICKER}, told=unread("sticker")),
    "story": Row({"story": {"chat": CHANNEL, "id": 3}}, told=unread("story")),
    "location": Row({"location": PLACE}, f"[location: {AT_PLACE}]"),
    "location in whole degrees": Row(
        {"location": {"latitude": 0, "longitude": 30}}, "[location: latitude 0, longitude 30]"
    ),
    "location that is live": Row(
        {"location": PLACE | {"live_period": 900}},
        f"[location: live, but only its first position is known, {AT_PLACE}]",
    ),
    "venue": Row(
        {"venue": {"location": PLACE, "title": "Palm House", "address": "Kew"}, "location": PLACE},
        f"[location: Palm House, Kew, {AT_PLACE}]",
    ),
    "contact": Row(
        {
            "contact": {
                "phone_number": "+44 20",
                "first_name": "Wen",
                "last_name": "Li",
                "vcard": "EMAIL:w@x.io",
            }
        },
        "[contact: Wen Li, +44 20]\nEMAIL:w@x.io",
    ),
    "dice": Row({"dice": {"emoji": "🎲", "value": 4}}, "[dice: 🎲, 4]"),
    "poll": Row(poll(option("Soup", 2), option("Rice")), "[poll: Lunch?]\n- Soup (votes: 2)\n- Rice"),
    "poll that is a quiz with media": Row(
        poll(
            option("Soup", media={"link": {"url": URL}}),
            option("Rice", media={"location": PLACE}),
            type="quiz",
            is_closed=True,
            correct_option_ids=[1],
            description="Today",
            media={"photo": PHOTO},
            explanation="It is Monday",
            explanation_media={"video": VIDEO},
        ),
        f"[closed quiz: Lunch?]\nToday\n- Soup\n[link: {URL}]\n- Rice (correct)\n[location: {AT_PLACE}]\n"
        "[explanation: It is Monday]",
        pictures=1,
        told=unread("walk.mp4"),
    ),
    "checklist": Row(
        {"checklist": {"title": "Pack", "tasks": TASKS}}, "[checklist: Pack]\n- [x] Tent\n- [ ] Stove"
    ),
    "game": Row(
        {"game": {"title": "Snake", "description": "Eat dots", "text": "Best: 9", "photo": PHOTO}},
        "[game: Snake, Eat dots, Best: 9]",
        pictures=1,
    ),
    "invoice": Row(
        {
            "invoice": {"title": "Tent", "description": "For two", "start_parameter": ""}
            | {"currency": "USD", "total_amount": 9950}
        },
        "[invoice: Tent, For two, 9950 in the smallest unit of USD]",
    ),
    "giveaway": Row(
        {"giveaway": DRAW | {"chats": [CHANNEL], "prize_description": "A fern"}},
        "[giveaway: A fern, by: Garden news, winners: 1, drawn: 2026-09-21 14:13 UTC]",
    ),
    "giveaway_winners": Row(
        {"giveaway_winners": DRAW | {"chat": CHANNEL, "giveaway_message_id": 1, "winners": [WEN]}},
        "[giveaway: by: Garden news, winners: 1, drawn: 2026-09-21 14:13 UTC, won by: Wen Li]",
    ),
    "web_app_data": Row(
        {"web_app_data": {"button_text": "Order", "data": "2 tents"}}, "[data from a web app: Order, 2 tents]"
    ),
    "users_shared": Row(
        {
            "users_shared": {
                "request_id": 1,
                "users": [{"user_id": 5, "first_name": "Wen", "username": "wen"}],
            }
        },
        "[shared user: Wen, @wen, id 5]",
    ),
    "user_shared": Row({"user_shared": {"request_id": 1, "user_id": 5}}, "[shared user: id 5]"),
    "chat_shared": Row(
        {"chat_shared": {"request_id": 1, "chat_id": -7, "title": "Hikers"}}, "[shared chat: Hikers, id -7]"
    ),
    "passport_data": Row(
        {"passport_data": {"data": [], "credentials": {"data": "d", "hash": "h", "secret": "s"}}},
        told=unread("passport data"),
    ),
}


def _entity_row(kind, part, reads, **fields):
    return Row(marked(f"🙂 see {part} now", part, kind, **fields), f"🙂 see{reads}now")


ENTITIES = {
    kind: _entity_row(kind, part, reads or f" {part} ", **fields)
    for kind, part, reads, fields in [
        ("mention", "@wen_li", "", {}),
        ("hashtag", "#ferns", "", {}),
        ("cashtag", "$USD", "", {}),
        ("bot_command", "/help", "", {}),
        ("url", URL, "", {}),
        ("email", "wen@example.com", "", {}),
        ("phone_number", "+1-212-555-0123", "", {}),
        ("custom_emoji", "🌿", "", {"custom_emoji_id": "1"}),
        ("text_mention", "@Wen", "", {"user": WEN}),
        ("bold", "this", " **this** ", {}),
        ("italic", "this", " *this* ", {}),
        ("underline", "this", " <u>this</u> ", {}),
        ("strikethrough", "this", " ~~this~~ ", {}),
        ("spoiler", "this", " ||this|| ", {}),
        ("code", "a_b", " `a_b` ", {}),
        ("pre", "if a:\n  b", " \n```python\nif a:\n  b\n```\n ", {"language": "python"}),
        ("blockquote", "one\ntwo", " \n> one\n> two\n\n ", {}),
        ("expandable_blockquote", "one", " \n> one\n\n ", {}),
        ("text_link", "this post", f" this post ({URL}) ", {"url": URL}),
        ("date_time", "Monday", " Monday (2026-09-21 14:13 UTC) ", {"unix_time": DATE}),
    ]
}

INLINES = {
    inline["type"]: Row(rich(paragraph("See ", inline, ".")), f"See {reads}.")
    for inline, reads in [
        (node("bold", ["a ", node("italic", "b")]), "**a *b***"),
        (node("italic", "a"), "*a*"),
        (node("underline", "a"), "<u>a</u>"),
        (node("strikethrough", "a"), "~~a~~"),
        (node("spoiler", "a"), "||a||"),
        (node("marked", "a"), "==a=="),
        (node("subscript", "2"), "<sub>2</sub>"),
        (node("superscript", "2"), "<sup>2</sup>"),
        (node("code", "a`b"), "`` a`b ``"),
        (node("url", "this", url=URL), f"[this]({URL})"),
        (node("date_time", "Monday", unix_time=DATE, date_time_format="w"), "Monday (2026-09-21 14:13 UTC)"),
        (node("text_mention", "@Wen", user=WEN), "@Wen"),
        (node("mention", "@wen_li", username="wen_li"), "@wen_li"),
        (node("custom_emoji", custom_emoji_id="1", alternative_text="🌿"), "🌿"),
        (node("mathematical_expression", expression=r"\frac{a}{b}"), r"$\frac{a}{b}$"),
        (node("email_address", "Wen", email_address="wen@example.com"), "Wen (wen@example.com)"),
        (node("phone_number", "us", phone_number="+4420"), "us (+4420)"),
        (node("bank_card_number", "4242", bank_card_number="4242"), "4242"),
        (node("hashtag", "#ferns", hashtag="ferns"), "#ferns"),
        (node("cashtag", "$USD", cashtag="USD"), "$USD"),
        (node("bot_command", "/help", bot_command="help"), "/help"),
        (node("button", button={"text": "Code", "copy_text": {"text": "A7"}}), "[button: Code (A7)]"),
        (node("anchor", name="top"), ""),
        (node("anchor_link", "above", anchor_name="top"), "above"),
        (node("reference", "Kew, 1848", name="1"), "[^1]: Kew, 1848"),
        (node("reference_link", "this", reference_name="1"), "this[^1]"),
    ]
}


def _block_row(block, reads, **outcome):
    return Row(rich(paragraph("Hi"), block), f"Hi\n\n{reads}".strip(), **outcome)


_A, _B, _PICTURE = paragraph("a"), paragraph("b"), node("photo", photo=PHOTO)
_BULLETS = node("list", items=[item("•", _A, has_checkbox=True, is_checked=True), item("•", _B)])
_CELLS = [
    [cell("Day", is_header=True), cell("Plan", is_header=True, colspan=2)],
    [cell("Mon", rowspan=2), cell("a|b"), cell("c\nd")],
    [cell("e"), cell(node("bold", "f"))],
]
BLOCKS = {
    block["type"]: _block_row(block, reads, **outcome)
    for block, reads, outcome in [
        (_A, "a", {}),
        (node("heading", "a", size=2), "## a", {}),
        (node("footer", "a"), "a", {}),
        (node("thinking", "a"), "a", {}),
        (node("divider"), "---", {}),
        (node("anchor", name="top"), "", {}),
        (node("pre", "```\n  a", language="md"), "````md\n```\n  a\n````", {}),
        (node("mathematical_expression", expression="x^2"), "$$x^2$$", {}),
        (
            node("list", items=[item("1.", _A, _BULLETS), item("2.", _B)]),
            "1. a\n   - [x] a\n   - b\n2. b",
            {},
        ),
        (node("blockquote", blocks=[_A, _B], credit="Wen"), "> a\n> \n> b\n> — Wen", {}),
        (node("expandable_blockquote", "a\nb"), "> a\n> b", {}),
        (node("pullquote", "a", credit="Wen"), "> a\n> — Wen", {}),
        (node("details", summary="More", blocks=[_A]), "**More**\n\na", {}),
        (
            node("table", cells=_CELLS, caption="Week"),
            "| Day | Plan |  |\n| --- | --- | --- |\n| Mon | a\\|b | c<br>d |\n|  | e | **f** |\n\nWeek",
            {},
        ),
        (node("map", location=PLACE, zoom=9, width=4, height=3), f"[location: {AT_PLACE}]", {}),
        (
            node("buttons", buttons=[{"text": "Open", "url": URL}, {"text": "No", "callback_data": "n"}]),
            f"[button: Open ({URL})] [button: No]",
            {},
        ),
        (_PICTURE | {"caption": CAPTION}, "[photo]\nA fern\n— Wen", {"pictures": 1}),
        (node("collage", blocks=[_PICTURE], caption=CAPTION), "[photo]\nA fern\n— Wen", {"pictures": 1}),
        (node("slideshow", blocks=[_PICTURE]), "[photo]", {"pictures": 1}),
        (node("document", document=DOCUMENT), "[document: notes.txt]", {"file": True}),
        (node("video", video=VIDEO), "[video: walk.mp4]", {"told": unread("walk.mp4")}),
        (node("animation", animation=ANIMATION), "[animation: wave.mp4]", {"told": unread("wave.mp4")}),
        (node("audio", audio=AUDIO), "[audio: song.mp3, Rain, Wen]", {"told": unread("song.mp3")}),
        (node("voice_note", voice_note=VOICE), "[voice note]", {"told": NO_VOICE}),
    ]
}

# The Bot API has none of these, or not yet.
UNEXPECTED = {
    "a new type": Row({"is_shiny": True, "hologram": {"id": 1}}, told=unread("hologram")),
    "a new type with a caption": Row({"hologram": {}, "caption": "Mine"}, "Mine", told=unread("hologram")),
    "a new file beside text": Row({"text": "Mine", "hologram": file("h")}, "Mine", told=unread("hologram")),
    "a new fact about a message": Row({"text": "Mine", "sender_mood": {"calm": True}}, "Mine"),
    "no content at all": Row({}, told=CANNOT_READ),
    "a new entity": Row(marked("Mine", "Mine", "glitter"), "Mine"),
    "a new entity with an address": Row(marked("Mine", "Mine", "card", url=URL), f"Mine ({URL})"),
    "a new block": Row(rich(node("callout", "Mine"), _A), "Mine\n\na", told=unread("callout")),
    "a new inline style": Row(rich(paragraph(node("glitter", "Mine"))), "Mine"),
    "a new inline object": Row(
        rich(paragraph("Mine", node("chart", data=[1]))), "Mine", told=unread("chart")
    ),
    "new media in a poll": Row(poll(media={"hologram": {}}), "[poll: Lunch?]", told=unread("hologram")),
    "a broken location": Row({"location": {"latitude": "north"}}, told=unread("location")),
    "a broken photo": Row({"photo": [], "caption": "Mine"}, "Mine", told=unread("photo")),
    "broken text": Row({"text": ["Mine"]}, told=unread("text")),
    "broken entities": Row({"text": "Mine", "entities": [None, {"type": "bold"}]}, "Mine"),
    "a broken block": Row(rich(node("table", cells=7), _A), "a", told=unread("table")),
    "a broken rich message": Row({"rich_message": "Mine"}, told=unread("rich message")),
}
