import json

import pytest
from django.urls import reverse

from cron_app.models import Job
from sessions_app.models import Chat
from tests.fakes.http_agent import FakeHttpAgent
from tests.fakes.model import Call, Refusal, Reply
from tests.support.factories import make_staff
from tests.support.prompts import said
from tests.support.unscoped import Client


def using_the_tool(**arguments):
    return Reply("", tool_calls=[Call("schedule", arguments)])


@pytest.mark.parametrize(
    ("typed", "confirmed"),
    [
        ("in 20m stretch", "“stretch”: once, next at 2027-01-11 10:20 UTC"),
        ("me in 1h 30m to do 5 push-ups", "“do 5 push-ups”: once, next at 2027-01-11 11:30 UTC"),
        ("0 8 * * 1-5 stand-up", "“stand-up”: every weekday at 08:00, next at 2027-01-12 08:00 UTC"),
        ("at 5 p.m. call mum", "“call mum”: once, next at 2027-01-11 17:00 UTC"),
        ("in 2 hours and 30 minutes tea", "“tea”: once, next at 2027-01-11 12:30 UTC"),
        ("in 10m 2 days left", "“2 days left”: once, next at 2027-01-11 10:10 UTC"),
        ('at 18:00 "friday drinks"', "“friday drinks”: once, next at 2027-01-11 18:00 UTC"),
        ("20分钟后 喝水", "“喝水”: once, next at 2027-01-11 10:20 UTC"),
    ],
)
def test_remind(jobs, telegram, model, typed, confirmed):
    assert telegram.say(f"/remind {typed}") == [f"Scheduled. Job 1 {confirmed}"]
    assert model.calls == []


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("", "Say when"),
        ("in 20m", "What shall I remind you of at 2027-01-11 10:20 UTC?"),
        ("in 20m " + "x" * 4096, "at most 4096 characters"),
        ("every 5s blink", "at most once"),
        ("2020-01-01 09:00 x", "past"),
    ],
)
def test_a_bad_reminder_is_refused_with_the_reason(jobs, telegram, typed, reason):
    assert reason in telegram.say(f"/remind {typed}")[0]
    assert jobs.all() == []


def test_a_job_keeps_its_chats_zone_when_only_its_text_is_edited(jobs, telegram, api):
    assert "do not know" in telegram.say("/timezone Mars")[0]
    telegram.say("/timezone asia/kolkata")
    [confirmation] = telegram.say("/remind every day at 06:45 yoga")
    [job] = jobs.all()

    assert confirmation.endswith("every day at 06:45, next at 2027-01-12 06:45 Asia/Kolkata")
    assert job["next_run_at"] == "2027-01-12T01:15:00Z"
    assert api.request("PATCH", f"/jobs/{job['id']}", {"text": "run"}).json() == job | {"text": "run"}
    moved = api.request("PATCH", f"/jobs/{job['id']}", {"timezone": "UTC"}).json()
    assert moved["next_run_at"] == "2027-01-12T06:45:00Z"


def test_the_zone_is_the_jobs_else_the_chats_else_the_tenants(jobs, telegram, api, rival, configure):
    configure(tenant={"timezone": "Asia/Shanghai"})
    jobs.make()
    [chat] = api.get("/chats", session_key="agent:main:telegram:dm:100").json()["data"]
    assert rival.request("PATCH", f"/chats/{chat['id']}", {"timezone": "UTC"}).status_code == 404
    api.request("PATCH", f"/chats/{chat['id']}", {"timezone": "Europe/Berlin"})
    jobs.make()
    jobs.make(timezone="UTC")
    assert [job["timezone"] for job in jobs.all()] == ["Asia/Shanghai", "Europe/Berlin", "UTC"]


@pytest.mark.parametrize(
    "fields",
    [{"schedule": "soon"}, {"prompt": "a", "text": "b"}, {"text": " "}, {"timezone": "Mars"}, {"repeat": 0}],
    ids=str,
)
def test_bad_input_makes_no_job(jobs, fields):
    assert (jobs.post(deliver="local", **fields).status_code, jobs.all()) == (400, [])


