import pytest

from channels_app.models import ChannelUser, Delivery
from cron_app.models import Job
from sessions_app.admin.common import searching
from sessions_app.admin.common.display import page_url
from sessions_app.models import Chat, Contact, InboundMessage, Membership, Message, Session, Turn, Webhook
from tests.admin.world import MARKUP, SAID
from tests.support.admin import listed, logged_in, press, url, words
from tests.support.factories import AgentFactory, make_staff

ZOE = {"chat": "201", "sender": "201", "sender_name": "Zoë Élan 王"}


def search(client, typed):
    return client.get("/admin/search/", {"s": typed})


def found(client, typed):
    sections = search(client, typed).context["sections"]
    return {str(one["title"]): [hit["row"] for hit in one["hits"]] for one in sections}


@pytest.mark.parametrize("few", [500, 0], ids=["rare", "common"])
def test_a_name_finds_what_is_that_persons_in_every_list(staff, telegram, api, model, monkeypatch, few):
    model.script("Hi", "Hi", "Hi")
    telegram.say("hello")
    telegram.say("hello", **ZOE)
    telegram.say("hello", mention=True, **ZOE | {"chat": "-300", "group": True})
    for chat_id in ("100", "201"):
        job = {"schedule": "@daily", "text": "Stretch", "session_key": f"agent:main:telegram:dm:{chat_id}"}
        api.post("/jobs", job)
    monkeypatch.setattr(searching, "_FEW", few)
    chat, group = Chat.objects.get(external_id="201"), Chat.objects.get(external_id="-300")
    sessions = [group.sessions.get(), chat.sessions.get()]

    for name in ("zoë", "ÉLAN ZOË", "élan", "王"):
        sections = found(staff, name)
        assert set(sections.pop("Chats")) - {group} == {chat}
        assert sections == {
            "People": [ChannelUser.objects.get(external_id="201")],
            "Conversations": sessions,
            "Jobs": [chat.jobs.get()],
            "Deliveries": [chat.deliveries.get()],
        }, name
    for kind, theirs in {
        Delivery: chat.deliveries,
        Job: chat.jobs,
        Contact: Contact.objects.filter(name__startswith="Zo"),
        Turn: Turn.objects.filter(session__in=sessions),
        InboundMessage: InboundMessage.objects.filter(chat__in=[chat, group]),
    }.items():
        assert set(listed(staff, kind, q="zoë")) == set(theirs.all()), kind
    picker = {"app_label": "cron_app", "model_name": "job", "field_name": "chat", "term": "zoë"}
    assert chat.pk in [one["id"] for one in staff.get("/admin/autocomplete/", picker).json()["results"]]
    assert found(staff, "Zoë Ada") == found(staff, "%") == found(staff, "é(") == {}


def test_a_number_finds_the_order_and_the_row_with_that_short_id(staff, telegram, monkeypatch):
    telegram.say("hello")
    other = Session.objects.get()
    number = other.pk[-6:]
    telegram.say(f"Where is order {number}?", **ZOE)
    telegram.say("Well?", **ZOE)
    asked = Session.objects.exclude(pk=other.pk).get()
    monkeypatch.setattr(searching, "_NEWEST_TEXTS", 1)

    assert found(staff, f"#{number}") == {
        "Conversations": [asked, other],
        "Deliveries": [Delivery.objects.get(plain_text__contains=number)],
    }
    assert listed(staff, Session, q=f"#{number}") == [asked, other]
    assert listed(staff, Session, q=number) == [asked]
    assert f"Where is order <mark>{number}</mark>?" in search(staff, f"#{number}").text
    turn = Turn.objects.earliest("pk")
    assert found(staff, str(turn)) == {"Other rows with this id": [turn]}


