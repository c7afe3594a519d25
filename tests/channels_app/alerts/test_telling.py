"""What the alert chat is told, and when."""

import threading

import pytest
from django.db import connection

from channels_app.alerts import watching
from channels_app.models import Delivery
from config.celery import app
from sessions_app.models import ChatNote, OperatorModel, Session
from tests.fakes.platform import BLOCKED, Migrated
from tests.support.factories import AgentFactory
from tests.support.unscoped import unscoped

BROKEN = (
    "Alert for acme\n⚠️ Agent main is failing. The model's server refuses the key. "
    "Give the agent a valid API key for this server."
)
MENDED = "Alert for acme\n✅ Agent main works again."


def alert_states():
    return list(Delivery.objects.filter(kind="alert").order_by("pk").values_list("state", flat=True))


def test_an_incident_is_told_once_and_so_is_its_end(pager, telegram, break_model, later, minutes):
    later(seconds=1)
    break_model("Bad key for “my secret plan” at llm.internal")
    later(seconds=11)
    assert pager.texts("900") == [BROKEN]

    break_model()
    minutes(3)
    telegram.say("again")
    minutes(4)
    assert pager.texts("900") == [BROKEN]
    minutes(3)
    assert pager.texts("900") == [BROKEN, MENDED]


def test_changed_settings_are_not_said_to_work_until_they_have(pager, break_model, configure, later, minutes):
    break_model()
    minutes(1)
    configure(agents=[{"model": "m2"}])
    later(minutes=1)
    later(hours=1)
    assert pager.texts() == [BROKEN]


def test_flapping_is_one_incident_and_relapses_are_told_ever_more_rarely(
    pager, telegram, break_model, minutes, later
):
    for _ in range(4):
        break_model()
        minutes(1)
        telegram.say("fine")
        minutes(2)
    assert pager.texts() == [BROKEN]

    later(minutes=4)
    break_model()
    minutes(3)
    telegram.say("fine")
    later(minutes=9)
    assert pager.texts() == [BROKEN, MENDED, BROKEN]
    later(minutes=2)
    assert pager.texts() == [BROKEN, MENDED, BROKEN, MENDED]


def test_many_failures_make_one_message_and_the_next_waits(pager, api, agent, model, break_model, later):
    for number in range(7):
        AgentFactory(
            tenant=agent.tenant, slug=f"a{number}", backend="openai", model="m", base_url=model.base_url
        )
        api.say("hello", agent=f"a{number}")
    later(seconds=11)
    [text] = pager.texts()
    assert (text.count("is failing"), text.splitlines()[-1]) == (5, "⚠️ And 2 more.")

    break_model()
    later(seconds=11)
    assert len(pager.texts()) == 1
    later(minutes=2)
    assert pager.texts()[1:] == [BROKEN]


def test_a_budget_that_runs_low_runs_out_and_returns(pager, telegram, configure, model, later):
    configure(budget={"daily_tokens": 130})
    telegram.say("110 tokens")
    later(seconds=11)
    telegram.say("110 more")
    later(minutes=3)
    later(minutes=3)
    calls = len(model.calls)
    later(days=1)

    advice = "Raise it to go on. It starts afresh at 2027-01-12 00:00 UTC."
    assert [text.splitlines()[1:] for text in pager.texts()] == [
        [f"⚠️ 84% of today's limit in tokens is used. {advice}"],
        [f"⚠️ The budget is used up, so no model is called. {advice}"],
        ["✅ There is budget again, so models are called."],
    ]
    assert len(model.calls) == calls == 2


def test_an_agent_that_a_limit_in_money_refuses_gives_no_event_and_is_still_told(pager, configure, later):
    later(seconds=1)
    configure(budget={"daily_cost": 5})
    later(minutes=11)
    assert "Agent main is refused, because there is a limit in money" in pager.texts()[0]


def test_a_lent_models_address_is_not_told(pager, telegram, configure, model, later):
    OperatorModel.objects.create(
        slug="house", backend="openai", model="m9", base_url=model.base_url, api_key="no"
    )
    configure(
        models=[{"slug": "house", "lent": True}],
        agents=[{"slug": "lent", "backend": "named", "model": "house"}],
    )
    configure(channels=[{"slug": "telegram", "agent": "lent"}])
    telegram.say("hello")
    later(seconds=11)
    assert pager.texts() == [
        "Alert for acme\n⚠️ Model house is failing. The model's server refuses the key. "
        "Tell the operator, whose model this is."
    ]


