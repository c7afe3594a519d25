"""A tenant's own words, from the tenant file and the API to the chat."""

import json
import re

import pytest
from django.core.management import CommandError
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from channels_app.deliveries.previews.frames import frame_of
from sessions_app.attachments.links import link_to
from sessions_app.models import Attachment, InboundMessage, Tenant, Turn
from sessions_app.tenants.configure import save_tenant
from sessions_app.texts.catalogue import TEXTS
from sessions_app.texts.speaking import _wordings
from tests.fakes.model import Call, Reply
from tests.support.live import deleting
from tests.support.unscoped import Client

EVERYTHING = {
    key: f"~{key} " + " ".join(f"{{{one}}}" for one in text.placeholders) for key, text in TEXTS.items()
}


@pytest.fixture
def reword(api):
    def change(**texts):
        response = api.patch("/texts", {"texts": texts})
        assert response.status_code == 200, response.text
        return response.json()["data"]

    return change


def test_the_main_texts_from_a_tenant_file(apply, telegram, model, later):
    file = """
tenant:
  slug: acme
  texts:
    Greeting: |
      Hi ｛Name｝, 100% {{human}} %(name)s
      { commands }
    help-new: Begin again
    reset.idle: We last spoke over {duration} ago.
    time_hours: "{hours} hours"
    apology: Oops.
""".replace("\n", "\r\n")
    assert "updated   tenant acme" in apply(file)
    assert "unchanged tenant acme" in apply(file)

    greeting = telegram.say("/start", sender_name="{commands}")[0]
    assert greeting.startswith("Hi {commands}, 100% {human} %(name)s\n/approve – ")
    assert "\n/new – Begin again\n" in greeting
    telegram.say("hello")
    later(hours=25)
    model.script(Reply(""), Reply(""), Reply(""))
    assert telegram.say("again") == ["We last spoke over 24 hours ago.", "Oops."]


