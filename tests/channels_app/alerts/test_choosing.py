"""Naming the alert chat in the API, the tenant file and the admin."""

import pytest
from django.core.management import CommandError

from channels_app.models import AlertChat, Delivery
from sessions_app.admin.common.display import page_url
from sessions_app.models import Chat, Contact
from tests.support.admin import errors, logged_in, press, submit, url, words
from tests.support.factories import make_staff

TEST = "This is a test. This chat is told when a bot of acme breaks or its budget runs low."
NOBODY = "Nobody gets alerts, because their chat was erased or its channel deleted."


def test_the_api_chooses_tests_and_removes_it(api, telegram, workers):
    assert api.post("/alerts/test").json()["code"] == "no_alert_chat"
    telegram.say("hi", chat="-300", group=True, mention=True)

    chosen = api.patch("/alerts", {"channel": "telegram", "chat_id": -300}).json()
    assert (chosen["chat_id"], chosen["chat_type"]) == ("-300", "group")
    assert [one[:40] for one in chosen["warnings"]] == ["If channel telegram itself cannot send, "]
    assert api.post("/alerts/test").status_code == 202
    workers.run()
    assert telegram.texts("-300")[-1] == TEST

    assert api.patch("/alerts", {"chat_id": "7"}).json()["chat_type"] == "dm"
    assert api.delete("/alerts").status_code == 204
    assert api.get("/alerts").json()["channel"] is None


def test_bad_sections_name_their_fault_and_change_nothing(pager, api, make_bot, configure):
    make_bot("weixin")
    before = api.get("/alerts").json()
    for section, problem in [
        ({"channel": "nope"}, "alerts.channel: There is no channel 'nope'."),
        ({"channel": "api_server"}, "alerts.channel: This channel cannot notify anyone."),
        ({"chat_id": None}, "alerts.chat_id: This field is required."),
        ({"chat_id": "a\x00b"}, "alerts.chat_id: "),
        ({"channel": "weixin", "chat_type": "group"}, "alerts.chat_type: .* has no groups."),
        ({"chatid": "1"}, "alerts.chatid: "),
        (["pager"], "alerts: "),
    ]:
        with pytest.raises(CommandError, match=problem):
            configure(alerts=section)
    assert api.get("/alerts").json() == before


def test_applying_it_again_tells_nothing_again(pager, configure, break_model, later):
    break_model()
    later(seconds=11)
    printed = configure(alerts={"channel": "pager", "chat_id": 900})
    later(minutes=5)
    assert len(pager.texts()) == 1
    assert "itself cannot send" not in printed

    configure(alerts=None)
    assert not AlertChat.objects.exists()


def test_choosing_another_chat_takes_back_what_waits_for_the_first(
    pager, telegram, configure, break_model, later
):
    pager.fake.refuse_credentials()
    break_model()
    later(seconds=11)
    configure(alerts={"channel": "telegram", "chat_id": "901"})
    later(seconds=5)
    assert Delivery.objects.get(chat__external_id="900").state == "withdrawn"
    assert "Agent main is failing." in telegram.texts("901")[0]


@pytest.mark.parametrize("has_written", [True, False])
def test_erasing_its_person_stops_the_alerts_and_says_so(pager, api, tenant, break_model, later, has_written):
    if has_written:
        pager.say("hi", chat="900", sender="900")
    contact = Contact.objects.get(placeholder_for=None)
    assert b'"alert_chats"' in b"".join(api.get(f"/contacts/{contact.pk}/export").streaming_content)
    api.post(f"/contacts/{contact.pk}/erase")
    pager.fake.sent.clear()
    break_model()
    later(minutes=11)

    assert (pager.texts(), Chat.objects.filter(external_id="900").count()) == ([], 0)
    shown = api.get("/alerts").json()
    assert (shown["chat_id"], shown["warnings"]) == (None, [NOBODY])
    assert "Alerts do not reach their chat." in words(logged_in(make_staff(tenant)).get("/admin/"))


def test_its_channel_can_be_deleted(pager, api, later):
    assert api.delete("/channels/pager").status_code == 204
    later(minutes=11)
    shown = api.get("/alerts").json()
    assert (shown["chat_id"], shown["warnings"]) == (None, [NOBODY])


def test_only_an_owner_can_choose_it_on_a_chats_page(telegram, tenant):
    telegram.fake.refuse_credentials()
    telegram.say("hi")
    chat = Chat.objects.get()
    assert press(logged_in(make_staff(tenant, role="operator")), chat, "send_alerts").status_code == 403

    page = words(press(logged_in(make_staff(tenant)), chat, "send_alerts"), "alerts")
    assert "Channel telegram is failing, so alerts may not arrive." in page
    assert "If channel telegram itself cannot send" in page
    assert AlertChat.objects.get().chat_id == "100"


def test_the_admins_form(telegram, make_bot, tenant):
    owner, add = logged_in(make_staff(tenant)), url(AlertChat, "add")
    wrong = submit(owner, add, channel=make_bot("weixin").channel.pk, chat_id="1", thread_id="2")
    assert errors(wrong) == {"thread_id": ["A bot on Weixin (personal WeChat) has no threads."]}

    saved = submit(owner, add, channel=telegram.channel.pk, chat_id="900")
    assert saved.url == page_url(AlertChat.objects.get())
    assert "already" in str(errors(submit(owner, add, channel=telegram.channel.pk, chat_id="901")))

    telegram.say("hi", chat="-300", group=True, mention=True)
    submit(owner, saved.url, chat_id="-300")
    assert AlertChat.objects.values_list("chat_id", "chat_type").get() == ("-300", "group")