def test_what_staff_wrote_and_what_was_said_during_a_take_over_is_found(staff, telegram):
    telegram.say("hello")
    chat, session = Chat.objects.get(), Session.objects.get()
    press(staff, chat, "answer", text="Your voucher is V-111")
    assert not Message.objects.filter(content__contains="V-111").exists()
    assert found(staff, "v-111") == {
        "Conversations": [session],
        "Deliveries": [chat.deliveries.latest("number")],
    }

    press(staff, chat, "take_over")
    telegram.say("It is order #222333")
    press(staff, chat, "answer", text="Refund R-444 is on its way")
    for typed in ("v-111", "#222333", "222333", "R-444 222333"):
        assert found(staff, typed)["Conversations"] == [session], typed


def test_an_order_that_was_named_only_in_a_command_is_found(staff, tenant, telegram, api):
    api.patch("/tenant", {"ask_for_person": True})
    telegram.say("/human order 555666 is late")

    assert found(staff, "#555666") == {"Commands and refused messages": [InboundMessage.objects.get()]}
    blind = logged_in(make_staff(tenant, reads_transcripts=False))
    assert found(blind, "555666") == {}
    assert "555666" not in search(blind, "Ada").text


def test_any_id_opens_its_row_and_only_for_those_who_may_see_it(rows, staff, tenant):
    stranger = logged_in(make_staff(AgentFactory(tenant__slug="rival").tenant))
    ids = {
        getattr(row, "public_id", row.pk): page_url(row)
        for model, row in rows.items()
        if not model._meta.proxy
        and any(isinstance(one.default, searching.NewId) for one in model._meta.fields)
    }
    assert len(ids) > 15
    for typed, page in ids.items():
        assert search(staff, f" {typed} ").get("Location") == page, typed
        assert found(stranger, typed) == {}
    for typed in (SAID, "alert", str(rows[Session]), "100"):
        assert found(staff, typed), typed
        assert found(stranger, typed) == {}, typed
    assert MARKUP not in search(staff, MARKUP).text + search(staff, SAID).text


def test_without_reads_transcripts_a_search_finds_names_and_shows_no_words(rows, tenant):
    user = make_staff(tenant, reads_transcripts=False)
    client = logged_in(user)
    assert "only names and ids were searched" in words(search(client, SAID))
    assert "only names and ids" in words(client.get(url(Delivery, "changelist"), {"q": SAID}))

    Membership.objects.create(tenant=AgentFactory().tenant, user=user, role="owner", reads_transcripts=True)
    assert found(client, SAID) == found(client, rows[Message].pk) == {}
    assert set(found(client, "alert")) == {
        "People",
        "Chats",
        "Conversations",
        "Commands and refused messages",
        "Jobs",
        "Deliveries",
    }
    assert SAID not in search(client, "alert").text


def test_an_empty_result_says_why(staff, telegram):
    telegram.say("hello")

    def said(model, **query):
        return words(staff.get(url(model, "changelist"), query), "empty")

    assert "Nothing in this list matches “<b>”. Search everything Show all" in said(Session, q="<b>")
    assert "Nothing matches these filters." in said(Delivery, state__exact="failed")
    assert "Nothing matches “Ada” with these filters." in said(Delivery, state__exact="failed", q="Ada")
    assert "The list ends before this page." in said(Delivery, p=2)
    assert "There are no webhooks yet. Add the first" in said(Webhook)
    assert "Nothing matches “nobody”" in words(search(staff, "nobody"))
    for typed in ("", "#", "\0", "\x01", '"', "x" * 5000):
        assert search(staff, typed).status_code == 200, typed
    too_many = " ".join("abcdefghijk")
    assert "up to 10 words" in words(search(staff, too_many))
    assert "up to 10 words" in words(staff.get(url(Chat, "changelist"), {"q": too_many}))


def test_the_sidebar_counts_the_chats_that_wait_for_staff(staff, telegram):
    telegram.say("hello")
    assert "Inbox payments Usage" in words(staff.get("/admin/search/"), "nav-sidebar-apps")
    press(staff, Chat.objects.get(), "take_over")
    telegram.say("Anyone there?")
    assert "Inbox 1 payments Usage" in words(staff.get("/admin/search/"), "nav-sidebar-apps")
    assert "Inbox 1" not in words(logged_in(make_staff(AgentFactory().tenant)).get("/admin/search/"))
