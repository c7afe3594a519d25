import json

import pytest

from channels_app.models import ChannelUser, Delivery
from channels_app.platforms.telegram.adapter import TelegramAdapter
from sessions_app.events.log import emit
from sessions_app.models import Event, Message, Session, UsageDay
from tests.fakes.model import Reply
from tests.fakes.platform import SERVER_ERROR
from tests.support.admin import logged_in, press
from tests.support.callers import Api
from tests.support.factories import make_api_key, make_staff

SECRET, NAME, USER = "zebra-secret", "Zebulon", "7770001777"
DIRECT = {"chat": USER, "sender": USER, "sender_name": NAME}
GROUP = {"chat": "-500", "group": True, "mention": True}
HIM, HER = GROUP | {"sender": USER, "sender_name": NAME}, GROUP | {"sender": "200", "sender_name": "Bea"}


def contact_path(api, name=NAME):
    [contact] = api.get("/contacts", q=name).json()["data"]
    return f"/contacts/{contact['id']}"


def erase(api, name=NAME):
    response = api.post(f"{contact_path(api, name)}/erase")
    assert response.status_code == 200, response.content
    return response.json()


@pytest.fixture
def history(api, agent, telegram, model, workers, clock, traces):
    """He has used a direct chat and a group. The model repeats what it is told."""
    agent.update(scheduling=True)
    telegram.say(f"{SECRET} in private", **DIRECT)
    upload = telegram.fake.media_message("file", SECRET.encode(), name=f"{SECRET}.txt")
    upload["message"] |= {
        key: telegram.fake.message("", **DIRECT)["message"][key] for key in ("chat", "from")
    }
    telegram.post(upload)
    workers.run()
    [private] = api.sessions()
    child = api.continue_(private, f"more on {SECRET}")
    api.start(f"look into {SECRET}", spawned_by=child["id"])
    job = {"schedule": "in 20m", "prompt": f"report on {SECRET}", "session_id": private["id"]}
    assert api.request("POST", "/jobs", job, {"Idempotency-Key": "k"}).status_code == 201

    telegram.say(f"{SECRET} in public", **HIM)
    telegram.say("lunch at noon", **HER)
    quoting = telegram.fake.message("is that so?", **HER)
    quoting["message"]["reply_to_message"] = telegram.fake.message(f"{SECRET} aside", **HIM)["message"]
    telegram.post(quoting)
    workers.run()
    model.script(Reply("fine", reasoning=f"he said {SECRET}"), f"A summary of {SECRET}.")
    telegram.say("and you?", **HER)
    telegram.say("/compact", **HER)
    telegram.say("/title", **HER)
    telegram.say(f"/remind in 20m {SECRET}", **HIM)
    telegram.say("/remind in 20m water the plants", **HER)
    telegram.say("/remind in 3h tea", **HER)
    telegram.say("/jobs pause 3", **HIM)
    clock.advance(minutes=21)
    workers.sweep()

    group = Session.objects.get(chat__external_id="-500")
    Message.objects.filter(session=group, content="fine").update(replay={"agent_state": SECRET})
    emit(agent.tenant_id, Event.Type.TURN_REQUESTED, {"chat_id": group.chat_id, "text": SECRET})
    staff = logged_in(make_staff(agent.tenant))
    press(staff, ChannelUser.objects.get(name=NAME), "approve")
    press(staff, group, "export", file_format="csv")
    return job


def test_erasure_leaves_no_trace_in_any_table_or_file(api, history, telegram, model, traces):
    assert traces(SECRET) == {
        *("files", "attachment", "inboundmessage", "message", "session", "compaction", "chatnote", "event"),
        *("delivery", "job", "run", "idempotentrequest"),
    }
    usage, cursor = list(UsageDay.objects.values()), api.events("turn.requested")[0]["id"]

    assert erase(api)["deleted_sessions"] == 4

    assert [traces(marker) for marker in (SECRET, NAME, USER)] == [set()] * 3
    assert list(UsageDay.objects.values()) == usage
    assert api.get("/events", after=cursor).status_code == 200
    assert api.request("POST", "/jobs", history, {"Idempotency-Key": "k"}).json()["code"] == "response_erased"
    assert {job["text"] for job in api.get("/jobs").json()["data"]} == {"water the plants", "tea"}
    [group] = api.sessions()
    assert group["history_removed_by"] == "erasure"
    assert "still there?" in telegram.say("still there?", **HER)[0]
    assert "lunch at noon" in str(model.calls[-1])
    assert "water the plants" in str(model.calls[-1])


