"""Every kind of content in a Slack message, and what becomes of it.

Blocks and their elements follow slack_sdk 3.53; files, cards and subtypes follow @slack/types 3.4 and
@slack/web-api 8.8.
"""

from dataclasses import dataclass, field

from tests.support.files import picture

URL = "https://example.com/a"
PICTURE = picture()
MOMENT = 1_800_000_000
CAPTIONS = b"WEBVTT\n\n00:00.000 --> 00:09.000\nCall me after nine\n"


@dataclass(frozen=True)
class Row:
    fields: dict  # of the message
    text: str = ""  # what the model reads, before names are looked up
    told: str = ""  # what the user is told of, if anything could not be read
    file: bytes = b""  # what the model gets as a file


@dataclass(frozen=True)
class Hosted:
    """A file that the fake is to serve."""

    content: bytes
    details: dict = field(default_factory=dict)
    by_id_alone: bool = False


def of(kind, **fields):
    return {"type": kind, **fields}


def plain(text):
    return of("plain_text", text=text)


def mrkdwn(text):
    return of("mrkdwn", text=text)


def words(text, **style):
    return of("text", text=text, **({"style": style} if style else {}))


def section(*elements, kind="rich_text_section", **fields):
    return of(kind, elements=list(elements), **fields)


def rich(*parts):
    return of("rich_text", elements=list(parts))


def blocks(*given, text=""):
    return {"text": text, "blocks": list(given)}


def inline(kind, flat="a flat copy", /, **fields):
    return blocks(rich(section(of(kind, **fields))), text=flat)


def cards(*given, text=""):
    return {"text": text, "attachments": list(given)}


def files(*given):
    return {"text": "", "subtype": "file_share", "files": list(given)}


def hosted(content, name, mimetype, **details):
    return Hosted(content, {"name": name, "mimetype": mimetype, **details})


def clip(kind, said, *, has_more=False, **details):
    transcription = {"status": "complete", "preview": {"content": said, "has_more": has_more}}
    details |= {"subtype": f"slack_{kind}", "transcription": transcription}
    return files(hosted(CAPTIONS, "clip.mp4", f"{kind}/mp4", **details))


def button(label, **fields):
    return of("button", text=plain(label), action_id="a", **fields)


def option(label):
    return {"text": plain(label), "value": label}


def cell(text):
    return of("raw_text", text=text)


TABLE = [
    [cell("Item"), cell("a|b")],
    [rich(section(words("Tent", bold=True))), of("raw_number", value=2, text="2")],
]
TABLE_TEXT = "| Item | a\\|b |\n| --- | --- |\n| **Tent** | 2 |"
CARD = of(
    "card", title=mrkdwn("Tent"), subtitle=mrkdwn("Green"), body=mrkdwn("For two"), actions=[button("Buy")]
)
CARD_TEXT = "Tent\nGreen\nFor two\n[button: Buy]"
TASK = of("task_card", task_id="t", title="Pack", status="complete", output=rich(section(words("Done"))))
POINTS = [{"label": "May", "value": 3}, {"label": "June", "value": 0}]

