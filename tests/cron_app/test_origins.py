import pytest
from django.db import IntegrityError, transaction

from cron_app.models import Job
from sessions_app.models import Chat, InboundMessage, Session
from tests.fakes.platform import Migrated
from tests.support.factories import AgentFactory


def where(job):
    return tuple(job["origin"][name] for name in ("channel", "platform", "chat_id", "thread_id"))


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("agent:main:weixin:dm:wx42", ("wx", "weixin", "wx42", None)),
        ("agent:main:weixin:dm:wx42:t7", ("wx", "weixin", "wx42", "t7")),
        ("agent:main:wx:dm:a%3Ab%253A", ("wx", "weixin", "a:b%3A", None)),
        ("agent:main:api_server:dm:c1", ("api_server", "api_server", "c1", None)),
    ],
)
def test_a_direct_chats_key_is_reconstructed_on_any_platform(jobs, other_platform, key, expected):
    other_platform("weixin", slug="wx")
    assert where(jobs.make(session_key=key)) == expected


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({}, "session_id or session_key"),
        ({"session_key": "agent:main:one:group:-300"}, "names no stored chat"),
        *[
            ({"session_key": key}, "<chat_id>")
            for key in ("x", "agent:main:one:dm:", "agent:main:one:dm:1:2:3")
        ],
        ({"session_key": "agent:main:slack:dm:1"}, "No enabled channel"),
        ({"session_key": "agent:main:weixin:dm:1"}, "Several channels match: one, two"),
        ({"session_key": "agent:sales:one:dm:1"}, "No enabled channel"),
        ({"session_key": "agent:nobody:one:dm:1"}, "no agent"),
        ({"origin": {"platform": "weixin", "chat_id": "1"}}, "Several channels"),
        ({"origin": {"channel": "one", "platform": "slack", "chat_id": "1"}}, "No enabled channel"),
        ({"origin": {"chat_id": "1"}}, "Send origin"),
    ],
    ids=str,
)
def test_an_uncertain_origin_is_a_400_that_says_what_to_send(jobs, other_platform, tenant, fields, says):
    AgentFactory(tenant=tenant, slug="sales")
    for slug in ("one", "two"):
        other_platform("weixin", slug=slug)

    response = jobs.post(**fields)

    assert response.status_code == 400
    assert says in response.json()["detail"]
    assert "Send origin" in response.json()["detail"]
    assert (Job.objects.count(), Chat.objects.count()) == (0, 0)


def test_origin_wins_then_the_session_then_the_key(jobs, telegram, api):
    telegram.say("hi", chat="-300", group=True, mention=True, thread="58")
    [session] = api.sessions()
    grandchild = api.start("b", spawned_by=api.continue_(session, "a")["id"])
    key = {"session_key": "agent:main:telegram:dm:3"}
    origin = {"platform": "telegram", "chat_id": 1}

    assert where(jobs.make(origin=origin, session_id=session["id"], **key))[2:] == ("1", None)
    assert where(jobs.make(session_id=grandchild["id"], **key))[2:] == ("-300", "58")
    assert where(jobs.make(session_id=api.start("no chat")["id"], **key))[2:] == ("3", None)
    assert jobs.make(session_key=session["session_key"])["origin"] == session["origin"]
    assert jobs.make(origin=session["origin"])["origin"] == session["origin"]
    assert jobs.post(session_id=api.start("no chat")["id"]).status_code == 400


def test_another_tenants_ids_look_missing(jobs, api, rival):
    session = rival.say("hi", chat_type="group")["session"]
    theirs = rival.post("/jobs", {"schedule": "in 1h", "text": "x", "session_id": session["id"]}).json()["id"]

    assert jobs.post(session_id=session["id"]).content == jobs.post(session_id="ses_0").content
    assert jobs.post(session_key=session["session_key"]).status_code == 400
    actions = [("POST", f"/{action}") for action in ("run", "pause", "resume")]
    for method, route in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("GET", "/runs"), *actions]:
        assert api.request(method, f"/jobs/{theirs}{route}", {}).status_code == 404
    assert jobs.all() == []


def test_the_database_refuses_a_job_with_no_origin_to_deliver_to(jobs, telegram):
    jobs.make()
    with pytest.raises(IntegrityError), transaction.atomic():
        Job.objects.update(chat=None)


def test_a_local_job_is_only_kept_in_its_history(jobs, telegram):
    made = [jobs.make(deliver="local"), jobs.make(deliver="local", session_key="agent:main:telegram:dm:100")]
    jobs.later(minutes=20)

    assert [jobs.runs(job, "output", "delivery_state") for job in made] == [[("stretch", "none")]] * 2
    assert telegram.texts() == []


@pytest.mark.parametrize("group_sessions", ["per_thread", "shared", "per_member"])
def test_a_job_posts_in_its_own_thread_after_its_session_and_messages_are_gone(
    jobs, bot, configure, group_sessions
):
    configure(channels=[{"slug": bot.channel.slug, "group_sessions": group_sessions}])
    group = {"chat": "-300", "group": True, "mention": True}
    for text in ("/remind every 1w digest", "hi", "/new"):
        bot.say(text, thread="58", **group)
    bot.say("elsewhere", thread="59", **group)
    Session.objects.all().delete()
    InboundMessage.objects.all().delete()
    jobs.later(days=7)

    last = bot.fake.sent[-1]
    assert (last.text, last.chat, last.thread) == ("digest", "-300", "58")


def test_a_thread_that_cannot_be_entered_is_refused(jobs, feishu):
    assert "thread" in jobs.post(session_key="agent:main:feishu:dm:oc_1:omt_9").json()["detail"]


def test_a_job_that_is_pointed_elsewhere_drops_its_thread(jobs, api, telegram, other_platform):
    slack = other_platform("slack")
    telegram.say("/remind in 20m stand-up", chat="-300", group=True, mention=True, thread="58")
    origin = {"channel": "slack", "chat_id": "-77", "chat_type": "group"}

    changed = api.request("PATCH", f"/jobs/{jobs.all()[0]['id']}", {"origin": origin}).json()
    jobs.later(minutes=20)

    assert where(changed) == ("slack", "slack", "-77", None)
    assert slack.fake.attempts == [{"chat_id": -77, "text": "stand-up"}]


def test_a_job_follows_its_group_to_a_new_id(jobs, telegram):
    telegram.say("/remind in 20m stretch", chat="-300", group=True, mention=True)
    telegram.fake.script(Migrated(-100300))
    jobs.later(minutes=20)
    jobs.later(seconds=2)
    assert (telegram.texts("-100300"), jobs.all()[0]["origin"]["chat_id"]) == (["stretch"], "-100300")