def test_it_is_in_the_tenants_language(pager, configure, break_model, later):
    configure(tenant={"language": "zh-hans"})
    break_model()
    later(seconds=11)
    assert "智能体 main" in pager.texts()[0]
    assert "key" not in pager.texts()[0]


def test_another_tenants_trouble_is_not_told(pager, rival, model, later):
    rival.post("/agents", {"slug": "bad", "backend": "openai", "model": "m", "base_url": model.base_url})
    rival.say("hello", agent="bad")
    assert rival.events("health.failing")
    later(minutes=11)
    assert pager.texts() == []


def test_it_leaves_the_chats_own_conversation_alone(pager, break_model, model, later):
    pager.say("hi", chat="900", sender="900")
    session = Session.objects.filter(chat__external_id="900").values()
    before = session.get()
    break_model()
    later(seconds=11)
    assert (pager.texts()[-1], session.get(), ChatNote.objects.count()) == (BROKEN, before, 0)

    pager.say("and?", chat="900", sender="900")
    assert "failing" not in str(model.calls[-1])


def test_a_broken_channel_is_told_through_another(pager, telegram, minutes, later):
    telegram.fake.refuse_credentials()
    telegram.say("hello")
    later(seconds=11)
    assert pager.texts() == []  # it may yet mend by itself
    minutes(1)
    assert "⚠️ Channel telegram is failing. The platform refuses the credentials." in pager.texts()[0]


def test_behind_its_own_broken_channel_one_alert_waits_while_it_is_true(
    pager, telegram, api, break_model, minutes
):
    pager.fake.refuse_credentials()
    break_model()
    minutes(8)
    assert alert_states() == ["held"]
    shown = api.get("/alerts").json()
    assert shown["problem"].startswith("bad_credentials")
    assert "Channel pager is failing, so alerts may not arrive." in shown["warnings"]

    telegram.say("fine")
    minutes(1)
    pager.fake.refuse_credentials(False)
    api.post("/channels/pager/check")
    minutes(7)
    assert (alert_states(), pager.texts()) == (["withdrawn"], [])


def test_what_is_still_true_arrives_when_its_channel_is_mended(pager, api, break_model, minutes):
    pager.fake.refuse_credentials()
    break_model()
    minutes(3)
    pager.fake.refuse_credentials(False)
    api.post("/channels/pager/check")
    minutes(5)
    assert pager.texts() == [BROKEN]


def test_a_refused_alert_is_tried_again_ever_more_rarely(pager, break_model, minutes):
    pager.fake.script(BLOCKED, BLOCKED)
    break_model()
    minutes(12)
    assert alert_states() == ["failed", "failed"]
    minutes(3)
    assert pager.texts() == [BROKEN]


def test_a_worker_that_dies_while_telling_loses_and_doubles_nothing(pager, break_model, later, monkeypatch):
    post = watching.posting.post

    def post_and_die(*arguments):
        post(*arguments)
        raise SystemExit

    break_model()
    with monkeypatch.context() as patch:
        patch.setattr(watching.posting, "post", post_and_die)
        with pytest.raises(SystemExit):
            later(seconds=11)
    later(seconds=11)
    later(minutes=5)
    assert pager.texts() == [BROKEN]


def test_workers_that_look_at_once_tell_once(pager, tenant, break_model, workers):
    break_model()
    together = threading.Barrier(4)

    def look():
        together.wait()
        try:
            unscoped(app.tasks[watching.LOOK_TASK], tenant.pk, "")
        finally:
            connection.close()

    threads = [threading.Thread(target=look) for _ in range(together.parties)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    workers.run()
    assert (alert_states(), pager.texts()) == (["sent"], [BROKEN])


def test_it_follows_a_group_that_moves(pager, api, configure, break_model, later):
    section = {"channel": "pager", "chat_id": "-300", "chat_type": "group"}
    configure(alerts=section)
    pager.fake.script(Migrated("-100300"))
    break_model()
    later(seconds=11)
    later(seconds=5)
    configure(alerts=section)
    later(minutes=5)
    assert (pager.texts("-100300"), api.get("/alerts").json()["chat_id"]) == ([BROKEN], "-100300")