TEXT = {
    "text alone": Row(
        {"text": f"1 &lt; 2, <{URL}|see> <#C1|trips> :tent:"}, f"1 < 2, see ({URL}) #trips :tent:"
    ),
    "date in text": Row(
        {"text": f"<!date^{MOMENT}^{{date}}^{URL}|soon>"}, f"soon (2027-01-15 08:00 UTC) ({URL})"
    ),
    "styles": Row(
        blocks(
            rich(
                section(
                    words("Is "),
                    words("one ", bold=True, italic=True),
                    words("x", code=True),
                    words("y", strike=True),
                )
            )
        ),
        "Is **_one_** `x`~~y~~",
    ),
    "typed markup": Row(inline("text", text="5*6*7 <@U0FAKEBOT> &amp;"), "5*6*7 <@U0FAKEBOT> &amp;"),
    "lists": Row(
        blocks(
            rich(
                section(words("Take:\n")),
                section(section(words("tent")), kind="rich_text_list", style="ordered", offset=1),
                section(
                    section(words("pegs")),
                    section(words("rope")),
                    kind="rich_text_list",
                    style="bullet",
                    indent=1,
                ),
            )
        ),
        "Take:\n2. tent\n    - pegs\n    - rope",
    ),
    "quotation": Row(blocks(rich(section(words("one\ntwo"), kind="rich_text_quote"))), "> one\n> two"),
    "code": Row(
        blocks(rich(section(words("a = '```'"), kind="rich_text_preformatted", language="python"))),
        "````python\na = '```'\n````",
    ),
    "link": Row(inline("link", url=URL, text="this post"), f"this post ({URL})"),
    "bare link": Row(inline("link", url=URL), URL),
    "user": Row(inline("user", user_id="U0NOBODY"), "@U0NOBODY"),
    "user in a canvas": Row(inline("canvas_user_mention", user_id="U0NOBODY"), "@U0NOBODY"),
    "channel": Row(inline("channel", "<#C1|trips>", channel_id="C1"), "#trips"),
    "group": Row(inline("usergroup", "<!subteam^S1|@guides>", usergroup_id="S1"), "@guides"),
    "everyone": Row(inline("broadcast", range="here"), "@here"),
    "workspace": Row(inline("team", team_id="T1"), "[workspace: T1]"),
    "date": Row(inline("date", timestamp=MOMENT, format="{date}"), "2027-01-15 08:00 UTC"),
    "emoji": Row(inline("emoji", name="+1", unicode="1f44d-1f3fd", skin_tone=4), "👍🏽"),
    "own emoji": Row(inline("emoji", name="party_tent"), ":party_tent:"),
    "colour": Row(inline("color", value="#F405B3"), "#F405B3"),
    "tag": Row(inline("tag", text="urgent"), "urgent"),
    "citation": Row(inline("citation", url=URL, text="1", details={"citation_type": "web"}), f"1 ({URL})"),
    "attachment mention": Row(inline("attachment_mention", url=URL, text="Plan"), f"Plan ({URL})"),
    "work object": Row(
        inline("work_object_mention", entity_id="E", app_id="A", text="Bug", url=URL), f"Bug ({URL})"
    ),
    "workflow": Row(
        inline("workflow_mention", workflow_id="W", function_trigger_id="F", text="Book"), "[workflow: Book]"
    ),
    "message mention": Row(inline("message_mention", channel_id="C1", message_ts="1.1", url=URL), URL),
    "message in a canvas": Row(
        inline("canvas_message_unfurl", root_message_ts="1.1", root_message_channel="C1"), "[message: 1.1]"
    ),
    "canvas mention": Row(inline("canvas", file_id="F1", label="Route"), "[canvas: Route]"),
    "file mention": Row(inline("file", file_id="F1", text="map.pdf", url=URL), f"map.pdf ({URL})"),
    "list item": Row(inline("list_record", file_id="F1", text="Pegs"), "[list item: Pegs]"),
    "Salesforce field": Row(
        inline("salesforce_data_field", salesforce_record_id="R", salesforce_field_label="Stage"),
        "[Salesforce field: Stage]",
    ),
}