def test_commands_and_the_tool_see_only_their_own_chats_jobs(jobs, telegram, model):
    telegram.say("/remind every 1h secret", chat="1")

    assert telegram.say("/jobs", chat="2") == ["This chat has no jobs."]
    assert telegram.say("/jobs cancel 1", chat="2") == ["This chat has no job with that number."]
    model.script(using_the_tool(action="cancel", job=1), using_the_tool(action="list"))
    assert telegram.say("cancel everything", chat="2") == ["re: This chat has no jobs."]
    assert [
        telegram.say(f"/jobs {typed}", chat="1")[0] for typed in ("pause 1", "", "Resume #1", "cancel 1")
    ] == [
        *["Job 1 “secret”: every 1h, paused"] * 2,
        "Job 1 “secret”: every 1h, next at 2027-01-11 11:00 UTC",
        "Job 1 “secret”: cancelled",
    ]
    assert jobs.all()[0]["state_actor"] == "user 100 by command"


def test_in_a_restricted_group_members_change_only_their_own_jobs(jobs, telegram, configure):
    configure(channels=[{"slug": "telegram", "group_control": "admins"}])
    group = {"chat": "-300", "group": True, "mention": True}
    telegram.say("/remind every 1h mine", sender="1", **group)

    assert telegram.say("/jobs cancel 1", sender="2", **group)[0].startswith("Only its creator")
    assert telegram.say("/jobs cancel 1", sender="1", **group)[0].endswith("cancelled")


def test_a_chat_has_a_limit_of_jobs(jobs, telegram, settings):
    settings.THROUGHLINE_MAX_JOBS_PER_CHAT = 1
    jobs.make()

    assert telegram.say("/remind in 1h more") == ["This chat has reached its limit of 1 jobs."]
    assert jobs.post(session_key="agent:main:telegram:dm:100").json()["code"] == "too_many_jobs"
    telegram.say("/jobs cancel 1")
    assert telegram.say("/remind in 1h more")[0].startswith("Scheduled. Job 2")


def test_the_tool_is_told_the_time_and_its_job_is_confirmed_and_delivered(jobs, other_platform, provider):
    weixin = other_platform("weixin")
    weixin.say("/timezone Asia/Singapore", chat="42")
    provider.script(
        using_the_tool(action="create", schedule="2027-01-11T19:00", text="dinner", prompt=None), "Okay."
    )

    assert weixin.say("remind me at 19:00", chat="42") == [
        "Scheduled. Job 1 “dinner”: once, next at 2027-01-11 19:00 Asia/Singapore",
        "Okay.",
    ]
    assert said(provider.calls[0]) == ["[Mon 2027-01-11 18:00 Asia/Singapore] remind me at 19:00"]
    jobs.later(hours=1)
    assert weixin.texts("42")[-1] == "dinner"


def test_the_tool_cannot_name_another_chat(jobs, telegram, model):
    model.script(
        using_the_tool(action="create", schedule="in 1h", text="x", session_key="agent:main:telegram:dm:2")
    )
    assert "session_key: Unknown field" in telegram.say("remind Bo")[0]
    assert jobs.all() == []


def test_interleaved_turns_each_keep_their_own_chat(jobs, telegram, model, slow_answer):
    def asks_for(name):
        return using_the_tool(action="create", schedule="0 8 * * *", prompt=f"report for {name}")

    finishes = []
    for chat, name in (("1", "Yan"), ("2", "Zoe")):
        telegram.receive("a daily report please", chat=chat, sender=chat)
        finishes.append(slow_answer(asks_for(name)))
    for finish in reversed(finishes):
        finish()
    jobs.later(hours=22)

    assert [telegram.texts(chat)[-1][-14:] for chat in "12"] == ["report for Yan", "report for Zoe"]


def test_a_server_that_takes_no_tools_still_answers(jobs, telegram, model):
    model.respond = lambda call: Refusal(400, "gemma does not support tools") if "tools" in call else "Hello."
    assert telegram.say("one") + telegram.say("two") == ["Hello.", "Hello."]
    assert ["tools" in call for call in model.calls] == [True, False, False]