def test_a_file_with_a_mistake_changes_nothing(apply, api):
    with pytest.raises(CommandError, match=r"(?s)approval_approve_button.*put it in quotes"):
        apply("tenant: {slug: acme, name: New, texts: {apology: Oops., approval_approve_button: [Yes]}}")
    assert api.get("/texts", reworded="true").json()["data"] == []


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [
        ("greting", "Hi", "Did you mean greeting"),
        ("greeting", "Hi {user}", "no placeholder {user}. This text can use {commands}, {name}."),
        *(
            ("greeting", one, "no placeholder")
            for one in ("{name.__class__}", "{name[0]}", "{name:>9}", "{name!r}", "{}")
        ),
        ("greeting", "Hi {name", "Its { has no partner."),
        ("greeting", "Hi {{ name }}", "one pair of braces: {name}"),
        ("greeting", "{commands}" * 4, "at most 3 times"),
        ("apology", "{name}", "This text has no placeholders."),
        ("apology", " \u200b\n", "cannot be empty"),
        ("apology", "x" * 2001, "up to 2000"),
        ("apology", "a\x00", "control character"),
        ("apology", 7, "Expected a text"),
        ("pairing_code", "Ask us.", "must contain {code}"),
        ("approval_how", "{code}\nThanks", "one line"),
        ("approval_deny_button", "x" * 76, "up to 75"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_wording_that_cannot_work_is_refused_with_the_cause(api, key, typed, cause):
    body = {"texts": {"stop_nothing": "Fine.", key: typed}}
    for response in (api.patch("/texts", body), api.patch("/tenant", body), api.post("/texts/preview", body)):
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text
    assert Tenant.objects.get().texts_version == ""


def test_listing_previewing_changing_and_restoring(api, rival, reword):
    draft = {"texts": {"pairing_code": "Code: {{{code}}}"}}
    assert api.post("/texts/preview", draft).json() == {"previews": {"pairing_code": "Code: {K7QM2XPD}"}}
    assert api.get("/texts", reworded="true").json()["data"] == []

    [changed] = reword(pairing_code="Code: { CODE }")
    assert (changed["text"], changed["preview"]) == ("Code: {code}", "Code: K7QM2XPD")
    assert changed["default"].endswith("pairing code: {code}")
    assert changed["placeholders"][0] == {"name": "code", "sample": "K7QM2XPD", "is_required": True}
    listed = api.get("/texts").json()["data"]
    assert (listed[0]["key"], len(listed), changed in listed) == ("greeting", len(TEXTS), True)

    for words in ("One.", "Two.", None):
        reword(stop_nothing=words)
        assert api.say("/stop")["reply"] == (words or "There is nothing to stop.")
        assert rival.say("/stop")["reply"] == "There is nothing to stop."
    api.patch("/tenant", {"texts": None})
    assert api.get("/texts", reworded="true").json()["data"] == []
    entries = api.get("/audit-log", action="reword", order="asc").json()["data"]
    assert sorted(one["detail"] for one in entries) == ["pairing_code"] * 2 + ["stop_nothing"] * 3


def test_wordings_stay_when_the_language_or_another_setting_changes(api, reword):
    read_before = Tenant.objects.get()
    reword(stop_nothing="Alles ruhig.")
    with transaction.atomic():
        save_tenant(read_before)
    api.patch("/tenant", {"language": "zh"})

    assert api.say("/stop")["reply"] == "Alles ruhig."
    assert api.say("/new")["reply"].startswith("当前没有")


def test_a_users_name_stays_text_and_a_command_keeps_its_platforms_prefix(make_bot, reword):
    slack = make_bot("slack")
    reword(title_next="*{title}* or /new")

    slack.say("/title <!channel> {title}")
    posted = [one.json for one in slack.fake.requests if one.path.endswith("chat.postMessage")][-1]
    assert "<!channel>" not in posted["text"]
    assert slack.texts()[-1].replace("\u200b", "") == "*<!channel> {title}* or /throughline new"


def test_a_wording_that_comes_out_empty_gives_way_to_the_default(api, reword):
    reword(greeting="{name}")
    assert api.say("/start")["reply"].startswith("Hello!")


def test_a_command_in_a_users_words_gets_no_prefix(make_bot, reword, model, configure):
    slack = make_bot("slack")
    configure(agents=[{"memory": True}])
    reword(sessions_current="{conversation}, or /new", sessions_entry_recent="{title}")
    model.script(Reply(tool_calls=[Call("remember", {"text": "Types ” and /new"})]), "Noted.")

    assert "“Types ” and /new”" in str(slack.say("Is it /new or /stop?"))
    assert "Is it /new or /stop?, or /throughline new" in slack.say("/sessions")[0]
    assert re.search(r"(?s)“Types ” and /new”.*/throughline forget", slack.say("/memory")[0])
    assert "a ” /new b" in slack.say("/remind in 20m a ” /new b")[0]


def test_a_live_answers_status_is_not_markdown(telegram):
    adapter = telegram.channel.adapter()
    for status in (
        "1. *One* _moment_ & `so`",
        "<b>Wait</b>",
        "[1/2] a_b",
        "<i> **so** `",
        r"C:\new &amp;",
        "~",
    ):
        assert frame_of(adapter, "", status)[0].part.plain == status
        assert frame_of(adapter, "So far", status)[0].part.plain == f"So far\n\n{status}"


def test_the_page_of_an_expired_link_is_in_own_words(telegram, reword, clock):
    telegram.say("hello")
    file = {"inbound": InboundMessage.objects.get(), "position": 0, "kind": "document"}
    link = link_to(Attachment.objects.create(tenant=telegram.channel.tenant, **file))
    reword(sent_file_expired="<b>Zu spät</b>")
    clock.advance(hours=25)

    page = Client().get(link)
    assert (page.status_code, page.text) == (404, "<b>Zu spät</b>")
    assert page["Content-Type"].startswith("text/plain")
    assert Client().get(link[:-2]).text.startswith("This link has expired")


def test_an_approval_in_own_words(telegram, shop, model, reword, workers):
    reword(
        approval_question="Shall I?\n{tool}",
        approval_how="Code {code}, please.",
        approval_approve_button="Do it",
        approval_approved="On it.",
    )
    model.script(deleting())
    assert telegram.say("go")[0].startswith("Shall I?\n")

    telegram.deliver(telegram.fake.press(telegram.fake.sent[-1], "Do it"))
    workers.run()
    assert telegram.texts()[-2:] == ["On it.", "re: Deleted Bo."]
    assert Turn.objects.get().notice == ""


def test_a_changed_description_reaches_the_platforms_menu(telegram, reword, later):
    reword(help_new="Begin again")
    later(seconds=1)
    menus = [one.json["commands"] for one in telegram.fake.requests if one.path.endswith("setMyCommands")]
    assert {"command": "new", "description": "Begin again"} in menus[-1]


def test_the_web_chats_page_shows_wordings_as_text(api, reword):
    api.post("/channels", {"platform": "web"})
    reword(**EVERYTHING | {"web_greeting": "<b>Hi</b>", "web_open": 'Ask "us"</script>'})
    page = Client().get("/chat/acme/web").text

    assert "&lt;b&gt;Hi&lt;/b&gt;</p>" in page
    assert ('placeholder="~web_message"' in page, '=""' in page) == (True, False)
    assert r"Ask \u0022us\u0022\u003C/script" in Client().get("/chat/acme/web/widget.js").text


def test_the_model_is_sent_the_same_whatever_is_reworded(telegram, model, reword, later, agent, settings):
    agent.update(scheduling=True)
    settings.THROUGHLINE_MAX_JOBS_PER_CHAT = 1
    job = {"action": "create", "schedule": "every 90m", "text": "tea"}
    uses = [job | {"schedule": "whenever"}, job, job, {"action": "list"}, {"action": "cancel", "job": 1}]

    def converse(chat):
        start = len(model.calls)
        telegram.say("hello", chat=chat)
        later(days=7)
        model.script(Reply(tool_calls=[Call("schedule", one) for one in uses]), "Done.")
        told = telegram.say("remind me", chat=chat)
        texts = [one["content"] for call in model.calls[start:] for one in call["messages"]]
        return told, re.sub(r"2027-\d\d-\d\d", "", json.dumps(texts))

    _, by_default = converse("1")
    reword(**EVERYTHING)
    told, sent = converse("2")

    assert sent == by_default
    assert all(part in sent for part in ("every 1h 30m", "limit of 1 jobs", "cancelled"))
    assert [one.split()[0] for one in told] == [
        "~reset_idle",
        "~job_scheduled",
        "~job_limit_chat",
        "~job_cancelled",
        "Done.",
    ]


def test_a_notice_is_not_dropped_because_another_contains_its_words(telegram, model, reword, agent, settings):
    agent.update(scheduling=True)
    settings.THROUGHLINE_MAX_JOBS_PER_CHAT = 1
    reword(job_scheduled="Noted {job}", job_limit_chat="Note")
    call = {"action": "create", "schedule": "in 2h", "text": "tea"}
    model.script(Reply(tool_calls=[Call("schedule", call) for _ in range(3)]), "Done.")

    assert telegram.say("go")[1:] == ["Note", "Done."]


def test_an_ordinary_message_does_not_read_the_wordings_and_a_notice_reads_them_once(telegram, reword, later):
    def reads(text):
        with CaptureQueriesContext(connection) as captured:
            telegram.say(text)
        return sum("sessions_app_wording" in one["sql"] for one in captured)

    reword(**EVERYTHING)
    later(seconds=1)
    _wordings.cache_clear()  # as in another worker
    assert [reads(text) for text in ("hello", "again", "/status", "/usage")] == [0, 0, 1, 0]