BLOCKS = {
    "table": Row(blocks(of("table", rows=TABLE), text="Which?"), f"Which?\n{TABLE_TEXT}"),
    "data table": Row(blocks(of("data_table", rows=TABLE, caption="Kit")), f"Kit\n{TABLE_TEXT}"),
    "section": Row(
        blocks(
            of(
                "section",
                text=mrkdwn(f"<{URL}|Plan>"),
                fields=[plain("1 < 2")],
                accessory=button("Open", url=URL),
            )
        ),
        f"Plan ({URL})\n1 < 2\n[button: Open, {URL}]",
    ),
    "summary that the blocks repeat": Row(
        blocks(of("markdown", text="**Go**\nnow"), text="now"), "**Go**\nnow"
    ),
    "header, divider and context": Row(
        blocks(of("header", text=plain("Trip")), of("divider"), of("context", elements=[mrkdwn("by Wen")])),
        "# Trip\n---\nby Wen",
    ),
    "menu": Row(
        blocks(
            of(
                "actions",
                elements=[
                    of("static_select", placeholder=plain("Day"), options=[option("Mon"), option("Tue")])
                ],
            )
        ),
        "[static select: Day, Mon; Tue]",
    ),
    "icon button": Row(
        blocks(of("context_actions", elements=[of("icon_button", icon="trash", text=plain("Bin"))])),
        "[icon button: Bin]",
    ),
    "form field": Row(
        blocks(of("input", label=plain("Name"), element=of("plain_text_input", initial_value="Ada"))),
        "Name\n[plain text input: Ada]",
    ),
    "alert": Row(blocks(of("alert", text=plain("Rain"), level="warning")), "[alert: warning, Rain]"),
    "carousel of cards": Row(blocks(of("carousel", elements=[CARD])), CARD_TEXT),
    "container": Row(
        blocks(of("container", title=plain("Kit"), child_blocks=[of("table", rows=TABLE)])),
        f"Kit\n{TABLE_TEXT}",
    ),
    "layout": Row(
        blocks(of("layout", label="Shop", rows=[{"items": [{"block": CARD}]}])), f"Shop\n{CARD_TEXT}"
    ),
    "plan": Row(
        blocks(of("plan", title="Trip", tasks=[TASK | {"sources": [of("url", url=URL, text="list")]}])),
        f"Trip\n[task card: Pack, complete, Done, list ({URL})]",
    ),
    "sign-in": Row(
        blocks(of("auth_provider", value="v", name=plain("Maps"), is_connected=False)),
        "[auth provider: Maps]",
    ),
    "pie chart": Row(
        blocks(of("data_visualization", title="Rain", chart=of("pie", segments=POINTS))),
        "[chart: Rain]\nMay = 3, June = 0",
    ),
    "bar chart": Row(
        blocks(
            of(
                "data_visualization",
                title="Rain",
                chart=of(
                    "bar",
                    series=[{"name": "Alps", "data": POINTS}],
                    axis_config={"categories": ["May", "June"], "y_label": "mm"},
                ),
            )
        ),
        "[chart: Rain, mm]\nAlps: May = 3, June = 0",
    ),
    "picture on another site": Row(
        blocks(of("image", image_url=URL, alt_text="a fern")), f"[picture: a fern, {URL}]", told="a fern"
    ),
    "video": Row(
        blocks(of("video", title=plain("Knots"), alt_text="Knots", video_url=URL, thumbnail_url=URL)),
        f"[video: Knots, {URL}]",
        told="cannot read",
    ),
    "call": Row(blocks(of("call", call_id="R1")), told="call"),
    "remote file": Row(blocks(of("file", external_id="X", source="remote")), told="file"),
}

CARDS = {
    "pasted table": Row(
        cards({"fallback": "[no preview available]", "blocks": [of("table", rows=TABLE)]}, text="Which?"),
        f"Which?\n{TABLE_TEXT}",
    ),
    "link preview": Row(
        cards(
            {"from_url": URL, "service_name": "Blog", "title": "Ferns", "text": "All about them"},
            text=f"<{URL}>",
        ),
        f"{URL}\n[link preview: {URL}, Blog; Ferns; All about them]",
    ),
    "app's card": Row(
        cards(
            {
                "pretext": "/new",
                "title": "Bug",
                "title_link": URL,
                "fields": [{"title": "State", "value": "open"}],
                "footer": "Tracker",
            }
        ),
        f"[card]\n/new\nBug ({URL})\nState: open\nTracker",
    ),
    "card with only a fallback": Row(cards({"fallback": "Build passed"}), "[card]\nBuild passed"),
    "card with nothing known": Row(cards({"fallback": "[no preview available]"}), told="attachment"),
}

