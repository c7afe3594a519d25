import re

import pytest

from channels_app.models import Channel, ChannelUser
from tests.support.admin import logged_in, url
from tests.support.factories import make_staff

GROUP = {"chat": "-300", "group": True, "mention": True}


@pytest.fixture
def set_up(configure, telegram):
    return lambda **fields: configure(channels=[{"slug": "telegram", **fields}])


def code_in(reply):
    return re.search(r"pairing code: (\w{8})$", reply)[1]


def user_path(api, user_id="100"):
    return f"/channel-users/{api.get('/channel-users', user_id=user_id).json()['data'][0]['id']}"


def test_pairing_is_the_default_where_anyone_can_find_the_bot(configure, agent):
    configure(
        channels=[
            {"platform": "telegram", "credentials": {"bot_token": "1:a"}},
            {"platform": "slack", "credentials": {"bot_token": "xoxb-1", "signing_secret": "s"}},
            {"platform": "weixin"},
        ]
    )

    assert set(Channel.objects.values_list("slug", "access", "mode")) == {
        ("telegram", "pairing", "webhook"),
        ("slack", "open", "webhook"),
        ("weixin", "pairing", "connect"),
        ("api_server", "open", "webhook"),
    }


def test_a_stranger_gets_one_code_and_nothing_else_until_it_is_approved(
    telegram, set_up, api, rival, model, workers
):
    set_up(access="pairing")
    code = code_in(telegram.say("hello")[0])
    assert telegram.say("hello?") == telegram.say("/remind in 5 minutes spam") == []
    assert (model.calls, api.sessions()) == ([], [])
    assert [one["pairing_code"] for one in api.get("/channel-users", status="pending").json()["data"]] == [
        code
    ]
    assert rival.post("/pairings/approve", {"code": code}).status_code == 400

    assert (
        api.post("/pairings/approve", {"code": f" {code[:4]}-{code[4:].lower()} "}).json()["status"]
        == "approved"
    )
    workers.run()
    assert telegram.texts()[-1] == "You are approved. Please send your message again."
    assert telegram.say("hello") == ["re: hello"]
    assert api.post("/pairings/approve", {"code": code}).status_code == 400
    assert code_in(telegram.say("me too", chat="200", sender="200")[0]) != code


def test_a_code_expires_and_the_next_message_gets_another(telegram, set_up, api, clock):
    set_up(access="pairing")
    code = code_in(telegram.say("hello")[0])
    clock.advance(hours=25)

    assert "lasts 24 hours" in api.post("/pairings/approve", {"code": code}).json()["detail"]
    assert code_in(telegram.say("hello")[0]) != code


def test_staff_with_the_permission_approve_in_the_admin(telegram, set_up, tenant, workers):
    set_up(access="pairing")
    telegram.say("hello")
    action = {"action": "approve", "_selected_action": ChannelUser.objects.get().pk}
    logged_in(make_staff(tenant, role="viewer")).post(url(ChannelUser, "changelist"), action)
    assert ChannelUser.objects.get().status == "pending"

    logged_in(make_staff(tenant)).post(url(ChannelUser, "changelist"), action)
    assert telegram.say("hello")[-1] == "re: hello"


def test_an_allowlist_names_users_and_groups(telegram, set_up, model):
    set_up(access="allowlist", allowlist=[100, "-300"], admins=["500"])
    stranger = {"chat": "200", "sender": "200"}
    assert telegram.say("hi", **stranger) == [
        "This bot is private. To use it, ask its owner to allow your id: 200"
    ]
    assert telegram.say("hi again", **stranger) == model.calls == []

    for where in ({}, {"chat": "500", "sender": "500"}, GROUP | {"sender": "200"}):
        assert telegram.say("hi", **where)[0].startswith("re: ")
    assert "private" in telegram.say("hi", **GROUP | {"chat": "-400", "sender": "200"})[0]


def test_a_blocked_user_gets_silence_whatever_else_allows_them(telegram, set_up, api, rival, model):
    set_up(admins=["100"])
    telegram.say("hello")
    assert rival.post(f"{user_path(api)}/block").status_code == 404
    api.post(f"{user_path(api)}/block")

    assert telegram.say("hello") == telegram.say("/help") == telegram.say("hello", **GROUP) == []
    assert len(model.calls) == 1
    [newest] = api.get("/channels/telegram/log", limit=1).json()["data"]
    assert (newest["what"], newest["detail"], newest["user_id"]) == ("refused", "sender_blocked", "100")
    api.post(f"{user_path(api)}/reset")
    assert telegram.say("hello") == ["re: hello"]


def test_the_rate_limit_is_each_users_across_chats_and_is_told_once(telegram, set_up, model, clock):
    set_up(messages_per_minute=2)
    telegram.say("one"), telegram.say("two", **GROUP)

    assert "limit of 2 messages a minute" in telegram.say("three")[0]
    assert telegram.say("four") == telegram.say("/retry") == []
    assert telegram.say("/stop") == ["There is nothing to stop."]
    assert telegram.say("hi", chat="200", sender="200") == ["re: hi"]
    clock.advance(seconds=61)
    assert (telegram.say("five"), len(model.calls)) == (["re: five"], 4)


def test_the_api_refuses_with_a_status(api, configure):
    configure(channels=[{"platform": "api_server", "messages_per_minute": 1}])
    api.say("one")
    message = {"chat_id": "c1", "text": "two"}
    assert api.post("/messages", message).json()["code"] == "rate_limited"

    api.post(f"{user_path(api, 'c1')}/block")
    assert (api.post("/messages", message).status_code) == 403


def test_a_code_is_told_again_after_ten_minutes(telegram, set_up, clock):
    set_up(access="pairing")
    code = code_in(telegram.say("hello")[0])
    clock.advance(minutes=11)

    assert code_in(telegram.say("hello?")[0]) == code


def test_a_listed_group_stays_allowed_when_it_becomes_a_supergroup(telegram, set_up):
    set_up(access="allowlist", allowlist=["-300"])
    telegram.say("hello", **GROUP)
    moved = telegram.fake.message("", **GROUP)
    moved["message"]["migrate_to_chat_id"] = -100300
    telegram.deliver(moved)

    assert telegram.say("still here", **GROUP | {"chat": "-100300", "thread": "5"})[0].startswith("re: ")