def test_the_export_holds_their_data_and_not_what_others_said(api, history):
    response = api.get(f"{contact_path(api)}/export")
    export = json.loads(response.getvalue())

    assert response["Content-Type"] == "application/json"
    assert export["contact"]["name"] == NAME
    for section in ("messages", "inbound_messages", "attachments", "notes", "deliveries", "jobs", "runs"):
        assert SECRET in str(export[section]), section
    assert USER in str(export["channel_users"])
    assert USER in str(export["channel_log"])
    assert f"{SECRET} in public" in str(export["messages"])
    assert api.request("GET", export["attachments"][0]["url"].removeprefix("/api/v1")).status_code == 200
    assert not any(text in str(export) for text in ("lunch", "plants", "is that so", "encrypted_"))


@pytest.mark.parametrize("where", [DIRECT, HIM], ids=["direct", "group"])
def test_an_answer_that_comes_after_erasure_is_only_booked(api, telegram, slow_answer, traces, caplog, where):
    telegram.receive(SECRET, **where)
    finish = slow_answer(f"about {SECRET}")
    telegram.receive(f"{SECRET} again", **where)

    erase(api)
    finish()

    assert (traces(SECRET), telegram.texts()) == (set(), [])
    assert UsageDay.objects.get().total_tokens > 0
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
    assert "hello" in telegram.say("hello", **where)[0]


def test_someone_elses_running_turn_is_asked_again_without_them(api, telegram, slow_answer, workers, traces):
    telegram.say(SECRET, **HIM)
    telegram.receive("what did he say?", **HER)
    finish = slow_answer(f"He said {SECRET}.")

    erase(api)
    finish()
    workers.run()

    assert traces(SECRET) == set()
    assert len(telegram.texts()) == 2
    assert "what did he say?" in telegram.texts()[1]


def test_a_pending_answer_is_withdrawn_and_the_groups_line_moves_on(api, telegram, workers):
    telegram.fake.script(SERVER_ERROR)
    assert telegram.say(SECRET, **HIM) + telegram.say("lunch?", **HER) == []

    erase(api)
    workers.run()

    [sent] = telegram.texts()
    assert "lunch?" in sent


def test_erasure_during_a_send_breaks_nothing(api, telegram, monkeypatch, traces):
    send = TelegramAdapter.send
    monkeypatch.setattr(TelegramAdapter, "send", lambda *args: (erase(api), send(*args))[1])

    telegram.say(SECRET, **DIRECT)

    assert traces(USER) == set()
    assert not Delivery.objects.exists()


def test_a_direct_chat_that_others_use_keeps_their_part(api, traces):
    api.say(SECRET, user_id=USER, user_name=NAME, message_id="m1")
    api.say("lunch", user_id="bea")

    erase(api)
    api.say(SECRET, user_id=USER, user_name=NAME, message_id="m1")  # a redelivery

    assert traces(SECRET) == set()
    [session] = api.sessions()
    assert (session["title"], api.conversation(session)[0]) == ("lunch", "lunch")


def test_contacts_are_listed_renamed_and_guarded(api, rival, tenant, workers):
    api.say("hi", user_name=NAME)
    api.start("hi")
    path = contact_path(api, "zebu")
    [placeholder] = api.get("/contacts", is_placeholder="true").json()["data"]
    limited = Api(make_api_key(tenant, "users", scopes=["users:write"]), workers)

    assert api.patch(path, {"name": "Zeb"}).json()["name"] == api.get(path).json()["name"] == "Zeb"
    assert api.post(f"/contacts/{placeholder['id']}/erase").json()["code"] == "contact_is_placeholder"
    assert api.post(f"{path}/erase", {"dry_run": True}).status_code == 400
    for caller, status in ((rival, 404), (limited, 403)):
        assert caller.post(f"{path}/erase").status_code == caller.get(f"{path}/export").status_code == status