FILES = {
    "picture": Row(files(hosted(PICTURE, "fern.png", "image/png")), file=PICTURE),
    "snippet": Row(files(hosted(b"print(1)", "a.py", "text/plain", mode="snippet")), file=b"print(1)"),
    "canvas": Row(
        files(
            hosted(
                b"<h1>Route</h1>", "Route", "application/vnd.slack-docs", mode="quip", served_as="text/html"
            )
        ),
        file=b"<h1>Route</h1>",
    ),
    "post": Row(
        files(hosted(b"<p>Hi</p>", "Hi", "text/plain", mode="post", served_as="text/html")), file=b"<p>Hi</p>"
    ),
    "list": Row(
        files(
            hosted(
                b"Task,Owner",
                "Kit",
                "application/vnd.slack-list",
                mode="list",
                served_at="list_csv_download_url",
                url_private=URL,
            )
        ),
        file=b"Task,Owner",
    ),
    "email": Row(
        files(
            hosted(
                b"<p>See you</p>",
                "Trip",
                "text/html",
                mode="email",
                subject="Trip",
                attachments=[{"filename": "map.pdf"}],
            )
        ),
        "[email: Trip]",
        told="map.pdf",
        file=b"<p>See you</p>",
    ),
    "from another workspace": Row(
        files(Hosted(PICTURE, {"mimetype": "image/png"}, by_id_alone=True)), file=PICTURE
    ),
    "canvas from another workspace": Row(
        files(Hosted(b"<h1>Route</h1>", {"mode": "quip", "served_as": "text/html"}, by_id_alone=True)),
        file=b"<h1>Route</h1>",
    ),
    "external": Row(
        files({"id": "F1", "mode": "external", "name": "Budget", "url_private": URL}),
        f"[file: Budget ({URL})]",
        told="Budget",
    ),
    "deleted": Row(files({"id": "F1", "mode": "tombstone"}), told="cannot read"),
    "hidden by the plan's limit": Row(files({"id": "F1", "mode": "hidden_by_limit"}), told="cannot read"),
    "not for the app to see": Row(files({"id": "F1", "file_access": "access_denied"}), told="cannot read"),
    "voice clip": Row(clip("audio", "Call me"), "Call me"),
    "voice clip like a command": Row(clip("audio", "/new"), "[voice transcript: /new]"),
    "long voice clip": Row(clip("audio", "Call", has_more=True, served_at="vtt"), file=CAPTIONS),
    "voice clip with only a preview": Row(clip("audio", "Call", has_more=True), told="clip.mp4"),
    "video clip": Row(clip("video", "Look here"), "[video transcript: Look here]", told="clip.mp4"),
    "sound": Row(files(hosted(b"sound", "song.mp3", "audio/mpeg")), told="song.mp3"),
    "film": Row(files(hosted(b"film", "trip.mov", "video/quicktime")), told="trip.mov"),
}

# Slack's own models would refuse these.
UNKNOWN_OR_MISSHAPEN = {
    "new block": Row(blocks(of("poll", title=plain("Where?"))), "[poll: Where?]", told="poll"),
    "new element": Row(blocks(rich(section(words("See "), of("hologram")))), "See ", told="hologram"),
    "new part of rich text": Row(
        blocks(rich(section(words("Hush"), kind="rich_text_spoiler"))), "Hush", told="rich_text_spoiler"
    ),
    "misshapen rich text": Row(
        blocks(of("rich_text", elements="?"), text="Hello"), "Hello", told="rich_text"
    ),
    "misshapen table": Row(blocks(of("table", rows=[7]), text="Which?"), "Which?", told="table"),
    "misshapen file": Row({"text": "See", "files": [{"name": "a.txt"}]}, "See", told="a.txt"),
    "misshapen text": Row({"text": ["Hello"]}, told="text"),
}

ROWS = TEXT | BLOCKS | CARDS | FILES | UNKNOWN_OR_MISSHAPEN

SPOKEN_SUBTYPES = ("file_share", "me_message", "thread_broadcast")
SERVICE_SUBTYPES = (
    *("bot_message", "channel_archive", "channel_unarchive", "channel_join", "channel_leave", "channel_name"),
    *("channel_purpose", "channel_topic", "channel_posting_permissions", "channel_convert_to_private"),
    *("channel_convert_to_public", "group_join", "group_leave", "group_name", "group_purpose", "group_topic"),
    *("group_archive", "group_unarchive", "ekm_access_denied", "message_deleted", "message_replied"),
    *("pinned_item", "unpinned_item", "reminder_add", "assistant_app_thread", "huddle_thread", "bot_add"),
)