def test_the_tenants_agent_can_return_jobs_but_not_from_a_job(jobs, telegram, configure):
    with FakeHttpAgent() as own:
        fields = {"base_url": own.base_url, "signing_secret": own.signing_secret, "api_key": None}
        configure(agents=[{"backend": "http", **fields}])
        reply = {
            "text": "Okay.",
            "jobs": [{"schedule": "in 1h", "prompt": "check"}, {"schedule": "never"}, 5],
        }
        own.script(reply, reply)
        _, told = telegram.say("check later")
        jobs.later(hours=1)
        telegram.say("and?")

    assert [line.split(".")[0] for line in told.splitlines()] == [
        "Scheduled",
        *["A job could not be scheduled"] * 2,
    ]
    assert (len(jobs.all()), own.calls[0]["local_time"][:16]) == (1, "2027-01-11T10:00")
    assert [message["role"] for message in own.calls[-1]["new_messages"]] == ["note", "user"]


def test_confirmations_come_in_chinese(jobs, telegram, configure):
    configure(tenant={"language": "zh"})
    assert telegram.say("/remind 每天 08:00 喝水") == [
        "已安排。任务 1“喝水”：每天的 08:00，下次在 2027-01-12 08:00 UTC"
    ]


def test_staff_make_move_and_run_a_job_in_the_admin(jobs, telegram, tenant, workers):
    telegram.say("/help", chat="-300", group=True, mention=True, thread="58")
    telegram.say("/help", chat="7")
    topic, direct = Chat.objects.order_by("created_at")
    client = Client()
    client.force_login(make_staff(tenant))
    form = {"tenant": tenant.pk, "chat": topic.pk, "deliver": "origin", "schedule": "in 20m", "text": "hi"}

    for bad in ({"chat": ""}, {"schedule": "soon"}, {"text": ""}, {"timezone": "Mars"}):
        assert client.post(reverse("admin:cron_app_job_add"), form | bad).context["adminform"].form.errors
    assert client.post(reverse("admin:cron_app_job_add"), form).status_code == 302
    [job] = jobs.all()
    jobs.later(minutes=5)
    change = form | {"chat": direct.pk, "timezone": "UTC"}
    assert client.post(reverse("admin:cron_app_job_change", args=[job["id"]]), change).status_code == 302
    client.post(
        reverse("admin:cron_app_job_changelist"), {"action": "run_now", "_selected_action": job["id"]}
    )
    workers.run()

    assert (job["origin"]["thread_id"], jobs.all()[0]["next_run_at"]) == ("58", job["next_run_at"])
    assert json.dumps(telegram.fake.attempts[-1]) == '{"chat_id": 7, "text": "hi"}'
    assert Job.objects.get().runs.get().actor.startswith("staff ")


def test_a_turn_that_answers_several_people_acts_for_none_of_them_alone(jobs, telegram, configure, model):
    configure(channels=[{"slug": "telegram", "group_control": "admins", "group_sessions": "shared"}])
    group = {"chat": "-300", "group": True, "mention": True}
    telegram.say("/remind every 1h mine", sender="1", **group)
    model.script(
        using_the_tool(action="cancel", job=1), using_the_tool(action="create", schedule="in 1h", text="x")
    )
    telegram.receive("cancel job 1 and remind me", sender="2", thread="58", **group)

    assert "several threads" in telegram.say("hello", sender="1", **group)[-1]
    assert [job["state"] for job in jobs.all()] == ["active"]


def test_a_chat_can_still_stop_its_jobs_after_its_channel_has_changed(jobs, telegram, configure):
    group = {"chat": "-300", "group": True, "mention": True}
    telegram.say("/remind every 1h before", **group)
    configure(channels=[{"slug": "telegram", "group_sessions": "per_member"}])
    telegram.say("/remind every 1h private", sender="2", **group)

    assert telegram.say("/jobs", thread="58", **group) == ["This chat has no jobs."]
    assert "private" not in telegram.say("/jobs", **group)[0]
    assert telegram.say("/jobs cancel 1", **group) == ["Job 1 “before”: cancelled"]


def test_retry_does_not_make_a_job_twice(jobs, telegram, model):
    create = using_the_tool(action="create", schedule="in 1h", text="x")
    model.script(create, "Okay.", create, "Okay again.")
    telegram.say("remind me")
    assert (telegram.say("/retry")[-1], len(jobs.all())) == ("Okay again.", 1)


def test_the_shortest_interval_holds_for_cron_too(jobs, settings):
    settings.THROUGHLINE_MIN_JOB_SECONDS = 3600
    statuses = [jobs.post(deliver="local", schedule=one).status_code for one in ("0,30 9 * * *", "@hourly")]
    assert statuses == [400, 201]
